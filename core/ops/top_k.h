// The row operator that keeps the k largest or smallest values of each row.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/ops/row_block.h"
#include "sparsewire/csr_matrix.h"

namespace sparsewire {

// Compares signed values, which must not be complex. Ties go to the lower column, and NaN ranks
// last.
struct TopKOperator {
  static constexpr bool kUsesScratch = true;
  static constexpr bool kRequiresSortedRows = true;
  int64_t GetMaxOutputNnz(kernels::RowRange rows, int64_t input_nnz) const {
    return std::min(input_nnz, std::min(k, kMaxCols) * (rows.end - rows.begin));
  }
  void Apply(MutableRowBlock& block) const;

  int64_t k;  // Must be positive.
  bool smallest = false;
  bool sort_by_value =
      false;  // Orders each output row by rank, so no later operator may need sorted rows.
};

}  // namespace sparsewire
