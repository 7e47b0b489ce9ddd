// The `ranked` policy: Gustavson's algorithm with the output row as the accumulator, for medium and
// long rows whose columns are scattered. It makes two passes over the row records of B for each
// row:
//   1. Set the bit of each product's column in a bitmap, and then count the set bits of each word.
//   2. Add each product to the output entry whose index is the rank of its column in the bitmap.
// The row needs no sorting and no copy, and the accumulator is only as long as the row, so it stays
// in the L1 cache when an array as wide as C does not.
//
// Workspace: 1.5 bits for each column.
// Preconditions: args.b_records is set.
#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/common/prefetch.h"
#include "kernels/simd/simd.h"
#include "kernels/spgemm/algorithm.h"
#include "kernels/spgemm/cost_features.h"
#include "kernels/spgemm/record_view.h"
#include "kernels/spgemm/scaled_rows.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

namespace {

// Prefetch distances in entries of A. Each covers about one DRAM latency of its pass.
constexpr int64_t kColumnPrefetchDistance = 6;
constexpr int64_t kValuePrefetchDistance = 2;

// The lines of a record that are prefetched before it is visited. The X60 has four misses in
// flight, so a longer burst would stall it; further values are prefetched as the loop advances.
constexpr size_t kPrefetchedColumnLines = 3;
constexpr size_t kPrefetchedValueLines = 4;

// Keeps `pointer` a loop variable of its own. Strength reduction would otherwise give each array
// element of an unrolled loop its own induction variable, which spills registers.
template <typename T>
[[gnu::always_inline]] inline void HideFromOptimizer(T*& pointer) {
  asm("" : "+r"(pointer));
}

// Prefetches the header and the first columns of `record`.
template <typename Column>
[[gnu::always_inline]] inline void PrefetchColumns(const RecordView<Column>& record) {
  PrefetchLines<kPrefetchedColumnLines>(record.header(), record.columns_end());
}

// The columns of one row of C, as a bitmap with rank queries. Only the segments that the row
// occupies are counted and cleared. All bits are zero between rows.
class SegmentedBitmap {
 public:
  SegmentedBitmap(int64_t cols, WorkspaceAllocator& allocator)
      : word_shift_(GetSegmentShift(cols) - 6),
        word_count_(((cols >> GetSegmentShift(cols)) + 1) << word_shift_),
        words_(allocator.AllocateArray<uint64_t>(word_count_)),
        prefix_counts_(allocator.AllocateArray<uint32_t>(word_count_)) {}

  void Initialize() const { FillArray(words_, word_count_, uint64_t{0}); }

  // Sets the columns of the products of the entries [first, end) of A. Returns their segment mask.
  template <typename Column>
  [[gnu::noinline]] uint64_t SetColumns(const SpGEMMArguments& args, int64_t first,
                                        int64_t end) const {
    uint64_t* const words = words_;
    uint64_t segment_mask = 0;
    const auto set_batch = [=]<size_t... kIndex>(const Column* batch, Indices<kIndex...>) {
      const size_t columns[] = {batch[kIndex]...};
      ((words[columns[kIndex] / 64] |= uint64_t{1} << (columns[kIndex] % 64)), ...);
    };
    const auto set_record = [&](const RecordView<Column>& record) __attribute__((always_inline)) {
      segment_mask |= record.segment_mask();
#pragma GCC unroll 1
      for (const Column* batch = record.columns(); batch != record.columns_end();
           batch += kBatchSize) {
        set_batch(batch, BatchIndices());
      }
    };
    ForEachRecord<Column, kColumnPrefetchDistance>(
        args, first, end, [](const RecordView<Column>& record) { PrefetchColumns(record); },
        set_record);
    return segment_mask;
  }

