// The sort and compress steps of expand-sort-compress: turns the products of a chunk of rows into
// rows of C. Short rows of similar length are sorted together by a sorting network, one row in each
// SIMD lane. Long rows are sorted by bitmap ranking. Alternatively, CompressRow sorts one row at a
// time, by enumeration sort if the backend has it.
#pragma once

#include <algorithm>
#include <bit>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/common/prefetch.h"
#include "kernels/spgemm/algorithm.h"
#include "kernels/spgemm/bitmap_rank.h"
#include "kernels/spgemm/sorting_network.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

inline constexpr int64_t kMaxChunkRows = 256;

// The column and value arrays hold the unsorted products, followed by the sorted rows.
template <typename S>
class ProductBuffer {
 public:
  using Sum = typename S::Sum;

  // Holds up to `capacity` products, from up to `capacity` entries of A. The column and value
  // arrays have at least `min_array_size` elements.
  ProductBuffer(int64_t capacity, int64_t min_array_size, int64_t cols,
                WorkspaceAllocator& allocator)
      : array_size_(std::max(2 * capacity + GetPaddingSize(capacity), min_array_size)),
        position_bits_(std::min<int>(std::countr_zero(uint64_t{kMaxNetworkRowLength}),
                                     std::countl_zero(static_cast<uint32_t>(cols)))),
        max_column_(static_cast<uint32_t>(cols - 1)),
        entry_offsets_(allocator.AllocateArray<uint32_t>(capacity + 1)),
        columns_(allocator.AllocateArray<uint32_t>(array_size_)),
        values_(allocator.AllocateArray<Sum>(array_size_)),
        keys_(allocator.AllocateArray<uint32_t>(GetMaxBatchSize(capacity))),
        chunk_(allocator.AllocateArray<Chunk>(1)),
        ranker_(cols, allocator) {}

  // The caller fills these. The products of the chunk's i-th entry of A are at the indices
  // [entry_offsets()[i], entry_offsets()[i + 1]).
  uint32_t* product_columns() const { return columns_; }
  Sum* product_values() const { return values_; }
  uint32_t* entry_offsets() const { return entry_offsets_; }

  const ColumnRanker& ranker() const { return ranker_; }

  // Appends `row_count` rows to `output`. `a_offsets` holds their row_count + 1 offsets in A.
  void CompressRows(const int64_t* a_offsets, int64_t row_count, int64_t* row_ends,
                    Output& output) {
    assert(row_count <= kMaxChunkRows);
    SortRows(a_offsets, row_count);
    PrefetchRange(chunk_->row_offsets[row_count], size_);
    if (chunk_->row_offsets[row_count] > row_count * kShortRowLength) {
      return CopyRows<true>(row_count, row_ends, output);
    }
    CopyRows<false>(row_count, row_ends, output);
  }

  // Sorts and reduces the row that has `entry_count` of the buffered entries of A, without batching
  // it with other rows. Returns its number of entries of C.
  [[gnu::always_inline]] int64_t CompressRow(int64_t first_entry, int64_t entry_count,
                                             uint32_t* to_columns, Sum* to_values) const {
    const int64_t start = entry_offsets_[first_entry];
    const int64_t length = entry_offsets_[first_entry + entry_count] - start;
    const Sum* const values = values_ + start;
    if (std::min(entry_count, length) <= 1) {
      CopyRow<true>(columns_ + start, values, length, to_columns, to_values);
      return length;
    }
    const int64_t size =
        TryReduceRow<S>({columns_ + start, length, 0, max_column_}, values, to_columns, to_values);
    if (size > 0) return size;
    return ranker_.SortAndReduce<S>(ListColumns(first_entry, entry_count), values, to_columns,
                                    to_values);
  }

