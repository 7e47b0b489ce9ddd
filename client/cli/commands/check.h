// Comparison of SpGEMM results: with the local scalar kernels for --check, and with each other for
// the command compare.
#pragma once

#include "absl/status/statusor.h"
#include "client/cli/output/progress.h"
#include "sparsewire/spgemm.h"

namespace sparsewire::cli {

// Returns INVALID_ARGUMENT for options under which rounding determines the result's pattern.
absl::Status ValidateOptionsForCheck(const SpGEMMOptions& options);

// Recomputes the product with the scalar backend. `result` must have the same pattern, and an entry
// of n terms must be within (n + 2)·ε·Σ|a||b|, which bounds the difference between two summation
// orders. Otherwise returns DATA_LOSS, naming the first entry that differs.
absl::Status CheckResult(const CsrMatrix& result, const Operands& operands, SpGEMMOptions options,
                         const ProgressCallback& on_progress);

// Returns the largest absolute difference between corresponding entries, divided by the largest
// finite magnitude in `reference`. Returns infinity if the patterns, types or non-finite entries
// differ.
double ComputeRelativeDifference(const CsrMatrix& result, const CsrMatrix& reference);

}  // namespace sparsewire::cli
