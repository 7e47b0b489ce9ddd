// Sums, maxima, dot products and norms. Sums accumulate in f64, c128 or i64, in an order that
// depends only on the operands.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "core/arrays/array_view.h"
#include "core/runtime/thread_group.h"
#include "kernels/array/loops.h"
#include "sparsewire/array_operations.h"

namespace sparsewire {

// `axis` must be unset, 0 or 1.
absl::StatusOr<Array> ReduceArray(kernels::Reduction reduction, const ArrayView& x,
                                  std::optional<int> axis, const ThreadGroup& threads);

// The operands of these two must be dense.
absl::StatusOr<Array> ComputeDotProduct(const ArrayView& x, const ArrayView& y, bool conjugates_x,
                                        const ThreadGroup& threads);
absl::StatusOr<Array> ComputeNorm(const ArrayView& x, Norm norm, const ThreadGroup& threads);

}  // namespace sparsewire
