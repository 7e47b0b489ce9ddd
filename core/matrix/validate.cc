// Implements branch-free validation of CSR and COO arrays, and in-place canonicalization.
#include "core/matrix/validate.h"

#include <algorithm>
#include <array>
#include <functional>
#include <type_traits>
#include <utility>

#include "absl/base/config.h"
#include "absl/numeric/int128.h"
#include "absl/strings/str_format.h"
#include "core/base/status.h"
#include "core/matrix/column_sort.h"

namespace sparsewire {
namespace {

// The number of offsets or columns checked at a time, so that each is loaded into the cache once.
constexpr size_t kChunkSize = 2048;

// Without AVX2, these loops take about as long as an SpMV on short rows. ThreadSanitizer builds
// have no clones, because the ifunc resolver runs before the sanitizer's runtime is initialized and
// crashes.
#if defined(__x86_64__) && !defined(ABSL_HAVE_THREAD_SANITIZER)
#define SPARSEWIRE_SIMD_CLONES [[gnu::target_clones("avx2", "default")]]
#else
#define SPARSEWIRE_SIMD_CLONES
#endif

// Returns whether any offset after the first is negative or less than its predecessor.
SPARSEWIRE_SIMD_CLONES bool HasDecreasingOffset(std::span<const int64_t> offsets) {
  uint64_t sign_bits = 0;
  for (size_t i = 1; i < offsets.size(); ++i) {
    const auto offset = static_cast<uint64_t>(offsets[i]);
    sign_bits |= offset | (offset - offsets[i - 1]);
  }
  return sign_bits >> 63 != 0;
}

// Returns whether lower_bounds[i] < columns[i] ≤ last_column for every i. Each lower bound is -1 or
// another column, so if the first difference wraps around, the second one is negative.
SPARSEWIRE_SIMD_CLONES bool AreColumnsInBounds(std::span<const int32_t> columns,
                                               const int32_t* lower_bounds, uint32_t last_column) {
  uint32_t sign_bits = 0;
#ifdef __riscv
#pragma GCC unroll 8
#endif
  for (size_t i = 0; i < columns.size(); ++i) {
    const auto column = static_cast<uint32_t>(columns[i]);
    sign_bits |= (column - lower_bounds[i] - 1) | (last_column - column);
  }
  return sign_bits >> 31 == 0;
}

// For an index outside [0, last_index], either it or last_index - index has its sign bit set.
SPARSEWIRE_SIMD_CLONES bool HasInvalidIndex(std::span<const int32_t> indices, uint32_t last_index) {
  uint32_t sign_bits = 0;
  for (const uint32_t index : indices) sign_bits |= index | (last_index - index);
  return sign_bits >> 31 != 0;
}

absl::Status CheckIndices(std::span<const int32_t> indices, int64_t limit, absl::string_view name,
                          const char* array) {
  if (AreIndicesInRange(indices, limit)) return absl::OkStatus();
  const auto invalid =
      std::ranges::find_if(indices, [&](int32_t i) { return i < 0 || i >= limit; });
  return InvalidArgument(name, ": ", array, "[", invalid - indices.begin(), "] is ", *invalid,
                         ", outside [0, ", limit, ")");
}

// Sorts each row and sums its duplicate entries, in place. For a pattern, T is arbitrary and
// `values_` is empty.
template <typename T>
class RowSorter {
 public:
  RowSorter(CsrArrays& arrays, absl::string_view name, const Context& context)
      : arrays_(arrays),
        values_(arrays.values.mutable_view().as<T>()),
        name_(name),
        context_(context),
        poller_(context) {}

  absl::Status SortRows() {
    for (int64_t row = 0, begin = 0; row < arrays_.rows; ++row) {
      int64_t& end = arrays_.row_offsets[row + 1];
      const std::span<const int32_t> columns(arrays_.columns.data() + begin, end - begin);
      const bool is_strictly_increasing =
          std::ranges::adjacent_find(columns, std::greater_equal()) == columns.end();
      RETURN_IF_ERROR(is_strictly_increasing ? CompactRow(begin, end)
                                             : SortAndSum(row, begin, columns));
      RETURN_IF_ERROR(poller_.AddWork(1));
      begin = std::exchange(end, output_nnz_);
    }
    arrays_.columns.resize(output_nnz_);
    arrays_.values.resize(output_nnz_);
    return absl::OkStatus();
  }

