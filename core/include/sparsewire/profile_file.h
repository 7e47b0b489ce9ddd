// Reads and writes machine profiles as versioned JSON.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace sparsewire {

struct MachineProfile;

// Reads and validates the profile at `path`. An error names the file and the invalid field.
absl::StatusOr<std::shared_ptr<const MachineProfile>> ReadProfile(const std::string& path);

// Returns `profile` as the JSON text that ReadProfile() accepts.
std::string FormatProfile(const MachineProfile& profile);

}  // namespace sparsewire
