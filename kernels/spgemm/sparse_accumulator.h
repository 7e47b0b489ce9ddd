// A sparse accumulator (SPA): each scaled row of B is added into a dense array of sums that is as
// wide as C, or as one column tile of C.
//
// There are no occupancy flags: a column is appended to a list whenever its sum equals the identity
// before an update. The list thus holds every column of the row, with duplicates only after
// cancellation, and only the list has to be sorted. A full list is spilled to a bitmap. For
// unsorted output, the entries are written in the order of the list.
//
// With a threshold, a row that has many products needs no list: its sums are scanned for the few
// that reach the threshold.
//
// Workspace: one sum and about 4 bits for each column.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/spgemm/algorithm.h"
#include "kernels/spgemm/bitmap_rank.h"
#include "kernels/spgemm/threshold_filter.h"
#include "kernels/spgemm/top_k_filter.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// A gather with any number of active lanes costs as much as this many scalar updates.
inline constexpr int64_t kMinGatherLength = 5;

// Rows of B are accumulated in segments of at most this length, with a check of the list's capacity
// after each.
inline constexpr int64_t kMaxSegmentLength = 512;

// A policy decides whether `count` entries that are not a run use gather and scatter or scalar
// code.
struct IndexedPolicy {
  static bool ShouldGather(int64_t /*count*/) { return true; }
};
struct ContiguousPolicy {
  static bool ShouldGather(int64_t /*count*/) { return false; }
};
struct AdaptivePolicy {
  static bool ShouldGather(int64_t count) { return count >= kMinGatherLength; }
};

// As AccumulateScalar, for a nonempty `row`, with the instructions that Policy selects.
template <typename Policy, bool kListNew, typename S>
[[gnu::always_inline]] inline uint32_t* AccumulateSegment(ScaledRow<S> row, typename S::Sum* sums,
                                                          uint32_t* list) {
  const auto accumulate_irregular = [&](const ScaledRow<S>& part) __attribute__((always_inline)) {
    list = Policy::ShouldGather(part.count) ? AccumulateScattered<kListNew>(part, sums, list)
                                            : AccumulateScalar<kListNew>(part, sums, list);
  };
  if constexpr (kHasSimdAccumulate) {
    for (; row.count > kRunLength; row = row.DropFirst(kRunLength)) {
      // Columns strictly increase, so the first and last one determine whether they are a run.
      if (row.columns[kRunLength - 1] - row.columns[0] < kRunLength) {
        list = AccumulateRun<kListNew>(row.TakeFirst(kRunLength), sums, list);
      } else {
        accumulate_irregular(row.TakeFirst(kRunLength));
      }
    }
  }
  accumulate_irregular(row);
  return list;
}

// The sums of `width` consecutive columns, which all equal the identity between rows.
template <typename S>
class SparseAccumulator {
 public:
  using Sum = typename S::Sum;

  SparseAccumulator(int64_t width, const SpGEMMArguments& args, WorkspaceAllocator& allocator)
      : width_(width),
        list_capacity_(GetListCapacity(width, args.sort_rows)),
        sort_rows_(args.sort_rows || args.threshold > 0),
        threshold_(static_cast<Sum>(args.threshold)),
        sums_(allocator.AllocateArray<Sum>(width + kOutputPadding)),
        list_(allocator.AllocateArray<uint32_t>(GetListCapacity(width, /*sort_rows=*/false) +
                                                kMaxSegmentLength + kOutputPadding)),
        ranker_(width, allocator),
        top_k_filter_(args.top_k, threshold_, list_capacity_, allocator) {}

  void Initialize() {
    assert(width_ <= kMaxNarrowColumns);
    FillArray(sums_, width_, S::kIdentity);
  }

 protected:
  // Must precede the computation of each `row` if there is a threshold.
  void SelectThreshold(const SpGEMMArguments& args, int64_t row) const {
    if (args.row_thresholds != nullptr) threshold_ = static_cast<Sum>(args.row_thresholds[row]);
  }

  // Whether the threshold keeps so many sums that top-k is faster without it. Rows are then
  // computed as if there were none, and the epilogue applies it to what top-k keeps.
  bool IsThresholdWeak() const { return excess_count_ > kMaxUnrankedCount; }

