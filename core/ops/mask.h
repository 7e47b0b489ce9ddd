// The row operator that applies a structural mask.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/ops/row_block.h"
#include "sparsewire/csr_matrix.h"

namespace sparsewire {

// Keeps the entries in the pattern of `mask`, or with `complement` those outside it.
struct MaskOperator {
  static constexpr bool kUsesScratch = false;
  static constexpr bool kRequiresSortedRows = true;
  int64_t GetMaxOutputNnz(kernels::RowRange rows, int64_t input_nnz) const {
    if (complement) return input_nnz;
    return std::min(input_nnz, mask.row_offsets[rows.end] - mask.row_offsets[rows.begin]);
  }
  void Apply(MutableRowBlock& block) const;

  CsrView mask;  // Must be canonical. Its values are not read.
  bool complement;
};

}  // namespace sparsewire
