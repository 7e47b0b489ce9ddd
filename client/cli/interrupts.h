// Handling of SIGINT, SIGTERM, SIGHUP and SIGPIPE. The first of them always terminates the process:
// immediately, or after a bounded cleanup if an InterruptCleanupScope exists.
#pragma once

#include "absl/status/status.h"

namespace sparsewire::cli {

// A signal that the parent process ignores, as nohup does, remains ignored.
void InstallInterruptHandlers();

// While an instance exists, a signal only makes CheckInterrupted() fail, so that the command can
// unwind, remove a partial file and release its objects on a server. The process is terminated
// regardless after a grace period, or by a second signal.
class InterruptCleanupScope {
 public:
  InterruptCleanupScope();
  InterruptCleanupScope(const InterruptCleanupScope&) = delete;
  InterruptCleanupScope& operator=(const InterruptCleanupScope&) = delete;
  ~InterruptCleanupScope();
};

// Returns CANCELLED if a signal was caught.
absl::Status CheckInterrupted();

// If a signal was caught, terminates the process with it, so that a calling shell stops too.
void ExitIfInterrupted();

}  // namespace sparsewire::cli
