// Implements the signal handlers. They call only async-signal-safe functions.
#include "client/cli/interrupts.h"

#include <unistd.h>

#include <atomic>
#include <csignal>

#include "client/cli/output/progress.h"

namespace sparsewire::cli {
namespace {

// Longer than the timeout with which a destructor releases an object on an unreachable server.
constexpr unsigned kGracePeriodSeconds = 3;

std::atomic<int> cleanup_scope_count = 0;
std::atomic<int> caught_signal = 0;

[[noreturn]] void ExitWithCaughtSignal() {
  const int signal = caught_signal;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  _exit(128 + signal);  // Linux discards the signal if this is process 1 of a container.
}

void SetHandler(int signal, void (*handler)(int)) {
  // Without SA_RESTART, a blocked read() or write() returns EINTR. SA_NODEFER lets a handler raise
  // its own signal.
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_NODEFER;
  sigaction(signal, &action, nullptr);
}

void HandleInterrupt(int signal) {
  // Each write to a closed pipe raises SIGPIPE, which must not abort a cleanup in progress.
  if (signal == SIGPIPE && caught_signal != 0) return;
  if (caught_signal.exchange(signal) != 0) ExitWithCaughtSignal();
  SetHandler(SIGALRM, [](int /*signal*/) { ExitWithCaughtSignal(); });
  alarm(kGracePeriodSeconds);
  if (cleanup_scope_count > 0) return;
  EraseProgressBar();
  ExitWithCaughtSignal();
}

}  // namespace

void InstallInterruptHandlers() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    struct sigaction inherited{};
    sigaction(signal, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) SetHandler(signal, HandleInterrupt);
  }
  // A write beyond RLIMIT_FSIZE then fails with EFBIG, and its temporary file is removed.
  SetHandler(SIGXFSZ, SIG_IGN);
}

InterruptCleanupScope::InterruptCleanupScope() { ++cleanup_scope_count; }

InterruptCleanupScope::~InterruptCleanupScope() {
  if (--cleanup_scope_count == 0) ExitIfInterrupted();
}

absl::Status CheckInterrupted() {
  return caught_signal != 0 ? absl::CancelledError("interrupted") : absl::OkStatus();
}

void ExitIfInterrupted() {
  if (caught_signal == 0) return;
  EraseProgressBar();
  ExitWithCaughtSignal();
}

}  // namespace sparsewire::cli