 private:
  using Sum = std::conditional_t<std::is_integral_v<T>, absl::int128, T>;

  // Moves an already canonical row to the end of the output.
  absl::Status CompactRow(int64_t begin, int64_t end) {
    const int64_t to = std::exchange(output_nnz_, output_nnz_ + end - begin);
    if (to == begin) return poller_.AddWork(end - begin);
    return poller_.ForEach(end - begin, [&](int64_t i) {
      arrays_.columns[to + i] = arrays_.columns[begin + i];
      if (!values_.empty()) values_[to + i] = values_[begin + i];
    });
  }

  absl::Status SortAndSum(int64_t row, int64_t begin, std::span<const int32_t> columns) {
    const int64_t length = std::ssize(columns);
    if (const int64_t extra_count = length - sorted_values_.size(); extra_count > 0) {
      if (context_.admit) {
        RETURN_IF_ERROR(
            context_.admit(extra_count * (ColumnSorter::kBytesPerEntry + int64_t{sizeof(T)})));
      }
      sorted_values_.resize(length);
    }
    RETURN_IF_ERROR(sorter_.Sort(columns, {}, poller_));
    RETURN_IF_ERROR(poller_.ForEach(length, [&](int64_t i) {
      sorted_values_[i] = values_.empty() ? T{} : values_[begin + sorter_.position(i)];
    }));
    for (int64_t i = 0; i < length; ++output_nnz_) {
      const int32_t column = sorter_.column(i);
      auto sum = Sum{sorted_values_[i]};
      while (++i < length && sorter_.column(i) == column) {
        sum += sorted_values_[i];
        if (i % kStepElements == 0) RETURN_IF_ERROR(poller_.CheckCancelled());
      }
      if constexpr (std::is_same_v<T, Boolean>) {
        sum = sum != 0 ? 1 : 0;
      } else if constexpr (std::is_integral_v<T>) {
        if (sum != static_cast<T>(sum)) {
          return InvalidArgument(name_, ": the entries at row ", row, ", column ", column,
                                 " (zero-based) sum to ", absl::StrFormat("%d", sum), ", which ",
                                 Name(kTypeOf<T>), " cannot represent");
        }
      }
      arrays_.columns[output_nnz_] = column;
      if (!values_.empty()) values_[output_nnz_] = static_cast<T>(sum);
      if (output_nnz_ % kStepElements == 0) RETURN_IF_ERROR(poller_.CheckCancelled());
    }
    return absl::OkStatus();
  }

