// Validates an SpGEMM's shapes and options, and infers the dimensions and type of its result.
#pragma once

#include <cstdint>
#include <limits>

#include "absl/status/statusor.h"
#include "core/matrix/transpose.h"
#include "core/matrix/type_rules.h"
#include "sparsewire/spgemm.h"

namespace sparsewire {

struct ResultSpec {
  // Whether the operands are bool, i32 or i64, whose magnitudes determine the kernels' type.
  bool HasWideIntegers() const {
    return IsIntegerType(operand_type) && operand_type != ValueType::kI8;
  }

  int64_t rows = 0;
  int64_t cols = 0;
  ValueType operand_type = ValueType::kF64;
  ValueType result_type = ValueType::kF64;
  ValueType sum_type = ValueType::kF64;  // Of the result of SpGEMMOptions::sum.

  // Whether the entries are integers or unscaled counts, which must be exact or an error.
  bool has_exact_entries = false;

  // Whether int8 sums or f32 counts could leave the exact range of their accumulator regardless of
  // the row lengths of A. They are then computed in f64, which is exact up to 2^53, and each entry
  // is checked when it is narrowed.
  bool requires_widening = false;

  // Widening is also required if a row of A has at least this many entries.
  int64_t min_widening_row_length = std::numeric_limits<int64_t>::max();

  // Whether every scalar multiplication is 1 × 1, so that the kernels can count instead.
  bool only_ones = false;

  // Whether only the pattern of the result is used, so that an overflow is not an error.
  bool discards_values = false;
};

// Whether the general kernel multiplies operands that were converted to `type`.
bool UsesGeneralKernel(ValueType type, const SpGEMMOptions& options);

// Performs every check that does not read the operands' arrays.
absl::StatusOr<ResultSpec> InferResultSpec(const OperandShapes& shapes,
                                           const SpGEMMOptions& options);

}  // namespace sparsewire
