// Estimates that the cost features of several SpGEMM kernels share.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "kernels/spgemm/kernel.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// A triangle has half of the products, but shorter rows of B cost more for each. It also adds a
// search for each entry of A.
inline constexpr double kTriangleCostFraction = 0.7;

// A lower bound: the rows that exceed the number of entries of A must be empty.
inline double EstimateEmptyRows(const Statistics& statistics) {
  return std::max(0.0, statistics.rows - statistics.entries);
}

// The row count for a kernel in which an empty row costs a tenth of the overhead of another row.
inline double EstimateWeightedRows(const Statistics& statistics) {
  return statistics.rows - 0.9 * EstimateEmptyRows(statistics);
}

// The number of entries of C in the typical row.
inline double EstimateRowOutputs(const Statistics& statistics) {
  return statistics.outputs * statistics.row_products / statistics.products;
}

// A smooth step from 0 to 1, which is 0.5 where `value` equals `threshold`. Rows vary around the
// typical one, so a sharp step would overreact to the sample.
inline double EstimateFractionAbove(double value, double threshold) {
  return value * value / (value * value + threshold * threshold);
}

// A quantity for each cache level.
struct CacheMisses {
  double l1;
  double l2;
};

// The misses among `access_count` random accesses to a working set of `bytes`.
inline CacheMisses EstimateRandomMisses(double access_count, double bytes,
                                        const SpGEMMArguments& args) {
  const auto [l1_bytes, l2_bytes] = args.cache_sizes;
  return {access_count * EstimateFractionAbove(bytes, static_cast<double>(l1_bytes)),
          access_count * EstimateFractionAbove(bytes, static_cast<double>(l2_bytes))};
}

// The size of a sum. No cost feature needs more accuracy than this for other types.
inline double GetSumBytes(const SpGEMMArguments& args) {
  return args.type == ValueType::kF64 ? 8 : 4;
}

inline double GetEntryBytes(const SpGEMMArguments& args) {
  return sizeof(uint32_t) + GetSumBytes(args);
}

// The working set of a kernel that accumulates in the typical row of C, at ranks in a bitmap.
inline double EstimateRankedRowBytes(const Statistics& statistics, const SpGEMMArguments& args) {
  constexpr double kBitmapBytesPerColumn = 1.5 / 8;
  return EstimateRowOutputs(statistics) * GetEntryBytes(args) +
         statistics.span * kBitmapBytesPerColumn;
}

// The parts of B that are read from beyond the L2 cache.
struct OperandMisses {
  double rows;
  double entries;
  // Products of rows that read so much of B that the next row finds none of it in the cache.
  double evicted_products;
};

inline OperandMisses EstimateOperandMisses(const Statistics& statistics,
                                           const SpGEMMArguments& args) {
  const double entry_bytes = GetEntryBytes(args);
  const double miss_fraction =
      EstimateRandomMisses(1, static_cast<double>(args.b.nnz) * entry_bytes, args).l2;
  return {
      statistics.panel_groups * miss_fraction, statistics.panel_products * miss_fraction,
      EstimateRandomMisses(statistics.products, statistics.row_products * entry_bytes, args).l2};
}

// Cache misses in a workspace array of `width` elements of `element_bytes` that is indexed by
// column, in units of 32 columns.
inline CacheMisses EstimateColumnArrayMisses(const Statistics& statistics,
                                             const SpGEMMArguments& args, double width,
                                             double element_bytes) {
  // A strip loads each of its words once, and misses if its span exceeds the cache.
  const double span_bytes = std::min(statistics.span, width) * element_bytes;
  const CacheMisses strip = EstimateRandomMisses(statistics.strip_words, span_bytes, args);
  // The more often a strip uses each word, the more of its words the previous strips have left in
  // the L2 cache, as in a mesh.
  const double new_word_fraction = std::min(1.0, statistics.strip_words / statistics.panel_words);
  // If a single row exceeds the cache, a word can miss again for each row of B that has it. A word
  // occupies at least one line.
  const double row_words =
      statistics.panel_words / statistics.panel_products * EstimateRowOutputs(statistics);
  const CacheMisses row = EstimateRandomMisses(
      statistics.panel_words, std::min(kCacheLineBytes * row_words, span_bytes), args);
  // These rows' fraction of the one-time initialization of the array.
  const double initialization_misses =
      width / 32 * statistics.products / static_cast<double>(args.products + 1);
  return {strip.l1 + row.l1 + initialization_misses, strip.l2 * new_word_fraction + row.l2};
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