  // Returns the product columns of `entry_count` buffered entries of A, which must have products.
  ColumnList ListColumns(int64_t first_entry, int64_t entry_count) const {
    const uint32_t* const columns = columns_;
    const uint32_t* const entry_offsets = entry_offsets_ + first_entry;
    const size_t start = entry_offsets[0];
    const size_t last = entry_offsets[entry_count] - 1;
    // Each row of B is sorted, so the extreme columns are next to the boundaries between those
    // rows. Clamping keeps the boundary of an empty first or last row inside the products.
    size_t min_column = columns[start];
    size_t max_column = columns[last];
    ForEachUnrolled<4>(entry_count - 1, [&]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
      const size_t boundaries[] = {
          std::clamp<size_t>(entry_offsets[i + kIndex + 1], start + 1, last)...};
      min_column = std::min({min_column, size_t{columns[boundaries[kIndex]]}...});
      max_column = std::max({max_column, size_t{columns[boundaries[kIndex] - 1]}...});
    });
    return {columns + start, static_cast<int64_t>(last + 1 - start),
            static_cast<uint32_t>(min_column), static_cast<uint32_t>(max_column)};
  }

 private:
  // A counting sort orders the rows by decreasing bin. The bin of a row that the network sorts is
  // its length, which is at least 2. The other rows are in these bins.
  static constexpr uint32_t kPresortedBin = 0;  // At most one entry of A, or at most one product.
  static constexpr uint32_t kLongBin = 1;

  struct Chunk {
    // Indexed by row.
    uint32_t row_offsets[kMaxChunkRows + 1];  // In the product arrays.
    uint16_t bins[kMaxChunkRows];
    uint16_t ranks[kMaxChunkRows];  // In the order of decreasing bin.
    // Indexed by rank.
    uint16_t rows[kMaxChunkRows];
    uint32_t starts[kMaxChunkRows + LaneBatch::kMaxLanes];  // Of the products, then of the result.
    uint32_t lengths[kMaxChunkRows + LaneBatch::kMaxLanes];
  };

  // The keys of a batch of the longest rows, with the extra position that MakeKeys may write.
  static int64_t GetMaxBatchSize(int64_t capacity) {
    return (GetPaddedLength(std::min(capacity, kMaxNetworkRowLength)) + 1) * GetSortLaneCount();
  }

  // A batch pads its rows to the longest. Batches have decreasing lengths, so that padding sums to
  // at most one full batch. A second one covers unused lanes, and reads past the end.
  static int64_t GetPaddingSize(int64_t capacity) {
    return LaneBatch::kStep * std::min(capacity, kMaxChunkRows) + 2 * GetMaxBatchSize(capacity) +
           kOutputPadding;
  }

  // Sorts and reduces every row. The results are at chunk_->starts, with chunk_->lengths.
  [[gnu::noinline]] void SortRows(const int64_t* a_offsets, int64_t row_count) {
    Chunk& chunk = *chunk_;
    const uint32_t* const entry_offsets = entry_offsets_;
    const int64_t first_entry = a_offsets[0];
    const size_t max_short_length = size_t{1} << position_bits_;
    uint32_t bin_cursors[kMaxNetworkRowLength + 1];  // First the sizes of the bins, then offsets.
    FillArray(bin_cursors, kMaxNetworkRowLength + 1, 0U);
    size_t max_bin = kLongBin;
    size_t offset = chunk.row_offsets[0] = 0;
    int64_t entry = first_entry;
    ForEachUnrolled<2>(row_count, [&]<size_t... kIndex>(int64_t row, Indices<kIndex...>) {
      const int64_t entry_ends[] = {a_offsets[row + kIndex + 1]...};
      const size_t product_ends[] = {entry_offsets[entry_ends[kIndex] - first_entry]...};
      const auto assign_bin = [&](size_t i) {
        const size_t length = product_ends[i] - std::exchange(offset, product_ends[i]);
        const size_t entry_count = entry_ends[i] - std::exchange(entry, entry_ends[i]);
        // bin = !is_unsorted ? kPresortedBin : length > max_short_length ? kLongBin : length,
        // computed with bit masks because these conditions are unpredictable.
        const size_t is_unsorted = std::min(entry_count, length) > 1;
        const size_t ones_if_short = size_t{length > max_short_length} - 1;
        const size_t bin = (((length - 1) & ones_if_short) + kLongBin) & -is_unsorted;
        chunk.row_offsets[row + i + 1] = static_cast<uint32_t>(offset);
        chunk.bins[row + i] = static_cast<uint16_t>(bin);
        max_bin = std::max(max_bin, bin);
        ++bin_cursors[bin];
      };
      (assign_bin(kIndex), ...);
    });
    uint32_t total = 0;
    for (size_t bin = max_bin + 1; bin-- > 0;) total += std::exchange(bin_cursors[bin], total);
    const int64_t short_rows = bin_cursors[kLongBin];
    const int64_t unsorted_rows = bin_cursors[kPresortedBin];
    ForEachUnrolled<2>(row_count, [&]<size_t... kIndex>(int64_t row, Indices<kIndex...>) {
      const size_t ranks[] = {bin_cursors[chunk.bins[row + kIndex]]++...};
      const uint32_t offsets[] = {chunk.row_offsets[row + kIndex]...,
                                  chunk.row_offsets[row + sizeof...(kIndex)]};
      ((chunk.ranks[row + kIndex] = static_cast<uint16_t>(ranks[kIndex]),
        chunk.starts[ranks[kIndex]] = offsets[kIndex],
        chunk.rows[ranks[kIndex]] = static_cast<uint16_t>(row + kIndex),
        chunk.lengths[ranks[kIndex]] = offsets[kIndex + 1] - offsets[kIndex]),
       ...);
    });
    FillArray(chunk.starts + row_count, GetSortLaneCount(), 0U);
    FillArray(chunk.lengths + row_count, GetSortLaneCount(), 0U);
    size_ = (static_cast<uint32_t>(offset) + LaneBatch::kStep - 1) & -LaneBatch::kStep;
    PrefetchRange(0, size_);
    SortShortRows(short_rows, a_offsets);
    for (int64_t rank = short_rows; rank < unsorted_rows; ++rank) SortByBitmap(rank, a_offsets);
  }

  // Sorts the rows with ranks [0, count).
  [[gnu::noinline]] void SortShortRows(int64_t count, const int64_t* a_offsets) {
    Chunk& chunk = *chunk_;
    const int64_t lanes = GetSortLaneCount();
    for (int64_t first = 0; first < count;) {
      const uint32_t stride = (chunk.lengths[first] + LaneBatch::kStep - 1) & -LaneBatch::kStep;
      const LaneBatch batch{chunk.starts + first, chunk.lengths + first,
                            std::min(lanes, count - first), stride, position_bits_};
      // The longest row determines the cost of a batch, so an outlier is sorted separately.
      const uint32_t median_length = batch.row_count > lanes / 2 ? batch.lengths[lanes / 2] : 0;
      if (batch.lengths[0] > 3 * median_length / 2 + kRegisterKeys) {
        SortByBitmap(first++, a_offsets);
        continue;
      }
      const int64_t padded_length = GetPaddedLength(batch.lengths[0]);
      MakeKeys(batch, product_columns(), padded_length, keys_);
      const uint32_t target = size_;
      size_ += static_cast<uint32_t>(batch.row_count) * stride;
      PrefetchRange(target, size_);
      SortLanes(keys_, padded_length);
      ReduceByKey<S>(batch, keys_, product_values(), columns_ + target, values_ + target);
      ForEachUnrolled<8>(batch.row_count, [&]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
        ((chunk.starts[first + i + kIndex] = target + static_cast<uint32_t>(i + kIndex) * stride),
         ...);
      });
      first += batch.row_count;
    }
  }

  // A vector load or a strided store stalls an in-order core on each of its cache misses in turn.
  // Scalar code gains nothing from this.
  void PrefetchRange(int64_t begin, int64_t end) const {
    if (!kInOrder || GetKeyVectorWidth() == 1) return;
    PrefetchArray(columns_ + begin, end - begin);
    PrefetchArray(values_ + begin, end - begin);
  }

  void SortByBitmap(int64_t rank, const int64_t* a_offsets) {
    Chunk& chunk = *chunk_;
    const int64_t row = chunk.rows[rank];
    const ColumnList list =
        ListColumns(a_offsets[row] - a_offsets[0], a_offsets[row + 1] - a_offsets[row]);
    const uint32_t start = std::exchange(chunk.starts[rank], size_);
    chunk.lengths[rank] = static_cast<uint32_t>(
        ranker_.SortAndReduce<S>(list, values_ + start, columns_ + size_, values_ + size_));
    size_ += chunk.lengths[rank];
  }

  // Appends the sorted rows to `output`, in their original order.
  template <bool kLongRows>
  [[gnu::noinline]] void CopyRows(int64_t row_count, int64_t* row_ends, Output& output) const {
    const Chunk& chunk = *chunk_;
    const uint32_t* const columns = columns_;
    const Sum* const values = values_;
    uint32_t* const to_columns = output.columns;
    Sum* const to_values = GetValues<S>(output);
    int64_t size = output.size;
    ForEachUnrolled<4>(row_count, [&]<size_t... kIndex>(int64_t row, Indices<kIndex...>) {
      const size_t ranks[] = {chunk.ranks[row + kIndex]...};
      const size_t from[] = {chunk.starts[ranks[kIndex]]...};
      const int64_t lengths[] = {chunk.lengths[ranks[kIndex]]...};
      ((row_ends[row + kIndex] = size +=
        CompactRow<kLongRows>(columns + from[kIndex], values + from[kIndex], lengths[kIndex],
                              to_columns + size, to_values + size)),
       ...);
    });
    output.size = size;
  }

  int64_t array_size_;
  uint32_t size_ = 0;  // The entries in use in columns_ and values_.
  int position_bits_;  // Limited so that a column and a position fit one 32-bit key.
  uint32_t max_column_;
  uint32_t* entry_offsets_;
  uint32_t* columns_;
  Sum* values_;
  uint32_t* keys_;
  Chunk* chunk_;
  ColumnRanker ranker_;
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