  // Prepares the segments for GetRank, and returns their number of set bits.
  [[gnu::noinline]] int64_t ComputePrefixCounts(uint64_t segment_mask) const {
    int64_t total = 0;
    ForEachWordRange(segment_mask, [&](int64_t first, int64_t count) {
      const uint64_t* from = words_ + first;
      uint32_t* to = prefix_counts_ + first;
      const uint64_t* const end = from + count;
#pragma GCC unroll 1
      do {
        [&]<size_t... kIndex>(Indices<kIndex...>) {
          const int counts[] = {std::popcount(from[kIndex])...};
          ((*to++ = static_cast<uint32_t>(total += counts[kIndex])), ...);
        }(std::make_index_sequence<kMinSegmentWords>());
      } while ((from += kMinSegmentWords) != end);
    });
    return total;
  }

  // Returns the number of set bits below `column`, whose own bit must be set.
  [[gnu::always_inline]] size_t GetRank(size_t column) const {
    const uint64_t upper_bits = words_[column / 64] >> (column % 64);
    return size_t{prefix_counts_[column / 64]} - std::popcount(upper_bits);
  }

  [[gnu::noinline]] void ClearSegments(uint64_t segment_mask) const {
    ForEachWordRange(segment_mask, [words = words_](int64_t first, int64_t count) {
      FillArray(words + first, count, uint64_t{0});
    });
  }

 private:
  static constexpr size_t kMinSegmentWords = (size_t{1} << kMinSegmentShift) / 64;

  // Calls `visit(first_word, word_count)` for increasing ranges that cover the segments.
  template <typename Visit>
  [[gnu::always_inline]] void ForEachWordRange(uint64_t segment_mask, const Visit& visit) const {
    const int shift = word_shift_;
    // A gap of one small segment costs less than the mispredicted branch that ends a range.
    if (shift + 6 == kMinSegmentShift) segment_mask |= segment_mask << 1 & segment_mask >> 1;
    while (segment_mask != 0) {
      const int first = std::countr_zero(segment_mask);
      visit(int64_t{first} << shift, int64_t{std::countr_one(segment_mask >> first)} << shift);
      segment_mask &= segment_mask + (uint64_t{1} << first);  // Clears the lowest run of ones.
    }
  }

  int word_shift_;  // log₂ of the words in a segment.
  int64_t word_count_;
  uint64_t* words_;
  uint32_t* prefix_counts_;  // The inclusive prefix sums of the words' popcounts.
};

template <typename S>
class Ranked {
 public:
  using Operand = typename S::Operand;
  using Sum = typename S::Sum;

  Ranked(const SpGEMMArguments& args, WorkspaceAllocator& allocator)
      : args_(args), bitmap_(args.b.cols, allocator) {}

  void Initialize() const { bitmap_.Initialize(); }