  // Appends the entries of one row of C in the columns [base, base + width_).
  // `for_each_row(accumulate)` must call `accumulate` with each nonempty ScaledRow in that range.
  template <typename Policy, typename ForEachRow>
  [[gnu::always_inline]] void ComputeRow(uint32_t base, const ForEachRow& for_each_row,
                                         Output& output) const {
    Sum* const sums = sums_;
    uint32_t* list_end = list_;
    const uint32_t* const list_limit = list_ + list_capacity_;
    bool is_spilled = false;
    size_t min_index = ~0U;
    size_t max_index = 0;
    for_each_row([&](ScaledRow<S> row) __attribute__((always_inline)) {
      min_index = std::min<size_t>(min_index, row.columns[0] - base);
      max_index = std::max<size_t>(max_index, row.columns[row.count - 1] - base);
      for (;; row = row.DropFirst(kMaxSegmentLength)) {
        list_end = AccumulateSegment<Policy, true>(
            row.TakeFirst(std::min(row.count, kMaxSegmentLength)), sums, list_end);
        if (list_end > list_limit) [[unlikely]] {
          list_end = SpillList(list_end, std::exchange(is_spilled, true));
        }
        if (row.count <= kMaxSegmentLength) [[likely]] {
          break;
        }
      }
    });
    if (min_index > max_index) return;  // The row is empty.
    if (!sort_rows_ && !is_spilled) return DrainUnsortedRow(list_end - list_, base, output);
    // Pads the list to a multiple of 4 with duplicates of min_index, so that the unrolled loops
    // take no unpredictable remainder branches.
    list_end[0] = list_end[1] = list_end[2] = static_cast<uint32_t>(min_index);
    const int64_t padded_count = (list_end - list_ + 3) & -4;
    DrainRow(
        {list_, padded_count, static_cast<uint32_t>(min_index), static_cast<uint32_t>(max_index)},
        is_spilled, base, output);
  }

  // As ComputeRow, but keeps no list. Requires a positive threshold_.
  template <typename Policy, typename ForEachRow>
  [[gnu::always_inline]] void ComputeScannedRow(const ForEachRow& for_each_row,
                                                Output& output) const {
    ColumnList bounds{list_};
    for_each_row([&, sums = sums_](ScaledRow<S> row) __attribute__((always_inline)) {
      bounds.ExtendBounds(row.columns, row.count);
      AccumulateSegment<Policy, false>(row, sums, nullptr);
    });
    if (bounds.min_column <= bounds.max_column) DrainRow(bounds, /*is_spilled=*/true, 0, output);
  }

  int64_t width_;
  int64_t list_capacity_;
  bool sort_rows_;
  mutable Sum threshold_;
  Sum* sums_;

 private:
  // From this density on, enumerating the set bits of the bitmap is faster than ranking the list.
  static constexpr int64_t kDenseColumnsPerWord = 4;

  // Up to this many sums that reach the threshold are left to the epilogue's top-k.
  static constexpr int64_t kMaxUnrankedCount = 128;

  // Spilling a row forces a sort, so unsorted output uses a longer list. list_ always has that
  // capacity, because the workspace size must not depend on `sort_rows`.
  static int64_t GetListCapacity(int64_t width, bool sort_rows) {
    const int64_t capacity = std::max<int64_t>(1024, width / 16);
    return sort_rows ? capacity : std::max(capacity, std::min<int64_t>(width, 16384));
  }

  // Moves the list's columns to the bitmap, and returns the end of the emptied list.
  [[gnu::noinline]] uint32_t* SpillList(const uint32_t* list_end, bool was_spilled) const {
    if (!was_spilled) ranker_.full_bitmap().ClearWords(0, width_ / 64 + 1);
    ranker_.full_bitmap().SetBits(list_, list_end - list_);
    return list_;
  }

  // Writes the distinct listed and spilled columns in increasing order, and returns their number.
  [[gnu::always_inline]] int64_t SortByBitmap(const ColumnList& list, bool is_spilled,
                                              uint32_t* to) const {
    const int64_t first_word = list.min_column / 64;
    const int64_t end_word = list.max_column / 64 + 1;
    if (!is_spilled && list.count < kDenseColumnsPerWord * (end_word - first_word)) {
      return ranker_.SortColumns(list, to);
    }
    const RankBitmap bitmap = ranker_.full_bitmap();
    if (!is_spilled) bitmap.ClearWords(first_word, end_word);
    bitmap.SetBits(list.columns, list.count);
    return bitmap.WriteSetBits(first_word, end_word, to) - to;
  }

