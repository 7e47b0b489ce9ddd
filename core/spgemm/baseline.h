// Measures the speedup of an SpGEMM's selected kernels over the best scalar kernels.
#pragma once

#include <cstddef>
#include <vector>

#include "core/spgemm/schedule.h"

namespace sparsewire {

// Returns `options`, changed to select the best scalar kernels and to measure no speedup.
SpGEMMOptions MakeScalarBaselineOptions(SpGEMMOptions options);

// Returns the indices of the blocks on which to measure a speedup: all for kFull, and a few for
// kSampled. `schedule` must have products.
std::vector<size_t> SelectBlocksToTime(const Schedule& schedule, Baseline baseline);

// Sets report.speedup if options.baseline and context.sampler call for a measurement. `report`
// describes the completed operation.
absl::Status MeasureSpeedup(const PreparedOperands& prepared, const Context& context,
                            Report& report);

}  // namespace sparsewire
