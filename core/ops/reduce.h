// Reduction of row blocks to a scalar. It writes no entries, and needs no memory.
#pragma once

#include <complex>

#include "absl/numeric/int128.h"
#include "absl/status/statusor.h"
#include "core/ops/row_block.h"

namespace sparsewire {

// The sum of some blocks. Only the member that matches SumOperator::is_exact is nonzero.
struct PartialSum {
  PartialSum& operator+=(const PartialSum& other) {
    float_sum += other.float_sum;
    integer_sum += other.integer_sum;
    return *this;
  }

  // Returns the sum as one f64, i64 or c128 value, or OUT_OF_RANGE if `type` cannot represent
  // `integer_sum` exactly.
  absl::StatusOr<ValueBuffer> ToValue(ValueType type) const;

  std::complex<double> float_sum = 0;
  absl::int128 integer_sum = 0;
};

struct SumOperator {
  // Returns the sum of all values in `block`.
  absl::StatusOr<PartialSum> Reduce(const MutableRowBlock& block) const;

  // If true, every value is an integer, and the sum is exact. Otherwise it is rounded to f64.
  bool is_exact;

  // With `is_exact`, an f64 value of at least this magnitude may have been rounded by an earlier
  // operator, and is an OUT_OF_RANGE error that names the entry.
  double magnitude_limit = 0x1p53;
};

}  // namespace sparsewire
