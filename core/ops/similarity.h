// The row operator that turns the entries of A·B into similarities.
#pragma once

#include <cstdint>
#include <span>

#include "core/ops/row_block.h"
#include "sparsewire/options.h"

namespace sparsewire {

// Entry (i, j) of an f32 or f64 block must be the inner product of two vectors whose squared norms
// are row_squares[i] and column_squares[j]. For a set, whose values are ones, that is its size.
struct SimilarityOperator {
  static constexpr bool kUsesScratch = false;
  static constexpr bool kRequiresSortedRows = false;
  static int64_t GetMaxOutputNnz(kernels::RowRange, int64_t input_nnz) { return input_nnz; }
  void Apply(MutableRowBlock& block) const;

  Similarity similarity;
  std::span<const double> row_squares;
  std::span<const double> column_squares;
};

// Returns a positive magnitude that an inner product needs for its rounded similarity to reach
// `threshold`. `min_column_square` is the smallest positive squared norm of a column.
double GetMinInnerProduct(Similarity similarity, double threshold, double row_square,
                          double min_column_square);

}  // namespace sparsewire
