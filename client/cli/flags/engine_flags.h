// The flags that select whether a command computes in this process or on a server.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "client/cli/flags/flags.h"
#include "client/cli/flags/server_flags.h"
#include "sparsewire/engine.h"

namespace sparsewire::cli {

// Declares the ServerFlags, and --profile and --emulated for local execution.
class EngineFlags : public ServerFlags {
 public:
  explicit EngineFlags(const Flags& flags);

  // Returns a remote engine if --server is given, and otherwise a local one.
  absl::StatusOr<std::unique_ptr<Engine>> CreateEngine();

 private:
  std::string profile_path_;
  bool emulated_ = false;
};

}  // namespace sparsewire::cli
