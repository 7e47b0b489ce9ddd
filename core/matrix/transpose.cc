// Implements the counting sort behind Transpose() and GroupByRow().
#include "core/matrix/transpose.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/base/status.h"

namespace sparsewire {
namespace {

// A RISC-V board takes tens of milliseconds to fault in the pages of this many entries.
constexpr int64_t kMaxEntriesWithoutPrefault = int64_t{1} << 22;

// Scatters entry i to row rows[i]. `for_each_entry(begin, end, emit)` must call emit(i, column) for
// each i in [begin, end), in increasing order.
template <typename ForEachEntry>
absl::StatusOr<CsrArrays> ScatterByRow(const Shape& shape, std::span<const int32_t> rows,
                                       Values values, CancellationPoller& poller,
                                       const ForEachEntry& for_each_entry) {
  CsrArrays result(shape);
  // The first step of the scatter would fault in all pages, delaying cancellation. Large arrays are
  // therefore zeroed sequentially first.
  const auto fill_with_zeros = [&](void* array, int64_t bytes) {
    return poller.ForEachStep(bytes, [=](int64_t begin, int64_t end) {
      std::memset(static_cast<std::byte*>(array) + begin, 0, end - begin);
    });
  };
  RETURN_IF_ERROR(
      fill_with_zeros(result.row_offsets.data(), (shape.rows + 1) * int64_t{sizeof(int64_t)}));
  if (shape.nnz > kMaxEntriesWithoutPrefault) {
    RETURN_IF_ERROR(fill_with_zeros(result.columns.data(), shape.nnz * int64_t{sizeof(int32_t)}));
    RETURN_IF_ERROR(fill_with_zeros(result.values.mutable_view().data, values.bytes()));
  }
  // A row's cursor starts at its first entry, so after the scatter it equals the next row's offset.
  int64_t* cursors = result.row_offsets.data() + 1;
  RETURN_IF_ERROR(poller.ForEach(shape.nnz, [=](int64_t i) { ++cursors[rows[i]]; }));
  int64_t next_offset = 0;
  RETURN_IF_ERROR(poller.ForEachStep(shape.rows, [&](int64_t begin, int64_t end) {
    int64_t sum = next_offset;
    for (int64_t row = begin; row < end; ++row) sum += std::exchange(cursors[row], sum);
    next_offset = sum;
  }));
  int32_t* columns = result.columns.data();
  RETURN_IF_ERROR(poller.ForEachStep(shape.nnz, [&](int64_t begin, int64_t end) {
    if (values.type == ValueType::kPattern) {
      return for_each_entry(
          begin, end, [=](int64_t i, int32_t column) { columns[cursors[rows[i]]++] = column; });
    }
    WithType(values.type, [&]<typename T>(T) {
      const std::span<const T> from = values.as<T>();
      const std::span<T> to = result.values.mutable_view().as<T>();
      for_each_entry(begin, end, [=](int64_t i, int32_t column) {
        const int64_t position = cursors[rows[i]]++;
        columns[position] = column;
        to[position] = from[i];
      });
    });
  }));
  return result;
}

}  // namespace

absl::StatusOr<CsrMatrix> Transpose(const CsrMatrix& matrix, CancellationPoller& poller) {
  const Shape shape{matrix.cols(), matrix.rows(), matrix.nnz(), matrix.type()};
  RETURN_IF_ERROR(CheckShape(shape, "the transpose"));
  const auto for_each_entry = [offsets = matrix.row_offsets()](int64_t i, int64_t end, auto emit) {
    for (auto row = std::ranges::upper_bound(offsets, i) - offsets.begin() - 1; i < end; ++row) {
      for (const int64_t last = std::min(offsets[row + 1], end); i < last; ++i) {
        emit(i, static_cast<int32_t>(row));
      }
    }
  };
  ASSIGN_OR_RETURN(CsrArrays arrays,
                   ScatterByRow(shape, matrix.columns(), matrix.values(), poller, for_each_entry));
  return CsrMatrix::AdoptCanonical(std::move(arrays));
}

CsrArrays GroupByRow(const Triplets& triplets) {
  const Shape shape{triplets.rows, triplets.cols, std::ssize(triplets.columns),
                    triplets.values.type};
  const auto for_each_entry = [&](int64_t begin, int64_t end, auto emit) {
    for (int64_t i = begin; i < end; ++i) emit(i, triplets.columns[i]);
  };
  CancellationPoller poller;
  return *ScatterByRow(shape, triplets.row_indices, triplets.values, poller, for_each_entry);
}

}  // namespace sparsewire
