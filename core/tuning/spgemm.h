// Times the SpGEMM kernels on the tuning cases, and fits a machine profile to those times.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "core/dispatch/cost_model.h"
#include "core/runtime/cancellation.h"

namespace sparsewire {

// Whether an earlier policy has the same implementation. Such a kernel is not timed.
bool IsDuplicateKernel(const KernelDescriptor& descriptor);

// The times of several kernels on the same row blocks.
struct CaseTiming {
  kernels::SpGEMMArguments args;                // Its arrays no longer exist.
  std::vector<kernels::Statistics> statistics;  // Of each block.
  std::vector<double> nanoseconds;  // Indexed like GetSpGEMMKernels(); 0 if a kernel did not run.
};

// Returns the total cost features of `kernel` for the blocks of `timing`.
kernels::CostFeatures SumCostFeatures(const kernels::SpGEMMKernel& kernel, const CaseTiming& timing,
                                      const kernels::CacheSizes& cache_sizes);

struct SpGEMMMeasurements {
  MachineProfile profile;  // Has no name and no rows.
  // The timings under each load condition: with one core busy, and with all.
  std::vector<std::vector<CaseTiming>> conditions;
};

// Uses the threads of context.executor to keep the other cores busy, unless other processes do.
absl::StatusOr<SpGEMMMeasurements> MeasureSpGEMM(const Context& context,
                                                 ProgressRange progress_range);

// Returns a profile with a row for each timed kernel and type, and no SpMM rows. It predicts the
// mean of the times under the conditions.
MachineProfile FitSpGEMMProfile(const SpGEMMMeasurements& measurements);

}  // namespace sparsewire
