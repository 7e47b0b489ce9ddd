// Measures the speedup of an SpMM layout over the best scalar configuration.
#pragma once

#include <cstddef>

#include "absl/status/status.h"
#include "core/dispatch/cost_model.h"
#include "core/spmm/layout.h"

namespace sparsewire::spmm {

// Sets report.speedup if `baseline` and context.sampler call for a measurement. `x` is as for
// SpMMRunner::Multiply(). Like the report's compute time, both timings exclude preparation.
absl::Status MeasureSpeedup(const Layout& layout, const std::byte* x, Baseline baseline,
                            const Context& context, Report& report);

// Returns the estimated time of the best scalar configuration divided by that of `layout`. Returns
// 1 for the `csr` kernel, which has no cost model.
double ComputeModelledSpeedup(const Layout& layout, const MachineProfile& profile);

}  // namespace sparsewire::spmm
