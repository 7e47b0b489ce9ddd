// Formats a command's JSON output as human-readable text.
#pragma once

#include <string>

#include "client/cli/output/json.h"

namespace sparsewire::cli {

// Returns one aligned line for each key of `object`, with units and thousands separators, followed
// by a table for each non-empty array of objects.
std::string FormatText(const Json& object);

}  // namespace sparsewire::cli
