// Selects for each row block the kernel with the lowest estimated cost under the machine profile.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "core/dispatch/cost_model.h"
#include "core/spgemm/partition.h"

namespace sparsewire {

// Returns the limit on one thread's workspace bytes under policy "auto", excluding the workspace of
// the fallback kernel.
int64_t GetWorkspaceLimit(const kernels::Csr& b);

// Sets Block::descriptor for each block, subject to the backend and policy in `options`, and
// returns the text of Report::reason. A kernel with any flag in `unmet_requirements` is never
// selected. If the forced policy requires a finite B, the fallback kernel replaces it, because that
// depends on values; if B is too wide for it, the result is INVALID_ARGUMENT.
absl::StatusOr<std::string> SelectKernels(const kernels::SpGEMMArguments& args,
                                          const SpGEMMOptions& options, unsigned unmet_requirements,
                                          const MachineProfile& profile, Partition& partition);

// Returns the estimated time of the best scalar kernels divided by that of the kernels which
// SelectKernels() has assigned to `partition`, or 1 if the cost model does not cover them.
double ComputeModelledSpeedup(const kernels::SpGEMMArguments& args, const SpGEMMOptions& options,
                              unsigned unmet_requirements, const MachineProfile& profile,
                              const Partition& partition);

}  // namespace sparsewire
