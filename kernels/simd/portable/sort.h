// Portable primitives that sort short rows: a LaneBatch with one row in each lane, or one list.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/simd/portable/key_vector.h"
#include "kernels/simd/portable/sparse.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// The maximum row length for which a sorting network is faster than bitmap ranking.
inline constexpr int64_t kMaxNetworkRowLength = kHasFixedSizeSimd ? 128 : 32;

// The maximum list.count for which TrySortColumns succeeds on columns that are `span` apart.
inline int64_t GetMaxRegisterSortCount(int64_t /*span*/) { return 0; }

// Sorts `list`, which must not be empty, in registers: writes its distinct columns in increasing
// order, and returns their number, or 0 if it is too long. It may read max(32, 2 · list.count)
// columns, and write kOutputPadding more than it returns.
inline int64_t TrySortColumns(const ColumnList& /*list*/, uint32_t* /*to*/) { return 0; }

// Fills each lane with the keys of its row, followed by larger keys up to `padded_length`. `keys`
// has capacity for one more position.
inline void MakeKeys(const LaneBatch& batch, const uint32_t* __restrict columns,
                     int64_t padded_length, uint32_t* __restrict keys) {
  const int64_t min_length = batch.row_count == kSortLanes ? batch.lengths[kSortLanes - 1] : 0;
  FillArray(keys + min_length * kSortLanes, (padded_length - min_length) * kSortLanes, ~0U);
  const int shift = batch.position_bits;
  for (int64_t lane = 0; lane < std::min(batch.row_count, kSortLanes); ++lane) {
    const uint32_t* row = columns + batch.starts[lane];
    ForEachUnrolled<4>(batch.lengths[lane], [&]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
      const uint32_t row_keys[] = {(row[i + kIndex] << shift) +
                                   static_cast<uint32_t>(i + kIndex)...};
      ((keys[(i + kIndex) * kSortLanes + lane] = row_keys[kIndex]), ...);
    });
  }
}

// Segmented reduction over sorted keys. Writes the row of each lane at offset lane * batch.stride
// of the `to` arrays, in key order and with the values of equal columns summed, and updates
// batch.lengths. A backend may leave entries with kNoColumn in a row, if its CompactRow omits them.
template <typename S>
void ReduceByKey(const LaneBatch& batch, const uint32_t* __restrict keys,
                 const typename S::Sum* __restrict values, uint32_t* __restrict to_columns,
                 typename S::Sum* __restrict to_values) {
  const int shift = batch.position_bits;
  const size_t position_mask = (size_t{1} << shift) - 1;
  for (int64_t lane = 0; lane < std::min(batch.row_count, kSortLanes); ++lane) {
    const auto* row = values + batch.starts[lane];
    const int64_t target = lane * batch.stride;
    int64_t last = target - 1;  // The index of the entry being summed.
    size_t previous_column = ~size_t{0};
    ForEachUnrolled<4>(batch.lengths[lane], [&]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
      const size_t row_keys[] = {keys[(i + kIndex) * kSortLanes + lane]...};
      const typename S::Sum products[] = {row[row_keys[kIndex] & position_mask]...};
      // Initializes every entry that this step could start, so that a new column needs no branch.
      ((to_values[last + 1 + kIndex] = S::kIdentity), ...);
      const auto add_product = [&](size_t column, typename S::Sum product) {
        last += column != std::exchange(previous_column, column) ? 1 : 0;
        to_columns[last] = static_cast<uint32_t>(column);
        to_values[last] = S::Add(to_values[last], product);
      };
      (add_product(row_keys[kIndex] >> shift, products[kIndex]), ...);
    });
    batch.lengths[lane] = static_cast<uint32_t>(last + 1 - target);
  }
}

// Copies the `count` entries of a row, except those whose column is kNoColumn, and returns the
// number copied. It may overrun the arrays as CopyRow does.
template <bool kLongRows, typename Sum>
int64_t CompactRow(const uint32_t* columns, const Sum* values, int64_t count, uint32_t* to_columns,
                   Sum* to_values) {
  CopyRow<kLongRows>(columns, values, count, to_columns, to_values);
  return count;
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