  void Multiply(RowRange rows, Output& output) const {
    assert(args_.b_records.data != nullptr);
    DispatchColumnType(args_.b.cols, [&]<typename Column>(Column) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        const int64_t first = args_.a.offsets[row];
        const int64_t end = args_.a.offsets[row + 1];
        if (first != end) {
          PrefetchLaterRows<S>(args_.a, args_.a.offsets + row);
          MultiplyRow<Column>(first, end, output);
        }
        output.row_ends[row - rows.begin] = output.size;
      }
    });
  }

 private:
  // Appends the row of C that the entries [first, end) of A produce.
  template <typename Column>
  void MultiplyRow(int64_t first, int64_t end, Output& output) const {
    const uint64_t segment_mask = bitmap_.SetColumns<Column>(args_, first, end);
    const int64_t count = bitmap_.ComputePrefixCounts(segment_mask);
    uint32_t* const columns = output.columns + output.size;
    Sum* const sums = GetValues<S>(output) + output.size;
    // Sequential stores bring the lines into the cache without reading them from memory.
    FillArray(columns, count, 0U);
    FillArray(sums, count, S::kIdentity);
    if (args_.b_records.has_values) {
      AccumulateProducts<Column, true>(first, end, columns, sums);
    } else {
      AccumulateProducts<Column, false>(first, end, columns, sums);
    }
    bitmap_.ClearSegments(segment_mask);
    output.size += count;
  }

  // Pass 2. Unless kHasValues, every value of B equals its first.
  template <typename Column, bool kHasValues>
  [[gnu::noinline, gnu::flatten]] void AccumulateProducts(int64_t first, int64_t end,
                                                          uint32_t* to_columns, Sum* sums) const {
    const SegmentedBitmap bitmap = bitmap_;
    const Operand* a_value = GetValues<S>(args_.a) + first;
    const Operand first_b_value = GetValues<S>(args_.b)[0];
    // All loads precede all stores, so a padding entry only repeats the stores of the last entry.
    const auto accumulate_batch = [=]<size_t... kIndex>(Sum factor, const Column* batch,
                                                        const Operand* values, Indices<kIndex...>) {
      const size_t columns[] = {batch[kIndex]...};
      const size_t ranks[] = {bitmap.GetRank(columns[kIndex])...};
      const Sum new_sums[] = {
          S::Add(sums[ranks[kIndex]],
                 S::Multiply(factor, kHasValues ? values[kIndex] : first_b_value))...};
      ((to_columns[ranks[kIndex]] = static_cast<uint32_t>(columns[kIndex])), ...);
      ((sums[ranks[kIndex]] = new_sums[kIndex]), ...);
    };
    const auto accumulate_record = [&](const RecordView<Column>& record) {
      const Sum factor = *a_value++;
      const Operand* values = record.template values<Operand>();
      const Operand* const values_end = values + (kHasValues ? record.size() : 0);
#pragma GCC unroll 1
      for (const Column* batch = record.columns(); batch != record.columns_end();
           batch += kBatchSize, values += kHasValues ? kBatchSize : 0) {
        HideFromOptimizer(batch);
        if constexpr (kHasValues) {
          HideFromOptimizer(values);
          PrefetchClamped(values, kPrefetchedValueLines * kCacheLineBytes, values_end);
        }
        accumulate_batch(factor, batch, values, BatchIndices());
      }
    };
    const auto prefetch_record = [](const RecordView<Column>& record) {
      if constexpr (!kHasValues) return PrefetchColumns(record);
      const Operand* const values = record.template values<Operand>();
      PrefetchLine(record.header());  // Pass 1 of a long row has evicted it.
      PrefetchLines<kPrefetchedValueLines>(values, values + record.size());
    };
    ForEachRecord<Column, kValuePrefetchDistance>(args_, first, end, prefetch_record,
                                                  accumulate_record);
  }

  const SpGEMMArguments& args_;
  SegmentedBitmap bitmap_;
};

constexpr std::array kCostTerms = {"products",         "entries",          "rows",
                                   "outputs",          "bitmap_words",     "output_l1_misses",
                                   "output_l2_misses", "bitmap_l2_misses", "b_row_misses",
                                   "b_entry_misses",   "evicted_products"};

CostFeatures EstimateCostFeatures(const Statistics& statistics, const SpGEMMArguments& args) {
  const double rows = EstimateWeightedRows(statistics);
  // A row's segments are limited by its span, and by its number of nonzero bitmap words.
  const auto segment_width = static_cast<double>(int64_t{1} << GetSegmentShift(args.b.cols));
  const double max_span_columns = rows * (statistics.span + segment_width);
  const double max_word_columns = (statistics.strip_words + rows) * segment_width;
  const double words = 1 / (1 / max_span_columns + 1 / max_word_columns) / 64;
  // Products access the row of C and the bitmap at random, and miss if those exceed the cache.
  const CacheMisses miss_fractions =
      EstimateRandomMisses(1, EstimateRankedRowBytes(statistics, args), args);
  const OperandMisses b_misses = EstimateOperandMisses(statistics, args);
  return {statistics.products,
          statistics.entries,
          rows,
          statistics.outputs,
          words,
          statistics.products * miss_fractions.l1,
          statistics.products * miss_fractions.l2,
          words * miss_fractions.l2,
          b_misses.rows,
          b_misses.entries,
          b_misses.evicted_products};
}

}  // namespace

extern constinit const SpGEMMKernel kRanked = {
    .policy = "ranked",
    .summary = "accumulates in the output row, at each column's rank in a bitmap",
    .requirements = kRowRecords,
    .workspace = &kWorkspaceOf<Ranked>,
    .estimate_cost_features = EstimateCostFeatures,
    .cost_terms = kCostTerms,
    .multiply = RunAlgorithm<Ranked>,
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
