// Triplet conversion with an exactness check for sums of integers.
#include "core/formats/triplets.h"

#include <algorithm>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/matrix/type_rules.h"

namespace sparsewire::formats {
namespace {

// Repeats the additions of CsrMatrix::FromTriplets(), which sums duplicates in input order.
template <typename T>
absl::Status CheckSumsAreExact(const Triplets& triplets, const CsrMatrix& matrix,
                               absl::string_view name) {
  const std::span<const T> values = triplets.values.as<T>();
  std::vector<T> sums(matrix.nnz());
  for (size_t i = 0; i < values.size(); ++i) {
    const int32_t row = triplets.row_indices[i];
    const int32_t column = triplets.columns[i];
    const std::span<const int32_t> columns = matrix.columns_of(row);
    const auto index_in_row = std::ranges::lower_bound(columns, column) - columns.begin();
    T& sum = sums[matrix.row_offsets()[row] + index_in_row];
    const T previous_sum = std::exchange(sum, sum + values[i]);
    // Subtracting the larger term is always exact, so it recovers the smaller unless `sum` rounded.
    if (sum - previous_sum != values[i] || sum - values[i] != previous_sum) {
      return InvalidArgument(name, ": ", Name(kTypeOf<T>),
                             " cannot exactly represent the sum of the duplicate integers at row ",
                             row, ", column ", column, " (zero-based)");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ValueType> SelectValueType(std::optional<ValueType> requested, ValueField field) {
  if (!requested) {
    switch (field) {
      case ValueField::kReal:
        return ValueType::kF64;
      case ValueField::kInteger:
        return ValueType::kI64;
      case ValueField::kPattern:
        return ValueType::kPattern;
      case ValueField::kComplex:
        return ValueType::kC128;
    }
  }
  if (field != ValueField::kComplex || IsComplexType(*requested) ||
      requested == ValueType::kPattern) {
    return *requested;
  }
  return InvalidArgument(Name(*requested), " cannot represent complex values; use c64 or c128");
}

absl::StatusOr<CsrMatrix> ConvertTriplets(const Triplets& triplets, ValueField field,
                                          absl::string_view name) {
  ASSIGN_OR_RETURN(CsrMatrix matrix, CsrMatrix::FromTriplets(triplets, name));
  if (field == ValueField::kInteger && matrix.nnz() < triplets.values.size) {
    RETURN_IF_ERROR(WithType(matrix.type(), [&]<typename T>(T) {
      // FromTriplets() has already rejected overflow of an integer type.
      if constexpr (std::is_integral_v<T>) {
        return absl::OkStatus();
      } else {
        return CheckSumsAreExact<T>(triplets, matrix, name);
      }
    }));
  }
  return matrix;
}

}  // namespace sparsewire::formats
