// The row operator that drops entries by their position relative to the diagonal.
#pragma once

#include <cstdint>
#include <optional>

#include "core/ops/row_block.h"
#include "sparsewire/options.h"

namespace sparsewire {

// Keeps the entries (i, j) whose diagonal j − i is in `diagonals` and is not `dropped_diagonal`.
struct TriangleOperator {
  // Implements options.triangle, options.drop_diagonal and options.diagonal_offset.
  static TriangleOperator FromOptions(const SpGEMMOptions& options);

  static constexpr bool kUsesScratch = false;
  static constexpr bool kRequiresSortedRows = false;
  static int64_t GetMaxOutputNnz(kernels::RowRange, int64_t input_nnz) { return input_nnz; }
  void Apply(MutableRowBlock& block) const;

  bool Keeps(int64_t row, int64_t column) const {
    const int64_t diagonal = column - row;
    return diagonals.min <= diagonal && diagonal <= diagonals.max && diagonal != dropped_diagonal;
  }

  kernels::DiagonalRange diagonals;
  std::optional<int64_t> dropped_diagonal;
};

}  // namespace sparsewire
