// The traversal that the masked kernels share: each entry of an outer matrix indexes, by its
// column, a row of an inner matrix, and that row is intersected with a set of target columns. A row
// is normally scanned. If it is much longer than the set, as the row of a hub vertex is, each
// target is found in it by binary search, so the time depends on the shorter list.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

#include "kernels/common/prefetch.h"
#include "kernels/simd/simd.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// Strictly increasing columns.
using ColumnSpan = std::span<const uint32_t>;

class IndexedRows {
 public:
  // Inner rows are visited in segments of at most this many entries.
  static constexpr int64_t kMaxSegmentLength = 512;

  // One binary search costs about as much as scanning this many entries.
  static constexpr int64_t kSearchCost = 64;

  static bool ShouldSearch(int64_t row_length, int64_t target_count) {
    return row_length > kMaxSegmentLength && row_length > kSearchCost * target_count;
  }

  // Only entries in `outer_rows` may be traversed. `value_bytes` is the size of a value of `inner`,
  // or 0 if the caller reads none.
  IndexedRows(const Csr& outer, const Csr& inner, RowRange outer_rows, int64_t value_bytes)
      : outer_columns_(outer.columns),
        // A range that ends near the end of the outer arrays does not prefetch ahead.
        distance_(outer.offsets[outer_rows.end] + 2 * kPrefetchDistance <= outer.nnz
                      ? kPrefetchDistance
                      : 0),
        offsets_(inner.offsets),
        columns_(inner.columns),
        values_(static_cast<const std::byte*>(inner.values)),
        value_bytes_(value_bytes),
        last_entry_(inner.nnz - 1) {}

  // For each outer entry in [entry, end), calls `visit(entry, begin, count, may_overread)` for
  // disjoint segments [begin, begin + count) of its inner row, in order, that together contain all
  // entries whose column is in `targets`. `may_overread` is a bool_constant: whether the
  // kOutputPadding columns after the segment are readable.
  template <typename Visit>
  [[gnu::always_inline]] void ForEachSegment(ColumnSpan targets, int64_t entry, int64_t end,
                                             const Visit& visit) const {
#pragma GCC unroll 1
    for (; entry < end; ++entry) {
      const int64_t* later_offsets = offsets_ + outer_columns_[entry + distance_];
      PrefetchLine(columns_ + std::min(later_offsets[0], last_entry_));
      // An out-of-order core loads the end of the row early enough without a prefetch.
      if (kInOrder) PrefetchLine(columns_ + std::min(later_offsets[1], last_entry_));
      if (!kInOrder) PrefetchLine(values_ + value_bytes_ * later_offsets[0]);
      PrefetchLine(offsets_ + outer_columns_[entry + 2 * distance_]);
      int64_t begin = offsets_[outer_columns_[entry]];
      const int64_t row_end = offsets_[outer_columns_[entry] + size_t{1}];
      const bool is_near_array_end = row_end + kOutputPadding > last_entry_;
      if (!is_near_array_end && row_end - begin <= kMaxSegmentLength) [[likely]] {
        visit(entry, begin, row_end - begin, std::true_type());
        continue;
      }
      if (ShouldSearch(row_end - begin, static_cast<int64_t>(targets.size()))) [[unlikely]] {
        for (const uint32_t target : targets) {
          begin = FindLowerBound(columns_, begin, row_end, target);
          if (begin == row_end) break;
          if (columns_[begin] == target) visit(entry, begin, 1, std::false_type());
        }
        continue;
      }
      for (; begin < row_end; begin += kMaxSegmentLength) {
        visit(entry, begin, std::min(row_end - begin, kMaxSegmentLength), std::false_type());
      }
    }
  }

  // For each outer entry in [first, end), calls `visit(outer entry, inner entry)` for each entry of
  // its inner row whose column is in `targets`, in order, and returns whether there was any.
  // `marks` is 1 for `targets` and 0 elsewhere. Matches are buffered across segments, because a
  // loop over each segment's few matches would mispredict its exit.
  template <typename Visit>
  [[gnu::always_inline]] bool ForEachMatch(ColumnSpan targets, const uint8_t* marks, int64_t first,
                                           int64_t end, const Visit& visit) const {
    // A match is encoded as (outer entry - first) << kInnerBits | inner entry.
    constexpr int kInnerBits = 48;
    constexpr int64_t kMaxOuterEntries = int64_t{1} << (63 - kInnerBits);
    int64_t matches[2 * kMaxSegmentLength + kOutputPadding];
    int64_t* matches_end = matches;
    bool has_match = false;
    const auto flush_matches = [&]() __attribute__((always_inline)) {
      has_match |= matches_end != matches;
#pragma GCC unroll 1
      for (const int64_t match : std::span(matches, std::exchange(matches_end, matches))) {
        visit(first + (match >> kInnerBits), match & ((int64_t{1} << kInnerBits) - 1));
      }
    };
    const auto find_matches = [&](int64_t entry, int64_t begin, int64_t count,
                                  auto may_overread) __attribute__((always_inline)) {
      const int64_t first_code = ((entry - first) << kInnerBits) + begin;
      matches_end =
          FindMarked<may_overread>(marks, columns_ + begin, count, first_code, matches_end);
      if (matches_end > matches + kMaxSegmentLength) [[unlikely]] {
        flush_matches();
      }
    };
    do {
      ForEachSegment(targets, first, std::min(first + kMaxOuterEntries, end), find_matches);
      flush_matches();
    } while ((first += kMaxOuterEntries) < end);
    return has_match;
  }

 private:
  static constexpr int64_t kPrefetchDistance = kInOrder ? 4 : 8;  // In outer entries.

  // Returns the first index in the nonempty range [begin, end) whose column is at least `target`,
  // or `end`. Unlike std::lower_bound, it cannot be emitted as a symbol shared with other ISAs.
  static int64_t FindLowerBound(const uint32_t* columns, int64_t begin, int64_t end,
                                uint32_t target) {
    for (int64_t length = end - begin; length > 1; length -= length / 2) {
      begin += columns[begin + length / 2 - 1] < target ? length / 2 : 0;
    }
    return begin + (columns[begin] < target ? 1 : 0);
  }

  const uint32_t* outer_columns_;
  int64_t distance_;
  const int64_t* offsets_;  // This and the following members describe the inner matrix.
  const uint32_t* columns_;
  const std::byte* values_;
  int64_t value_bytes_;
  int64_t last_entry_;
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
