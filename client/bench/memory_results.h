// Adds the microbenchmarks to a run, and relates its times to the measured bandwidth.
#pragma once

#include "sparsewire/bench.h"

namespace sparsewire::internal {

// Sets run["microbenchmarks"], with the values of the X60 timing model beside the measured ones.
// Adds "bandwidth_percent" to each case whose thread count has a measured bandwidth.
void AddMemoryResults(const MicrobenchmarkReport& report, Json& run);

}  // namespace sparsewire::internal
