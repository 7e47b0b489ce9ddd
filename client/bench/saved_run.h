// Reads and validates the saved output of `compare --json` and `bench --json`.
#pragma once

#include <string>
#include <vector>

#include "sparsewire/bench.h"

namespace sparsewire::internal {

inline constexpr const char* kBenchFormat = "sparsewire-bench";
inline constexpr int kBenchFormatVersion = 1;

// These return INVALID_ARGUMENT, naming the field, if a field is unknown, repeated, missing or
// invalid.
absl::StatusOr<Json> ReadCompareRun(const std::string& path);
absl::Status ValidateBenchRun(const Json& run);

// Returns the keys of a `compare` run that must be equal in two runs for their times to be
// comparable.
std::vector<std::string> GetCompareSettings();

// Returns the keys that DescribeMachine() writes, and "label".
std::vector<std::string> GetMachineKeys();

// Removes what CompareWithBaseline() adds to the valid `run`.
void RemoveComparison(Json& run);

// Returns "BACKEND POLICY" for a valid row of a kernel table.
std::string GetKernelName(const Json& row);

// Formats `value` on one line, and replaces invalid UTF-8.
std::string DumpJson(const Json& value);

}  // namespace sparsewire::internal
