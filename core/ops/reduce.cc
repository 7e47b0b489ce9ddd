// Implements the sum of a row block, in f64 or in 128-bit integers.
#include "core/ops/reduce.h"

#include <cmath>
#include <cstdint>
#include <span>
#include <type_traits>

#include "absl/strings/str_format.h"
#include "core/matrix/convert.h"
#include "kernels/array/loops.h"

namespace sparsewire {

absl::StatusOr<ValueBuffer> PartialSum::ToValue(ValueType type) const {
  ValueBuffer sum(type, 1);
  const MutableValues value = sum.mutable_view();
  absl::int128 stored_integer = 0;
  if (type == ValueType::kI64) {
    stored_integer = value.as<int64_t>()[0] = static_cast<int64_t>(integer_sum);
  } else if (integer_sum != 0) {
    stored_integer = absl::int128(value.as<double>()[0] = static_cast<double>(integer_sum));
  } else {
    ConvertValues({ValueType::kC128, &float_sum, 1}, value);
  }
  if (stored_integer == integer_sum) return sum;
  return absl::OutOfRangeError(absl::StrFormat(
      "the sum of all entries is %d, which the %s result of `sum` cannot represent exactly",
      integer_sum, Name(type)));
}

absl::StatusOr<PartialSum> SumOperator::Reduce(const MutableRowBlock& block) const {
  return WithType(block.type, [&]<typename T>(T) -> absl::StatusOr<PartialSum> {
    const std::span<T> values = block.values<T>();
    if (!is_exact && !std::is_integral_v<T>) {
      PartialSum sum;  // A real sum is written to the real part.
      kernels::GetArrayLoops(block.backend)
          .get_reducer(kernels::Reduction::kSum, block.type)
          .reduce_rows(values.data(), nullptr, block.nnz(), 1, &sum.float_sum);
      return sum;
    }
    absl::int128 sum = 0;
    for (const T& value : values) {
      if constexpr (std::is_same_v<T, double>) {
        if (std::abs(value) >= magnitude_limit) {
          return absl::OutOfRangeError(absl::StrFormat(
              "cannot compute an exact sum: the entry at %s is about %.6g, and integers are "
              "exact only below %.0f; convert the operands to f64 to allow rounding",
              block.DescribeEntry(&value - values.data()), value, magnitude_limit));
        }
      }
      if constexpr (!kIsComplex<T>) sum += static_cast<int64_t>(value);
    }
    return PartialSum{.integer_sum = sum};
  });
}

}  // namespace sparsewire
