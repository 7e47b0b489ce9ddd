// Pruning inside a dense accumulator: resets the sums whose magnitude is below a threshold, so that
// only the others have to be sorted by column and written.
//
// Workspace: none.
// Preconditions: the identity is 0.
#pragma once

#include <cstdint>

#include "kernels/simd/simd.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// Resets the `count` listed sums that fail `threshold`, and removes them from `list`. Returns the
// number that remain.
template <typename Sum>
[[gnu::noinline]] int64_t PruneListedSums(Sum threshold, Sum* sums, uint32_t* list, int64_t count) {
  int64_t kept_count = 0;
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t index = list[kept_count] = list[i];
    const Sum sum = sums[index];
    const bool is_kept = GetMagnitude(sum) >= threshold;
    const Sum choices[] = {0, sum};  // Compilers turn a conditional expression into a branch.
    sums[index] = choices[is_kept];
    kept_count += is_kept;
  }
  return kept_count;
}

// Appends those of the `count` consecutive `sums` that reach `threshold` to `output`, and resets
// all of them. sums[0] belongs to `first_column`. Returns the number of appended entries.
template <typename Sum>
[[gnu::noinline]] int64_t DrainSumsAbove(Sum threshold, Sum* sums, int64_t count,
                                         uint32_t first_column, Output& output) {
  uint32_t* const columns = output.columns + output.size;
  Sum* const values = static_cast<Sum*>(output.values) + output.size;
  const int64_t kept_count = FindAtLeast</*kMagnitudes=*/true>(sums, count, threshold, columns);
  for (int64_t i = 0; i < kept_count; ++i) {
    values[i] = sums[columns[i]];
    columns[i] += first_column;
  }
  FillArray(sums, count, Sum{0});
  output.size += kept_count;
  return kept_count;
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
