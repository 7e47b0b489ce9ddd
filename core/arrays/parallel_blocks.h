// The division of an array operation into blocks for parallel loops. Blocks depend only on the
// operands, so the thread count cannot change a result.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/runtime/thread_group.h"
#include "kernels/csr.h"

namespace sparsewire {

// The number of values in a block of a vectorized loop.
inline constexpr int64_t kBlockValues = int64_t{1} << 15;

// Returns `threads`, limited to those that a vectorized loop over `value_count` values amortizes.
inline ThreadGroup LimitThreadsForValues(const ThreadGroup& threads, int64_t value_count) {
  constexpr int64_t kValuesPerScalarMultiplication = 4;
  return threads.LimitThreadCount(value_count / kValuesPerScalarMultiplication);
}

// Splits `rows` into ranges whose entries and rows together are few enough for the L2 cache, or
// that have one row. `get_offset(row)` is the number of entries before `row`.
std::vector<kernels::RowRange> SplitIntoRowBlocks(
    kernels::RowRange rows, absl::FunctionRef<int64_t(int64_t row)> get_offset);

}  // namespace sparsewire
