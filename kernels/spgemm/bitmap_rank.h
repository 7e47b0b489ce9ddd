// Sorts and deduplicates the columns of a row without comparisons, by rank queries on a bitmap: the
// index of a column in the sorted row is the number of set bits below its own.
//
// If the row's span has many more bitmap words than the row has products, the bitmap becomes a
// 64-ary trie. The high bits of the columns are ranked first, and each rank gets one word in the
// next level, for the next 6 bits. Time is thus proportional to the products, for any width of C.
//
// Workspace: about 2 bits for each column.
#pragma once

#include <algorithm>
#include <bit>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/common/workspace.h"
#include "kernels/simd/simd.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// The location of a bit in a bitmap: bit (position % 64) of the word with index `word`.
struct BitLocation {
  size_t word;
  size_t position;
};

inline BitLocation LocateBit(size_t index) { return {index / 64, index}; }

// A bitmap with rank queries. The call order is ClearWords, SetBits, ComputePrefixCounts,
// ForEachRank. Loops get their i-th bit from `locate(i)`, and are unrolled so that loads overlap.
class RankBitmap {
 public:
  RankBitmap(int64_t max_words, WorkspaceAllocator& allocator)
      : words_(allocator.AllocateArray<uint64_t>(max_words)),
        prefix_counts_(allocator.AllocateArray<uint32_t>(max_words)) {}

  // Only the words [first, end) may be used until the next call.
  void ClearWords(int64_t first, int64_t end) const {
    FillArray(words_ + first, end - first, uint64_t{0});
  }

  template <typename Locate>
  [[gnu::always_inline]] void SetBits(int64_t count, const Locate& locate) const {
    ForEachUnrolled<8>(count, [&, words = words_]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
      const BitLocation bits[] = {locate(i + kIndex)...};
      ((words[bits[kIndex].word] |= uint64_t{1} << (bits[kIndex].position % 64)), ...);
    });
  }

  [[gnu::noinline]] void SetBits(const uint32_t* indices, int64_t count) const {
    SetBits(count, [=](int64_t i) { return LocateBit(indices[i]); });
  }

  // Removes all but the first occurrence of each of `indices`, and returns the remaining number.
  // Needs no ClearWords.
  [[gnu::noinline]] int64_t RemoveDuplicates(uint32_t* indices, int64_t count) const {
    uint64_t* const words = words_;
    for (int64_t i = 0; i < count; ++i) words[indices[i] / 64] = 0;
    int64_t distinct_count = 0;
    for (int64_t i = 0; i < count; ++i) {
      const uint32_t index = indices[distinct_count] = indices[i];
      const uint64_t word = words[index / 64];
      words[index / 64] = word | uint64_t{1} << (index % 64);
      distinct_count += static_cast<int64_t>(~word >> (index % 64) & 1);
    }
    return distinct_count;
  }

  // Writes the indices of the set bits in the words [first, end), in order, and returns their end.
  uint32_t* WriteSetBits(int64_t first, int64_t end, uint32_t* to) const {
    for (const uint64_t* words = words_; first < end; ++first) {
      if (words[first] != 0) {
        to = WriteBitIndices(static_cast<uint32_t>(first * 64), words[first], to);
      }
    }
    return to;
  }

  // Prepares the words [first, end) for rank queries, and returns their number of set bits.
  int64_t ComputePrefixCounts(int64_t first, int64_t end) const {
    const uint64_t* words = words_ + first;
    uint32_t* prefix_counts = prefix_counts_ + first;
    int64_t total = 0;
    ForEachUnrolled<8>(end - first, [&]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
      const int counts[] = {std::popcount(words[i + kIndex])...};
      ((prefix_counts[i + kIndex] = static_cast<uint32_t>(total += counts[kIndex])), ...);
    });
    return total;
  }

  // Calls `visit(i, rank)` for each i < count, where `rank` counts the set bits below `locate(i)`.
  template <typename Locate, typename Visit>
  [[gnu::always_inline]] void ForEachRank(int64_t count, const Locate& locate,
                                          const Visit& visit) const {
    const uint64_t* const words = words_;
    const uint32_t* const prefix_counts = prefix_counts_;
    ForEachUnrolled<4>(count, [&]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
      const BitLocation bits[] = {locate(i + kIndex)...};
      const uint64_t loaded[] = {words[bits[kIndex].word]...};
      const size_t totals[] = {prefix_counts[bits[kIndex].word]...};
      // Subtracting the bits at or above the position takes a shift, and no mask.
      const uint64_t upper_bits[] = {loaded[kIndex] >> (bits[kIndex].position % 64)...};
      const size_t ranks[] = {totals[kIndex] - std::popcount(upper_bits[kIndex])...};
      (visit(i + kIndex, ranks[kIndex]), ...);
    });
  }

 private:
  uint64_t* words_;
  uint32_t* prefix_counts_;  // The inclusive prefix sums of the words' popcounts.
};

class ColumnRanker {
 public:
  ColumnRanker(int64_t cols, WorkspaceAllocator& allocator)
      : full_bitmap_(cols / 64 + 1 + kPaddingWords, allocator),
        scratch_bitmap_(cols / 64 / kMaxWordsPerProduct + 1, allocator),
        word_indices_(allocator.AllocateArray<uint32_t>(cols / 64 / kMaxWordsPerProduct + 1)) {}

