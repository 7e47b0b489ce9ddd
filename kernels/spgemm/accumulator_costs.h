// The cost features of the kernels in dense_accumulator.cc.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/spgemm/bitmap_rank.h"
#include "kernels/spgemm/cost_features.h"
#include "kernels/spgemm/top_k_filter.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

inline constexpr std::array kAccumulatorCostTerms = {"scattered_products",
                                                     "run_products",
                                                     "entries",
                                                     "rows",
                                                     "outputs",
                                                     "bitmap_words",
                                                     "accumulator_l1_misses",
                                                     "accumulator_l2_misses",
                                                     "sorted_rows",
                                                     "bitmap_outputs",
                                                     "ranked_outputs",
                                                     "b_row_misses",
                                                     "b_entry_misses",
                                                     "evicted_products",
                                                     "register_sorted_outputs"};

// For an accumulator of `width` columns that is drained `tiles_per_row` times for each row.
inline CostFeatures EstimateAccumulatorFeatures(const Statistics& statistics,
                                                const SpGEMMArguments& args, int64_t width,
                                                double tiles_per_row) {
  const CacheMisses misses =
      EstimateColumnArrayMisses(statistics, args, static_cast<double>(width), GetSumBytes(args));
  const OperandMisses b_misses = EstimateOperandMisses(statistics, args);
  // The cost of top-k filtering an entry, relative to sorting it.
  constexpr double kRelativeFilterCost = 0.5;
  // A threshold may drop nothing, so it does not change the kernel of a top-k.
  const bool is_filtered =
      args.top_k == 0
          ? args.threshold > 0
          : EstimateRowOutputs(statistics) >
                2 * static_cast<double>(GetMinFilteredLength(args.top_k)) * tiles_per_row;
  const double outputs = statistics.outputs * (is_filtered ? kRelativeFilterCost : 1);
  const double rows = EstimateWeightedRows(statistics) * tiles_per_row;
  const double row_outputs = EstimateRowOutputs(statistics);
  const double sorted_fraction = args.sort_rows ? 1 : 0;
  // A row that is sorted in registers needs no bitmap.
  const int64_t max_register_count =
      GetMaxRegisterSortCount(std::min(static_cast<int64_t>(statistics.span), width));
  const double bitmap_fraction =
      sorted_fraction *
      EstimateFractionAbove(row_outputs / tiles_per_row, static_cast<double>(max_register_count));
  // Bitmaps with fewer than 4 columns in a word are ranked, and denser ones are enumerated.
  const double ranked_fraction =
      bitmap_fraction * EstimateFractionAbove(statistics.span, 16 * row_outputs);
  const double fraction = args.diagonals.is_bounded() ? kTriangleCostFraction : 1;
  return {(statistics.products - statistics.run_products) * fraction,
          statistics.run_products * fraction,
          statistics.entries * (tiles_per_row + (args.diagonals.is_bounded() ? 1 : 0)),
          rows,
          outputs * fraction,
          bitmap_fraction * ColumnRanker::EstimateWordCount(statistics, outputs) * fraction,
          misses.l1 * fraction,
          misses.l2 * fraction,
          sorted_fraction * rows,
          bitmap_fraction * outputs * fraction,
          ranked_fraction * outputs * fraction,
          b_misses.rows,
          b_misses.entries * fraction,
          b_misses.evicted_products * fraction,
          (sorted_fraction - bitmap_fraction) * outputs * fraction};
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
