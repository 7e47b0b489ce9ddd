// The rules by which the `expand` kernel selects a sorting method, and its cost features.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "kernels/spgemm/column_hash.h"
#include "kernels/spgemm/cost_features.h"
#include "kernels/spgemm/product_buffer.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// Whether a hash table replaces the sort. An in-order core stalls on its dependent loads, and finds
// equal columns faster by sorting at every row length.
inline bool UsesHashTable(const SpGEMMArguments& args) { return !args.sort_rows && !kInOrder; }

// Below this mean row length, the sorting network is also faster than the hash table.
inline constexpr int64_t kMinHashedRowLength = kMaxNetworkRowLength;

// From this mean row length on, sorting each row on its own, directly into the output, is faster
// than sorting batches of rows with the network.
inline constexpr int64_t kMinRowByRowLength = kHasEnumerationSort ? 8 : kMaxNetworkRowLength;

// Up to this mean row length, enumeration sort is also faster if it needs 32-bit keys.
inline constexpr int64_t kMaxWideRowLength = 40;

// Whether rows of a mean `length` are sorted on their own. `has_short_span` returns whether their
// columns fit 16-bit keys.
bool IsSortedRowByRow(int64_t length, const auto& has_short_span) {
  return length >= kMinRowByRowLength &&
         (length <= kMaxWideRowLength || length >= kMaxNetworkRowLength || has_short_span());
}

inline constexpr std::array kExpandCostTerms = {"network_passes",
                                                "ranked_products",
                                                "bitmap_words",
                                                "entries",
                                                "rows",
                                                "outputs",
                                                "column_words",
                                                "output_l2_misses",
                                                "network_products",
                                                "hashed_products",
                                                "b_row_misses",
                                                "b_entry_misses",
                                                "evicted_products",
                                                "enumerated_products",
                                                "enumeration_steps"};

inline CostFeatures EstimateExpandFeatures(const Statistics& unclipped_statistics,
                                           const SpGEMMArguments& args) {
  Statistics statistics = unclipped_statistics;
  if (args.diagonals.is_bounded() && statistics.shifted_products == 0) {
    statistics.entries *= 3;
    statistics.products *= kTriangleCostFraction;
    statistics.row_products /= 2;
    statistics.outputs *= kTriangleCostFraction;
  }
  // The time of a product in a shifted row, relative to one that is sorted by bitmap ranking.
  constexpr double kShiftedProductCost = 0.25;
  const double row_products = statistics.row_products;
  // The products of rows that are not shifted are hashed, ranked in a bitmap, or else sorted by
  // enumeration or the network.
  const double unshifted_fraction = 1 - statistics.shifted_products / statistics.products;
  const bool is_hashed = UsesHashTable(args) && row_products >= kMinHashedRowLength &&
                         row_products <= ColumnHash::kMaxRowLength;
  const double sorted_fraction = is_hashed ? 0 : unshifted_fraction;
  const double ranked_fraction =
      sorted_fraction * EstimateFractionAbove(row_products, kMaxNetworkRowLength);
  const bool is_enumerated =
      kHasEnumerationSort && IsSortedRowByRow(static_cast<int64_t>(row_products),
                                              [&] { return statistics.span <= UINT16_MAX; });
  const double short_products = statistics.products * (sorted_fraction - ranked_fraction);
  const double network_products = is_enumerated ? 0 : short_products;
  const double network_passes =
      std::log2(1.25 + std::min<double>(row_products, kMaxNetworkRowLength) / kRegisterKeys);
  const OperandMisses b_misses = EstimateOperandMisses(statistics, args);
  return {
      network_products * network_passes,
      statistics.products * ranked_fraction + kShiftedProductCost * statistics.shifted_products,
      ranked_fraction * ColumnRanker::EstimateWordCount(statistics, statistics.products),
      unshifted_fraction * statistics.entries,
      EstimateWeightedRows(statistics),
      statistics.outputs,
      unshifted_fraction * statistics.strip_words,
      EstimateRandomMisses(statistics.products, EstimateRankedRowBytes(statistics, args), args).l2,
      network_products,
      statistics.products * (unshifted_fraction - sorted_fraction),
      b_misses.rows,
      b_misses.entries,
      b_misses.evicted_products,
      short_products - network_products,
      (short_products - network_products) * std::min<double>(row_products, kMaxNetworkRowLength)};
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
