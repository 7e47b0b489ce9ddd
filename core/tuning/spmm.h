// Measures the cost coefficients of the SpMM kernels.
#pragma once

#include "absl/status/status.h"
#include "core/dispatch/cost_model.h"

namespace sparsewire::spmm {

// Appends the instruction and traffic rows of every SpMM kernel to `profile`, which must have its
// tile_bytes and no SpMM rows. Uses the threads of context.executor to keep the other cores busy.
// Reports only a progress of 1.
absl::Status MeasureCostModels(const Context& context, MachineProfile& profile);

}  // namespace sparsewire::spmm
