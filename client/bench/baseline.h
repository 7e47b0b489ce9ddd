// Checks a run of `compare` against a saved one. sparsewire/bench.h declares the same for `bench`.
#pragma once

#include <string>

#include "sparsewire/bench.h"

namespace sparsewire::internal {

// Fewer runs do not measure the spread.
inline constexpr int kMinBaselineRepeatCount = 3;

// `baseline` is the result of ReadCompareRun(path). Returns FAILED_PRECONDITION, naming each
// setting that differs from the baseline's. Otherwise adds the baseline's times to `run`, and
// returns ABORTED if a kernel no longer runs, or is slower by over `tolerance_percent` beyond the
// baseline's spread.
absl::Status CheckCompareRegressions(Json& run, const Json& baseline, const std::string& path,
                                     double tolerance_percent);

}  // namespace sparsewire::internal
