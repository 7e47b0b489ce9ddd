// The inner loop of Gustavson's algorithm: iterates over entries A(i,k), and yields row k of B
// scaled by each. It hides memory latency with a two-stage software prefetch, first of the offsets
// of a later row of B, and then, once those have arrived, of its entries.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/common/prefetch.h"
#include "kernels/simd/scalar.h"
#include "kernels/spgemm/algorithm.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// The entries whose columns and values each fit one cache line.
template <typename T>
inline constexpr int64_t kEntriesPerLine = kCacheLineBytes / std::max(sizeof(T), sizeof(uint32_t));

// The hardware prefetcher detects the rest of a longer row as a stream.
inline constexpr int64_t kMaxPrefetchedEntries = 96;

// Prefetches `count` entries, which must be positive. Unless kLongRows, prefetches only the lines
// of the first and the last entry.
template <bool kLongRows = true, typename T>
[[gnu::always_inline]] inline void PrefetchEntries(const uint32_t* columns, const T* values,
                                                   int64_t count) {
  const int64_t last = (kLongRows ? std::min(count, kMaxPrefetchedEntries) : count) - 1;
  int64_t index = 0;
  do {
    PrefetchLine(columns + index);
    PrefetchLine(values + index);
    index += kEntriesPerLine<T>;
  } while (kLongRows && index < last);
  PrefetchLine(columns + last);
  PrefetchLine(values + last);
}

// Prefetches A's arrays ahead of the row whose offset is at `row_offset`, because the many misses
// in B can displace these streams from the hardware prefetcher. The `skipped` counts increase the
// distances. A must have an entry.
template <typename S>
[[gnu::always_inline]] inline void PrefetchLaterRows(const Csr& a, const int64_t* row_offset,
                                                     int64_t skipped_rows = 0,
                                                     int64_t skipped_entries = 0) {
  if constexpr (kInOrder) {
    constexpr int64_t kRowDistance = 16;
    constexpr int64_t kEntryDistance = 40;
    const int64_t row = std::min(row_offset - a.offsets + skipped_rows + kRowDistance, a.rows);
    const int64_t entry = std::min(row_offset[1] + skipped_entries + kEntryDistance, a.nnz - 1);
    PrefetchLine(a.offsets + row);
    PrefetchLine(a.columns + entry);
    PrefetchLine(GetValues<S>(a) + entry);
  }
}

// For each of the entries [first, end) of A, calls `on_length(length of its row of B)`, and then
// `on_row(ScaledRow)` if that row is not empty. kLongRows = false tunes the loop for short rows of
// B, and `on_row` must then accept empty rows too.
template <typename S, bool kLongRows = true, typename OnRow, typename OnLength = void (*)(int64_t)>
[[gnu::always_inline]] inline void ForEachScaledRow(
    const SpGEMMArguments& args, int64_t first, int64_t end, const OnRow& on_row,
    const OnLength& on_length = [](int64_t) {}) {
  // In entries of A. It covers about one DRAM latency, and shrinks near the end of A's arrays.
  const int64_t distance = std::min<int64_t>(kLongRows ? 4 : 10, (args.a.nnz - end) / 2);
  const int64_t* const offsets = args.b.offsets;
  const uint32_t* const columns = args.b.columns;
  const auto* const values = GetValues<S>(args.b);
  // Equal values are read from the start of their array, which stays in the cache.
  const int64_t value_offset_mask = args.has_equal_b_values ? 0 : -1;
  const auto* a_value = GetValues<S>(args.a) + first;
  for (const uint32_t *k = args.a.columns + first, *k_end = args.a.columns + end; k != k_end;
       ++k, ++a_value) {
    const int64_t* const far_offsets = offsets + k[2 * distance];
    const int64_t* const near_offsets = offsets + k[distance];
    const int64_t* const row_offsets = offsets + k[0];
    const int64_t near_begin = near_offsets[0];
    const int64_t near_end = near_offsets[1];
    const int64_t begin = row_offsets[0];
    const int64_t count = row_offsets[1] - begin;
    const auto* const near_values = values + (near_begin & value_offset_mask);
    const typename S::Sum factor = *a_value;
    PrefetchLine(far_offsets);
    PrefetchLine(far_offsets + 1);
    // On an out-of-order core, a mispredicted test for an empty row costs more than a short row.
    constexpr bool kSkipsEmptyRows = kLongRows || kInOrder;
    if (!kSkipsEmptyRows) {
      PrefetchLine(columns + near_begin);
      PrefetchLine(near_values);
    } else if (near_begin < near_end) [[likely]] {
      PrefetchEntries<kLongRows>(columns + near_begin, near_values, near_end - near_begin);
    }
    on_length(count);
    if (!kSkipsEmptyRows || count > 0) [[likely]] {
      on_row(ScaledRow<S>{factor, 0, columns + begin, values + (begin & value_offset_mask), count});
    }
  }
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