  // A bitmap with a bit for every column of C. The sort functions overwrite it.
  const RankBitmap& full_bitmap() const { return full_bitmap_; }

  // A cost feature: the words cleared and counted to rank `column_count` columns in typical rows.
  static double EstimateWordCount(const Statistics& statistics, double column_count) {
    return std::min(statistics.span / 64 * statistics.products / statistics.row_products,
                    (kMaxWordsPerProduct + 1) * column_count);
  }

  // Writes the distinct columns of `list` in increasing order, and returns their number.
  int64_t SortColumns(const ColumnList& list, uint32_t* __restrict to) const {
    const Ranking ranking = BuildRanking(list);
    ForEachRank(ranking, list,
                [=, columns = list.columns](int64_t i, size_t rank) { to[rank] = columns[i]; });
    return ranking.distinct_count;
  }

  // As SortColumns, and also writes the index in `to` of each listed column.
  int64_t RankColumns(const ColumnList& list, uint32_t* __restrict to,
                      uint32_t* __restrict ranks) const {
    const Ranking ranking = BuildRanking(list);
    ForEachRank(ranking, list, [=, columns = list.columns](int64_t i, size_t rank) {
      to[rank] = columns[i];
      ranks[i] = static_cast<uint32_t>(rank);
    });
    return ranking.distinct_count;
  }

  // As SortColumns, and also writes the sum of the `values` of each distinct column.
  template <typename S>
  [[gnu::noinline]] int64_t SortAndReduce(const ColumnList& list,
                                          const typename S::Sum* __restrict values,
                                          uint32_t* __restrict to_columns,
                                          typename S::Sum* __restrict to_values) const {
    const Ranking ranking = BuildRanking(list);
    FillArray(to_values, ranking.distinct_count, S::kIdentity);
    ForEachRank(ranking, list, [=, columns = list.columns](int64_t i, size_t rank) {
      to_columns[rank] = columns[i];
      to_values[rank] = S::Add(to_values[rank], values[i]);
    });
    return ranking.distinct_count;
  }

 private:
  // Another trie level costs, for each product, about as much as clearing and counting this many
  // words.
  static constexpr int64_t kMaxWordsPerProduct = 6;

  // Word ranges are padded to a multiple of 4, which avoids mispredicted remainder branches.
  static constexpr int64_t kPaddingWords = 3;

  struct Ranking {
    RankBitmap bitmap;  // The last level.
    int64_t distinct_count;
    bool is_multilevel;  // The word of column i is word_indices_[i], not column / 64.
  };

  [[gnu::noinline]] Ranking BuildRanking(const ColumnList& list) const {
    assert(list.count > 0 && list.min_column <= list.max_column);
    const uint32_t* columns = list.columns;
    const int64_t count = list.count;
    int shift = 0;  // The number of low bits of a column that the current level ignores.
    const auto get_top_word = [&](int64_t column) { return column >> (shift + 6); };
    while (get_top_word(list.max_column) - get_top_word(list.min_column) >
           kMaxWordsPerProduct * count) {
      shift += 6;
    }
    const int64_t first = get_top_word(list.min_column);
    const int64_t end = first + ((get_top_word(list.max_column) - first) | kPaddingWords) + 1;
    RankBitmap level = full_bitmap_;
    level.ClearWords(first, end);
    if (shift == 0) {
      level.SetBits(columns, count);
      return {level, level.ComputePrefixCounts(first, end), false};
    }

    uint32_t* word_indices = word_indices_;
    const auto make_locator = [=](int level_shift) {
      return [=](int64_t i) {
        return BitLocation{word_indices[i], size_t{columns[i]} >> level_shift};
      };
    };
    const auto locate_in_top_level = [=](int64_t i) {
      return LocateBit(size_t{columns[i]} >> shift);
    };
    RankBitmap next_level = scratch_bitmap_;
    level.SetBits(count, locate_in_top_level);
    int64_t distinct_count = level.ComputePrefixCounts(first, end);
    const auto descend_level = [&](const auto& locate) {
      next_level.ClearWords(0, distinct_count);
      level.ForEachRank(count, locate, [=](int64_t i, size_t rank) { word_indices[i] = rank; });
      next_level.SetBits(count, make_locator(shift -= 6));
      std::swap(level, next_level);
      distinct_count = level.ComputePrefixCounts(0, distinct_count);
    };
    descend_level(locate_in_top_level);
    while (shift > 0) descend_level(make_locator(shift));
    return {level, distinct_count, true};
  }

  template <typename Visit>
  [[gnu::always_inline]] void ForEachRank(const Ranking& ranking, const ColumnList& list,
                                          const Visit& visit) const {
    const uint32_t* columns = list.columns;
    const uint32_t* word_indices = word_indices_;
    if (ranking.is_multilevel) {
      ranking.bitmap.ForEachRank(
          list.count, [=](int64_t i) { return BitLocation{word_indices[i], columns[i]}; }, visit);
    } else {
      ranking.bitmap.ForEachRank(
          list.count, [=](int64_t i) { return LocateBit(columns[i]); }, visit);
    }
  }

  RankBitmap full_bitmap_;
  RankBitmap scratch_bitmap_;  // Trie levels alternate between the two bitmaps.
  uint32_t* word_indices_;     // For each listed column, its word in the current level.
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
