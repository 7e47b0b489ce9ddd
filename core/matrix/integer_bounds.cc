// Implements the bounds on integer sums.
#include "core/matrix/integer_bounds.h"

#include <algorithm>

#include "core/base/status.h"
#include "core/matrix/form_cache.h"

namespace sparsewire {

absl::StatusOr<double> GetMaxMagnitude(Values values, CancellationPoller& poller) {
  double magnitude = 1;
  if (values.type == ValueType::kBool) return magnitude;
  RETURN_IF_ERROR(poller.ForEachStep(values.size, [&](int64_t begin, int64_t end) {
    WithType(values.type, [&]<typename T>(T) {
      if constexpr (!kIsComplex<T>) {
        T min = 0;
        T max = 0;
        for (const T value : values.slice(begin, end).as<T>()) {
          min = std::min(min, value);
          max = std::max(max, value);
        }
        magnitude = std::max({magnitude, -static_cast<double>(min), static_cast<double>(max)});
      }
    });
  }));
  return magnitude;
}

absl::StatusOr<double> GetMaxMagnitude(const CsrMatrix& matrix, CancellationPoller& poller) {
  return FormCache::GetProperty<double>(matrix, FormKind::kMaxMagnitude,
                                        [&] { return GetMaxMagnitude(matrix.values(), poller); });
}

absl::StatusOr<int64_t> GetMaxRowLength(std::span<const int64_t> row_offsets,
                                        CancellationPoller& poller) {
  int64_t max_length = 0;
  RETURN_IF_ERROR(poller.ForEachStep(std::ssize(row_offsets) - 1, [&](int64_t begin, int64_t end) {
    const int64_t* const offsets = row_offsets.data();
    int64_t length = max_length;
    for (int64_t i = begin; i < end; ++i) length = std::max(length, offsets[i + 1] - offsets[i]);
    max_length = length;
  }));
  return max_length;
}

bool HasLongRow(const CsrMatrix& a, int64_t min_length) {
  if (std::min(a.nnz(), a.cols()) < min_length) return false;
  // A group with fewer entries cannot contain such a row, so most groups are skipped.
  constexpr int64_t kGroupRowCount = 256;
  const auto offsets = a.row_offsets();
  for (int64_t first = 0; first < a.rows(); first += kGroupRowCount) {
    const int64_t end = std::min(first + kGroupRowCount, a.rows());
    if (offsets[end] - offsets[first] < min_length) continue;
    for (int64_t row = first; row < end; ++row) {
      if (offsets[row + 1] - offsets[row] >= min_length) return true;
    }
  }
  return false;
}

double BoundSums(Semiring semiring, double a_magnitude, double b_magnitude, int64_t term_count) {
  const SemiringTraits traits = GetTraits(GetTraits(semiring).kernel_semiring);
  const double term = traits.multiply == MultiplyOperation::kTimes ? a_magnitude * b_magnitude
                                                                   : a_magnitude + b_magnitude;
  return traits.add_is_plus ? term * static_cast<double>(std::max<int64_t>(term_count, 1)) : term;
}

}  // namespace sparsewire
