// Top-k filtering inside a dense accumulator: resets the sums that cannot be among a row's k
// largest, so that only the remaining candidates have to be sorted by column.
//
// Workspace: a sum and an index for each element of the accumulator's column list.
// Preconditions: the identity is 0.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/common/workspace.h"
#include "kernels/spgemm/bitmap_rank.h"
#include "kernels/spgemm/top_k_bound.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// Sorting a shorter row is as fast as filtering it.
constexpr int64_t GetMinFilteredLength(int64_t k) { return 6 * GetTableWidth(k); }

template <typename Sum>
class TopKFilter {
 public:
  // k = 0 disables the filter. Only sums of at least `threshold` count towards k.
  TopKFilter(int64_t k, Sum threshold, int64_t list_capacity, WorkspaceAllocator& allocator)
      : k_(k),
        threshold_(threshold),
        list_capacity_(list_capacity),
        values_(allocator.AllocateArray<Sum>(GetArraySize())),
        candidates_(allocator.AllocateArray<uint32_t>(GetArraySize())) {}

  bool is_enabled() const { return k_ > 0; }

  // The precondition of FilterRow, for a row of at most `length` entries.
  bool IsLongEnough(int64_t length) const { return length >= GetMinFilteredLength(k_); }

  // `sums` holds one row, and zeros elsewhere. `list` has all of its columns unless `is_spilled`,
  // in which case only the bounds of `list` are valid.
  //
  // Returns true after replacing `list` by the candidates and resetting all other sums. Otherwise
  // changes nothing. Success requires k positive sums, because a sum of 0 may be an absent entry.
  [[gnu::noinline]] bool FilterRow(Sum* sums, ColumnList& list, bool is_spilled) const {
    const int64_t span = int64_t{list.max_column} - list.min_column + 1;
    const bool scans_span = is_spilled || span < kScanToGatherRatio * list.count;
    const int64_t count = scans_span ? FindCandidatesInSpan(sums, list.min_column, span)
                                     : FindCandidatesInList(sums, list);
    ColumnList candidates{candidates_, count, ~0U, 0};
    int64_t distinct_count = 0;
    for (int64_t i = 0; i < count; ++i) values_[i] = sums[candidates_[i]];
    for (int64_t i = 0; i < count; ++i) {
      distinct_count += std::exchange(sums[candidates_[i]], 0) != 0 ? 1 : 0;
      candidates.min_column = std::min(candidates.min_column, candidates_[i]);
      candidates.max_column = std::max(candidates.max_column, candidates_[i]);
    }
    // A NaN or a duplicate in `list` can make the bound too high.
    const bool has_enough = distinct_count >= k_;
    if (has_enough && scans_span) {
      FillArray(sums + list.min_column, span, Sum{0});
    } else if (has_enough) {
      ForEachUnrolled<8>(list.count, [=]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
        Sum* const addresses[] = {sums + list.columns[i + kIndex]...};
        ((*addresses[kIndex] = 0), ...);
      });
    }
    for (int64_t i = 0; i < count; ++i) sums[candidates_[i]] = values_[i];
    if (has_enough) list = candidates;
    return has_enough;
  }

 private:
  // Scanning this many consecutive sums costs about as much as gathering and resetting one.
  static constexpr int64_t kScanToGatherRatio = 4;

  // The sums scanned between capacity checks. Many equal sums could otherwise overflow candidates_.
  static constexpr int64_t kScanBlockSize = 2048;

  int64_t GetArraySize() const {
    return k_ > 0 ? list_capacity_ + kScanBlockSize + kOutputPadding : 0;
  }

  // These two functions fill candidates_ and return their number. They return 0 if the bound is not
  // positive or is below the threshold, or if there are too many candidates.

  int64_t FindCandidatesInSpan(const Sum* sums, uint32_t min_column, int64_t span) const {
    const Sum bound = ComputeTopKBound(sums + min_column, span, k_);
    if (!(bound > 0) || bound < threshold_) return 0;
    int64_t count = 0;
    for (int64_t first = min_column, end = first + span; first < end; first += kScanBlockSize) {
      const int64_t found = FindAtLeast(sums + first, std::min(kScanBlockSize, end - first), bound,
                                        candidates_ + count);
      for (const int64_t new_count = count + found; count < new_count; ++count) {
        candidates_[count] += static_cast<uint32_t>(first);
      }
      if (count > list_capacity_) return 0;
    }
    return count;
  }

  int64_t FindCandidatesInList(const Sum* sums, const ColumnList& list) const {
    Sum* const values = values_;
    ForEachUnrolled<8>(list.count, [=]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
      const Sum gathered[] = {sums[list.columns[i + kIndex]]...};
      ((values[i + kIndex] = gathered[kIndex]), ...);
    });
    const Sum bound = ComputeTopKBound(values, list.count, k_);
    if (!(bound > 0) || bound < threshold_) return 0;
    const int64_t count = FindAtLeast(values, list.count, bound, candidates_);
    for (int64_t i = 0; i < count; ++i) candidates_[i] = list.columns[candidates_[i]];
    return count;
  }

  int64_t k_;
  Sum threshold_;
  int64_t list_capacity_;
  Sum* values_;
  uint32_t* candidates_;  // Their columns.
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
