// The command `tune`: measures the kernels of this machine or of a server, and writes a machine
// profile.
#include "sparsewire/tune.h"

#include <iostream>
#include <string>

#include "client/cli/command.h"
#include "client/cli/flags/server_flags.h"
#include "client/cli/interrupts.h"
#include "client/cli/output/progress.h"
#include "core/base/status.h"
#include "core/formats/messages.h"
#include "core/formats/output_file.h"
#include "sparsewire/buffer.h"
#include "sparsewire/profile_file.h"

namespace sparsewire::cli {
namespace {

class TuneCommand : public Command {
 public:
  explicit TuneCommand(const Flags& flags) : server_flags_(flags) {
    flags.AddString("-o,--output", output_path_, "FILE", "The output file; - is standard output");
  }

  absl::Status Run() override {
    DisableHeapTrimming();
    // The file is created first, so that an unwritable path fails before the measurements.
    const InterruptCleanupScope cleanup_scope;
    ASSIGN_OR_RETURN(const auto file, formats::OutputFile::Create(output_path_));
    ASSIGN_OR_RETURN(const std::string json,
                     server_flags_.address_flag().is_given() ? TuneServer() : TuneThisMachine());
    RETURN_IF_ERROR(file->Write(json));
    return file->Commit();
  }

 private:
  // These return the profile as JSON.
  static absl::StatusOr<std::string> TuneThisMachine() {
    ASSIGN_OR_RETURN(const auto profile, Tune({.on_progress = Progress("tuning").MakeCallback()}));
    return FormatProfile(*profile);
  }

  absl::StatusOr<std::string> TuneServer() {
    ASSIGN_OR_RETURN(const Client client, server_flags_.GetClient());
    ASSIGN_OR_RETURN(const TunedProfile profile,
                     client.Tune(server_flags_.MakeCallOptions(Progress("tuning").MakeCallback())));
    std::cerr << client.GetPinnedAddress() << " now uses the profile \""
              << formats::EscapeTerminalControls(profile.name) << "\""
              << (profile.saved ? "" : ", until it restarts: it has no writable --state-dir")
              << "\n";
    return profile.json;
  }

  ServerFlags server_flags_;
  std::string output_path_ = "-";
};

const CommandRegistration<TuneCommand> kTune(
    "tune", "Measure the kernels of this machine or a server, and write its profile");

}  // namespace
}  // namespace sparsewire::cli
