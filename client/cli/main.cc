// The CLI's entry point: parses the command line, runs one command and reports its error.
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <memory>

#include "absl/strings/str_format.h"
#include "client/cli/command.h"
#include "client/cli/interrupts.h"
#include "core/formats/messages.h"
#include "core/runtime/memory.h"

namespace sparsewire::cli {
namespace {

// If standard output or error is closed, a file or socket could get its descriptor and receive the
// report. A read-only /dev/null takes the descriptor instead, so that writes fail with EBADF.
void ReserveStandardDescriptors() {
  int descriptor = 0;
  do {
    descriptor = open("/dev/null", O_RDONLY);
  } while (descriptor >= 0 && descriptor <= STDERR_FILENO);
  if (descriptor >= 0) close(descriptor);
}

int RunMain(int argc, char** argv) {
  ReserveStandardDescriptors();
  std::unique_ptr<Command> command;
  const auto declare_commands = [&](const Flags& program) {
    for (const auto& [name, info] : GetCommandRegistry()) {
      program.AddSubcommand(name, info.summary,
                            [&](const Flags& flags) { command = info.create(flags); });
    }
  };
  return ParseAndRun(argc, argv, declare_commands, [&] {
    InstallInterruptHandlers();
    const absl::Status status = CatchBadAlloc([&] { return command->Run(); });
    if (!status.ok() && CheckInterrupted().ok()) command->ReportError(status);
    command.reset();  // Releases the objects that the command holds on a server.
    ExitIfInterrupted();
    if (status.ok()) return EXIT_SUCCESS;
    absl::FPrintF(stderr, "sparsewire: %s\n", formats::EscapeTerminalControls(status.message()));
    return EXIT_FAILURE;
  });
}

}  // namespace
}  // namespace sparsewire::cli

int main(int argc, char** argv) { return sparsewire::cli::RunMain(argc, argv); }
