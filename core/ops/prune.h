// The row operator that drops entries by magnitude.
#pragma once

#include <cstdint>

#include "core/ops/row_block.h"

namespace sparsewire {

// Keeps the entries with |value| ≥ threshold. If `threshold` is 0, keeps those with value ≠ 0.
struct PruneOperator {
  static constexpr bool kUsesScratch = false;
  static constexpr bool kRequiresSortedRows = false;
  static int64_t GetMaxOutputNnz(kernels::RowRange, int64_t input_nnz) { return input_nnz; }
  void Apply(MutableRowBlock& block) const;

  // Returns a positive `threshold`, rounded to `result_type`. It stays positive, so that zeros are
  // still dropped.
  double GetMinMagnitude() const;

  double threshold;

  // If this is a floating-point type, `threshold` is rounded to it, so that an entry that was
  // given as the same decimal number is kept. It is narrower than a widened block's type.
  ValueType result_type;
};

// Returns INVALID_ARGUMENT unless these options are valid for pruning values of `type`.
absl::Status CheckPruning(double threshold, int64_t top_k, bool smallest, ValueType type);

}  // namespace sparsewire
