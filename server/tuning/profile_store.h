// The machine profiles in --state-dir: one file for each processor and sparsewire version.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "server/config.h"
#include "sparsewire/machine.h"

namespace sparsewire::server {

// Returns the file in config.state_dir for the profile of `machine`. The thread count is part of
// its name, because tuning measures with all threads.
std::string GetProfilePath(const Config& config, const MachineInfo& machine);

// Replaces the file at `path` atomically, and creates its directory if necessary.
absl::Status WriteProfileFile(const std::string& path, const std::string& json);

}  // namespace sparsewire::server
