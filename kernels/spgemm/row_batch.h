// Expand-sort-compress for consecutive short rows of C, whose products are sorted together by one
// call of TrySortColumns. A product's key is (row, column, index in the batch), so each sum keeps
// the order of its terms. Only the compress step reads values, or depends on the semiring.
//
// Preconditions: b.cols ≤ 2²⁴, b.nnz < 2³², a.nnz < 2³², and TrySortColumns accepts any kCapacity
// keys.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/simd/portable/vector.h"
#include "kernels/simd/simd.h"
#include "kernels/spgemm/algorithm.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

class RowBatch {
 public:
  explicit RowBatch(const SpGEMMArguments& args)
      : args_(args),
        column_bits_(std::bit_width(static_cast<uint32_t>(args.b.cols - 1))),
        value_bytes_(BytesPerValue(args.type)) {}

  // Expands and sorts the leading `rows` that fit the batch, and returns their number, which is 0
  // if the first row does not fit. Whether a row fits an empty batch depends only on that row.
  [[gnu::noinline]] int64_t SortRows(RowRange rows) {
    // Keys have 31 bits, because TrySortColumns compares them as signed integers.
    const int64_t max_row_count =
        std::min(rows.end - rows.begin, int64_t{1} << (31 - kIndexBits - column_bits_));
    const int64_t* const a_offsets = args_.a.offsets + rows.begin;
    int64_t row_count = 0;
    int64_t product_count = 0;
    for (; row_count < max_row_count && product_count < kTargetProductCount; ++row_count) {
      const int64_t end = ExpandRow(a_offsets, row_count, product_count);
      if (end > kCapacity) break;
      product_count = end;
    }
    if (product_count > 0) TrySortColumns({keys_, product_count, 0, INT32_MAX}, sorted_keys_);
    first_entry_ = a_offsets[0];
    product_count_ = product_count;
    return row_count_ = row_count;
  }

  // Appends the sorted rows to `output`, and writes their `row_ends`.
  template <typename S>
  void CompressRows(int64_t* row_ends, Output& output) const {
    const auto* const a_values = GetValues<S>(args_.a) + first_entry_;
    const auto* const b_values = GetValues<S>(args_.b);
    uint32_t* const columns = output.columns;
    auto* const sums = GetValues<S>(output);
    const int column_bits = column_bits_;
    for (int64_t row = 0, count = row_count_; row < count; ++row) row_ends[row] = 0;
    int64_t size = output.size;
    uint32_t previous_coordinates = ~0U;
    for (const uint32_t *key = sorted_keys_, *end = key + product_count_; key != end; ++key) {
      const uint32_t index = *key % kCapacity;
      const uint32_t coordinates = *key >> kIndexBits;
      sums[size] = S::kIdentity;  // Unconditionally, so that a new entry needs no branch.
      size += coordinates != std::exchange(previous_coordinates, coordinates) ? 1 : 0;
      sums[size - 1] = S::Add(
          sums[size - 1], S::Multiply(a_values[a_indices_[index]], b_values[b_indices_[index]]));
      columns[size - 1] = coordinates & ((1U << column_bits) - 1);
      row_ends[coordinates >> column_bits] = size;
    }
    // An empty row ends where the row before it does.
    size = output.size;
    for (int64_t row = 0, count = row_count_; row < count; ++row) {
      row_ends[row] = size = std::max(size, row_ends[row]);
    }
    output.size = size;
  }

 private:
  static constexpr int kIndexBits = 7;
  static constexpr int64_t kCapacity = 1 << kIndexBits;
  static constexpr int64_t kLaneCount = 8;
  static constexpr int64_t kPrefetchDistance = 8;  // In entries of A.

  // From this many products on, another row is unlikely to fit the same sorting network.
  static constexpr int64_t kTargetProductCount = 48;

  using Vector = VectorOf<uint32_t, kLaneCount>::Type;

  // Loads the columns of `b` from the index `first` on, with zeros in place of those past b.nnz.
  static Vector LoadColumns(const Csr& b, int64_t first) {
    if (first + kLaneCount <= b.nnz) [[likely]] {
      return LoadVector<kLaneCount>(b.columns + first);
    }
    uint32_t padded[kLaneCount] = {};
    for (int64_t i = first; i < b.nnz; ++i) padded[i - first] = b.columns[i];
    return LoadVector<kLaneCount>(padded);
  }

  // Appends the products of the batch's `row` to the first `count`, and returns the new count,
  // which exceeds kCapacity if they do not fit.
  int64_t ExpandRow(const int64_t* a_offsets, int64_t row, int64_t count) {
    constexpr Vector kLanes = {0, 1, 2, 3, 4, 5, 6, 7};
    const Csr b = args_.b;
    const auto* const b_values = static_cast<const std::byte*>(b.values);
    const uint32_t* const a_columns = args_.a.columns + a_offsets[0];
    const int64_t prefetch_end = args_.a.nnz - a_offsets[0] - 2 * kPrefetchDistance;
    const int64_t row_key = row << (column_bits_ + kIndexBits);
    for (int64_t i = a_offsets[row] - a_offsets[0], end = a_offsets[row + 1] - a_offsets[0];
         i < end; ++i) {
      if (i < prefetch_end) [[likely]] {
        __builtin_prefetch(b.offsets + a_columns[i + 2 * kPrefetchDistance]);
        __builtin_prefetch(b.columns + b.offsets[a_columns[i + kPrefetchDistance]]);
      }
      int64_t j = b.offsets[a_columns[i]];
      const int64_t b_end = b.offsets[a_columns[i] + 1];
      int64_t index = std::exchange(count, count + b_end - j);
      if (count > kCapacity) break;
      // Not PrefetchLine, because these addresses can be the end of the array.
      __builtin_prefetch(b_values + j * value_bytes_);
      __builtin_prefetch(b_values + b_end * value_bytes_);
      do {
        StoreVector(keys_ + index, (LoadColumns(b, j) << kIndexBits) + kLanes +
                                       static_cast<uint32_t>(row_key + index));
        StoreVector(a_indices_ + index, Vector{} + static_cast<uint32_t>(i));
        StoreVector(b_indices_ + index, kLanes + static_cast<uint32_t>(j));
        index += kLaneCount;
      } while ((j += kLaneCount) < b_end);
    }
    return count;
  }

  const SpGEMMArguments& args_;
  int column_bits_;
  int64_t value_bytes_;
  int64_t first_entry_ = 0;  // Of A. a_indices_ are relative to it.
  int64_t row_count_ = 0;
  int64_t product_count_ = 0;
  uint32_t keys_[2 * kCapacity];
  uint32_t sorted_keys_[kCapacity + kOutputPadding];
  uint32_t a_indices_[kCapacity + kLaneCount];
  uint32_t b_indices_[kCapacity + kLaneCount];
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