  CsrArrays& arrays_;
  std::span<T> values_;
  absl::string_view name_;
  const Context& context_;
  CancellationPoller poller_;
  ColumnSorter sorter_;
  Buffer<T> sorted_values_;
  int64_t output_nnz_ = 0;
};

}  // namespace

bool AreIndicesInRange(std::span<const int32_t> indices, int64_t limit) {
  return !HasInvalidIndex(indices, static_cast<uint32_t>(limit - 1));
}

absl::Status CheckValueCount(Values values, int64_t nnz, absl::string_view name) {
  if (values.size == (values.type == ValueType::kPattern ? 0 : nnz)) return absl::OkStatus();
  return InvalidArgument(name, ": values has ", values.size, " elements, but columns has ", nnz);
}

void CsrValidator::ValidatePrefix(std::span<const int64_t> offsets,
                                  std::span<const int32_t> columns) {
  while (!offsets_decrease_) {
    // Columns are checked only after the offsets of their rows.
    const size_t covered_count = checked_offsets_ == 0 ? 0 : offsets[checked_offsets_ - 1];
    const size_t end = std::min({columns.size(), covered_count, checked_columns_ + kChunkSize});
    if (canonical_ && checked_columns_ < end) {
      CheckColumns(offsets.first(checked_offsets_), columns.first(end));
    } else if (checked_offsets_ < offsets.size()) {
      CheckOffsets(offsets.first(std::min(offsets.size(), checked_offsets_ + kChunkSize)));
    } else {
      return;
    }
  }
}

void CsrValidator::CheckOffsets(std::span<const int64_t> offsets) {
  offsets_decrease_ =
      offsets[0] < 0 ||
      HasDecreasingOffset(offsets.subspan(std::max<size_t>(checked_offsets_, 1) - 1));
  checked_offsets_ = offsets.size();
}

// Each column must exceed a lower bound: the previous column, or -1 at the start of a row. This
// avoids a loop per row, whose trip count the branch predictor would miss.
void CsrValidator::CheckColumns(std::span<const int64_t> offsets,
                                std::span<const int32_t> columns) {
  const size_t first = std::exchange(checked_columns_, columns.size());
  const std::span chunk = columns.subspan(first);
  // NOLINTNEXTLINE(*-member-init): only initialized elements are read.
  std::array<int32_t, kChunkSize> lower_bounds;
  lower_bounds[0] = first > 0 ? columns[first - 1] : -1;
  std::copy(chunk.begin(), chunk.end() - 1, lower_bounds.begin() + 1);
  const std::span remaining_offsets = offsets.subspan(next_row_);
  const std::span row_starts(remaining_offsets.begin(),
                             std::ranges::lower_bound(remaining_offsets, std::ssize(columns)));
#pragma GCC unroll 4
  for (const int64_t start : row_starts) lower_bounds[start - first] = -1;
  next_row_ += row_starts.size();
  canonical_ = AreColumnsInBounds(chunk, lower_bounds.data(), last_column_);
}

absl::StatusOr<RowOrder> CsrValidator::Finish(const CsrView& view, absl::string_view name) {
  const auto& [rows, cols, offsets, columns, values] = view;
  RETURN_IF_ERROR(CheckShape(Shape{rows, cols}, name));
  RETURN_IF_ERROR(CheckValueCount(values, std::ssize(columns), name));
  if (std::ssize(offsets) != rows + 1) {
    return InvalidArgument(name, ": row_offsets has ", offsets.size(), " elements, but ", rows,
                           " rows need ", rows + 1);
  }
  if (offsets[0] != 0) return InvalidArgument(name, ": row_offsets[0] is ", offsets[0], ", not 0");
  ValidatePrefix(offsets, columns);
  if (offsets_decrease_) {
    const auto decrease = std::ranges::is_sorted_until(offsets);
    return InvalidArgument(name, ": row_offsets[", decrease - offsets.begin(), "] decreases from ",
                           decrease[-1], " to ", decrease[0]);
  }
  if (offsets.back() != std::ssize(columns)) {
    return InvalidArgument(name, ": row_offsets[", rows, "] is ", offsets.back(),
                           ", but columns has ", columns.size(), " elements");
  }
  if (canonical_) return RowOrder::kCanonical;
  RETURN_IF_ERROR(CheckIndices(columns, cols, name, "columns"));
  return RowOrder::kUnsortedOrRepeated;
}

absl::Status ValidateTriplets(const Triplets& triplets, absl::string_view name) {
  RETURN_IF_ERROR(CheckShape(Shape{triplets.rows, triplets.cols}, name));
  if (triplets.row_indices.size() != triplets.columns.size()) {
    return InvalidArgument(name, ": row_indices has ", triplets.row_indices.size(),
                           " elements, but columns has ", triplets.columns.size());
  }
  RETURN_IF_ERROR(CheckValueCount(triplets.values, std::ssize(triplets.columns), name));
  RETURN_IF_ERROR(CheckIndices(triplets.row_indices, triplets.rows, name, "row_indices"));
  return CheckIndices(triplets.columns, triplets.cols, name, "columns");
}

absl::StatusOr<CsrMatrix> Canonicalize(CsrArrays arrays, RowOrder order, absl::string_view name,
                                       const Context& context) {
  if (order != RowOrder::kCanonical) {
    const ValueType type = arrays.values.view().type;
    RETURN_IF_ERROR(
        WithType(type == ValueType::kPattern ? ValueType::kI8 : type,
                 [&]<typename T>(T) { return RowSorter<T>(arrays, name, context).SortRows(); }));
  }
  return CsrMatrix::AdoptCanonical(std::move(arrays));
}

}  // namespace sparsewire
