// Row operators that convert column indices or values, and the copy of a block to its destination.
#pragma once

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "core/ops/row_block.h"

namespace sparsewire {

// Replaces each column index j by new_columns[j]. `new_columns` must be strictly increasing.
struct RemapColumnsOperator {
  static constexpr bool kUsesScratch = false;
  static constexpr bool kRequiresSortedRows = false;
  static int64_t GetMaxOutputNnz(kernels::RowRange, int64_t input_nnz) { return input_nnz; }
  void Apply(MutableRowBlock& block) const;

  std::span<const int32_t> new_columns;
};

// Replaces each nonzero value by 1.
struct ToBooleanOperator {
  static constexpr bool kUsesScratch = false;
  static constexpr bool kRequiresSortedRows = false;
  static int64_t GetMaxOutputNnz(kernels::RowRange, int64_t input_nnz) { return input_nnz; }
  static void Apply(MutableRowBlock& block);
};

// Rounds each value to the nearest f32, without changing the block's type.
struct RoundToF32Operator {
  static constexpr bool kUsesScratch = false;
  static constexpr bool kRequiresSortedRows = false;
  static int64_t GetMaxOutputNnz(kernels::RowRange, int64_t input_nnz) { return input_nnz; }
  static void Apply(MutableRowBlock& block);
};

// Appends the first `row_count` rows of `from` to `to`. The values of both have `type`.
void CopyRows(const kernels::Output& from, int64_t row_count, ValueType type, kernels::Output& to);

// Appends `block` to `output`, whose values have `output_type`. Returns OUT_OF_RANGE, naming the
// entry, if `output_type` cannot represent a value exactly.
absl::Status AppendRows(const MutableRowBlock& block, ValueType output_type,
                        kernels::Output& output);

}  // namespace sparsewire
