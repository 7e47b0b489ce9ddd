// A set of columns of B, stored as a bitmap with a list of its nonzero words. It computes the union
// of packed rows, 32 columns at a time, and is cleared in time proportional to its nonzero words.
//
// Workspace: 2 bits for each column.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "kernels/common/workspace.h"
#include "kernels/simd/simd.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

class ColumnSet {
 public:
  ColumnSet(const SpGEMMArguments& args, WorkspaceAllocator& allocator)
      : word_count_((args.b.cols + 63) / 64 * 2),
        words_(allocator.AllocateArray<uint32_t>(word_count_)),
        nonzero_indices_(allocator.AllocateArray<uint32_t>(word_count_ + 1)),
        summary_(allocator.AllocateArray<uint64_t>(GetSummaryWordCount())) {}

  void Initialize() {
    FillArray(words_, word_count_, 0U);
    FillArray(summary_, GetSummaryWordCount(), uint64_t{0});
  }

  // Inserts the columns of a packed row.
  [[gnu::always_inline]] void InsertWords(const BitmapWord* row_words, int64_t count) {
    uint32_t* const words = words_;
    uint32_t* list_end = nonzero_indices_ + nonzero_count_;
    ForEachUnrolled<4>(count, [&]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
      const size_t indices[] = {row_words[i + kIndex].index...};
      const uint32_t inserted[] = {row_words[i + kIndex].bits...};
      const uint32_t old_words[] = {words[indices[kIndex]]...};
      ((words[indices[kIndex]] = old_words[kIndex] | inserted[kIndex]), ...);
      ((*list_end = static_cast<uint32_t>(indices[kIndex]),
        list_end += old_words[kIndex] == 0 ? 1 : 0),
       ...);
    });
    nonzero_count_ = list_end - nonzero_indices_;
  }

  // Returns the number of columns, and empties the set.
  int64_t CountAndClear() {
    int64_t count = 0;
    for (int64_t i = 0; i < nonzero_count_; ++i) {
      count += std::popcount(std::exchange(words_[nonzero_indices_[i]], 0));
    }
    nonzero_count_ = 0;
    return count;
  }

  // Calls `visit(first_column, bits)` for each nonzero 64-bit word, in increasing order, and
  // empties the set.
  template <typename Visit>
  void DrainWords(const Visit& visit) {
    if (nonzero_count_ == 0) return;
    uint32_t min_index = ~0U;
    uint32_t max_index = 0;
    uint64_t* const summary = summary_;
    for (const uint32_t *index = nonzero_indices_, *end = index + nonzero_count_; index != end;
         ++index) {
      min_index = std::min(min_index, *index);
      max_index = std::max(max_index, *index);
      summary[*index / kWordsPerSummaryWord] |= uint64_t{1} << (*index / 2 % 64);
    }
    nonzero_count_ = 0;
    for (uint32_t i = min_index / kWordsPerSummaryWord; i <= max_index / kWordsPerSummaryWord;
         ++i) {
      for (uint64_t pairs = std::exchange(summary_[i], 0); pairs != 0; pairs &= pairs - 1) {
        const size_t pair = size_t{i} * 64 + std::countr_zero(pairs);
        auto* pair_address = __builtin_assume_aligned(words_ + 2 * pair, sizeof(uint64_t));
        uint64_t bits = 0;
        std::memcpy(&bits, pair_address, sizeof(bits));
        std::memset(pair_address, 0, sizeof(bits));
        visit(static_cast<uint32_t>(pair * 64), bits);
      }
    }
  }

 private:
  static_assert(std::endian::native == std::endian::little,
                "DrainWords reads two 32-bit words as one 64-bit word");

  static constexpr uint32_t kWordsPerSummaryWord = 128;

  int64_t GetSummaryWordCount() const { return word_count_ / kWordsPerSummaryWord + 1; }

  int64_t word_count_;
  uint32_t* words_;
  uint32_t* nonzero_indices_;  // Unordered.
  uint64_t* summary_;  // A bit for each pair of words_, which orders them. Zero outside DrainWords.
  int64_t nonzero_count_ = 0;
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