  // Applies top-k or the threshold to the accumulated row. Returns false if that completes the row.
  [[gnu::noinline]] bool FilterRow(ColumnList& list, bool& is_spilled, uint32_t base,
                                   Output& output) const {
    const int64_t span = int64_t{list.max_column} - list.min_column + 1;
    if (threshold_ == 0 || IsThresholdWeak()) {
      if (!top_k_filter_.IsLongEnough(is_spilled ? span : std::min(span, list.count))) return true;
      const bool is_filtered = top_k_filter_.FilterRow(sums_, list, is_spilled);
      is_spilled &= !is_filtered;
      if (is_filtered || threshold_ == 0) return true;
    }
    const int64_t count = is_spilled ? span : list.count;
    const int64_t kept_count = is_spilled
                                   ? DrainSumsAbove(threshold_, sums_ + list.min_column, count,
                                                    base + list.min_column, output)
                                   : list.count = PruneListedSums(threshold_, sums_, list_, count);
    if (top_k_filter_.is_enabled()) {
      excess_count_ =
          std::clamp(excess_count_ + kept_count - std::min(count / 2, kMaxUnrankedCount),
                     -2 * kMaxUnrankedCount, 2 * kMaxUnrankedCount);
    }
    return !is_spilled && kept_count > 0;
  }

  // Appends the accumulated entries to `output` in column order, and resets their sums.
  [[gnu::noinline]] void DrainRow(ColumnList list, bool is_spilled, uint32_t base,
                                  Output& output) const {
    if constexpr (S::kIsArithmetic) {
      if (top_k_filter_.is_enabled() || threshold_ > 0) [[unlikely]] {
        if (!FilterRow(list, is_spilled, base, output)) return;
      }
    }
    uint32_t* const columns = output.columns + output.size;
    int64_t count = is_spilled ? 0 : TrySortColumns(list, columns);
    if (count == 0) count = SortByBitmap(list, is_spilled, columns);
    GatherAndReset(sums_, columns, count, S::kIdentity, GetValues<S>(output) + output.size);
    if (base != 0) {
      for (int64_t i = 0; i < count; ++i) columns[i] += base;
    }
    output.size += count;
  }

  // Appends the `count` listed entries to `output` in list order, and resets their sums.
  [[gnu::noinline]] void DrainUnsortedRow(int64_t count, uint32_t base, Output& output) const {
    Sum* const sums = sums_;
    const uint32_t* const list = list_;
    uint32_t* const columns = output.columns + output.size;
    Sum* const values = GetValues<S>(output) + output.size;
    // Moves sizeof...(kIndex) entries, and returns true. If `stop_at_identity` and a sum is the
    // identity, as that of a duplicate is, changes nothing and returns false.
    const auto move_entries = [=]<size_t... kIndex>(
                                  int64_t first, Indices<kIndex...>,
                                  bool stop_at_identity) __attribute__((always_inline)) {
      const uint32_t indices[] = {list[first + kIndex]...};
      const Sum moved[] = {std::exchange(sums[indices[kIndex]], S::kIdentity)...};
      if (stop_at_identity && (int{S::IsIdentity(moved[kIndex])} | ...) != 0) [[unlikely]] {
        // In reverse order, because the first occurrence of a duplicate holds its sum.
        constexpr size_t kLast = sizeof...(kIndex) - 1;
        ((sums[indices[kLast - kIndex]] = moved[kLast - kIndex]), ...);
        return false;
      }
      ((columns[first + kIndex] = base + indices[kIndex], values[first + kIndex] = moved[kIndex]),
       ...);
      return true;
    };
    constexpr int64_t kStep = 4;
    int64_t i = 0;
#pragma GCC unroll 1
    while (i + kStep <= count && move_entries(i, std::make_index_sequence<kStep>(), true)) {
      i += kStep;
    }
#pragma GCC unroll 1
    while (i < count && move_entries(i, Indices<0>(), true)) ++i;
    if (i < count) [[unlikely]] {
      // The entries before i are distinct, so they keep their indices in the list.
      count = ranker_.full_bitmap().RemoveDuplicates(list_, count);
      for (; i < count; ++i) move_entries(i, Indices<0>(), false);
    }
    output.size += count;
  }

  uint32_t* list_;  // Indices into sums_.
  ColumnRanker ranker_;
  TopKFilter<Sum> top_k_filter_;
  // A saturating count of the sums that the threshold has kept beyond what makes pruning faster.
  // With top-k, a threshold is weak until a row shows otherwise.
  mutable int64_t excess_count_ = top_k_filter_.is_enabled() ? kMaxUnrankedCount + 1 : 0;
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
