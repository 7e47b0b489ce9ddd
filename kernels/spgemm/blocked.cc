// The `blocked` policy: Gustavson's algorithm with register blocking, for matrices whose adjacent
// rows share columns. It processes GetPanelRowCount() rows of A at a time, one in each SIMD lane:
//   1. Scatter the rows into panels, one for each column of A, with zeros for absent entries.
//   2. Compute the union of the patterns of the rows of B that they index. The rank of a column in
//      that union is its slot.
//   3. Multiply the panels by each group of rows of B as a register tile, so that one load and one
//      store of a panel of C serve up to 8 × 6 products.
//   4. Compress each lane of the panels of C into a sparse row.
//
// Workspace: an index for each row and column of B, and a panel for each row and column of B that
// one strip can access.
// Preconditions: the semiring is plus-times, B is finite, and args.b_packed is set.
#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/spgemm/algorithm.h"
#include "kernels/spgemm/column_set.h"
#include "kernels/spgemm/cost_features.h"
#include "kernels/spgemm/register_tile.h"
#include "kernels/spgemm/scaled_rows.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

namespace {

template <typename S>
class Blocked {
 public:
  using Sum = typename S::Sum;

  Blocked(const SpGEMMArguments& args, WorkspaceAllocator& allocator)
      : args_(args),
        max_groups_(std::min(args.b.rows, args.max_strip_entries)),
        max_panels_(std::min(args.b.rows, max_groups_ * kGroupRows) + 1),
        max_slots_(std::min(args.b.cols, args.max_strip_products) + kOutputPadding),
        panel_of_b_row_(allocator.AllocateArray<uint32_t>(args.b.rows)),
        groups_(allocator.AllocateArray<Group>(max_groups_ + 2)),
        a_panels_(allocator.AllocateArray<Sum>(max_panels_ * kPanelStride)),
        a_row_masks_(allocator.AllocateArray<uint8_t>(max_panels_)),
        pattern_(args, allocator),
        slot_of_column_(allocator.AllocateArray<uint32_t>(args.b.cols)),
        slot_columns_(allocator.AllocateArray<uint32_t>(max_slots_)),
        sums_(allocator.AllocateArray<Sum>(max_slots_ * kPanelStride)),
        output_row_masks_(allocator.AllocateArray<uint8_t>(max_slots_ + kMargin, kMargin)),
        dense_tile_(max_slots_, allocator) {}

  void Initialize() {
    FillArray(panel_of_b_row_, args_.b.rows, 0U);
    FillArray(a_panels_, max_panels_ * kPanelStride, Sum{0});
    FillArray(a_row_masks_, max_panels_, uint8_t{0});
    pattern_.Initialize();
    dense_tile_.Initialize();
  }

  void Multiply(RowRange rows, Output& output) {
    for (int64_t first = rows.begin, end = 0; first < rows.end; first = end) {
      end = std::min(GetPanelEnd(first), rows.end);
      const int64_t slot_count = ComputePanels<true>({first, end});
      for (int64_t row = first; row < end; ++row) {
        output.size += CompressPanelRow(sums_, slot_columns_, output_row_masks_, slot_count,
                                        static_cast<int>(row - first), output.columns + output.size,
                                        GetValues<S>(output) + output.size);
        output.row_ends[row - rows.begin] = output.size;
      }
    }
  }

  // The numeric phase: the pattern `c` replaces the row masks.
  void Multiply(RowRange rows, const Csr& c, void* values) {
    for (int64_t first = rows.begin, end = 0; first < rows.end; first = end) {
      end = std::min(GetPanelEnd(first), rows.end);
      ComputePanels<false>({first, end});
      for (int64_t row = first; row < end; ++row) {
        const int64_t begin = c.offsets[row];
        GatherPanelRow(sums_ + (row - first), slot_of_column_, c.columns + begin,
                       c.offsets[row + 1] - begin, static_cast<Sum*>(values) + begin);
      }
    }
  }

 private:
  static constexpr int64_t kMargin = DenseTileBuilder<S>::kMargin;

  // Rows of B. a_panels_ holds a panel for each row of each group, in the order of groups_.
  struct Group {
    uint32_t first_row;
    uint32_t size;
  };

  // Panels are aligned to their height, a power of two, even if the first of `rows` is not. A panel
  // across two strips could exceed the workspace, which is sized for one.
  static int64_t GetPanelEnd(int64_t row) { return (row | (GetPanelRowCount() - 1)) + 1; }

  // Steps 1 to 3: computes `rows` of C into sums_, and returns the number of slots.
  template <bool kTrackPattern>
  int64_t ComputePanels(RowRange rows) {
    const int64_t group_count = ScatterRowsOfA(rows);
    const int64_t slot_count = AssignSlots(group_count);
    FillArray(sums_, slot_count * kPanelStride, Sum{0});
    if (kTrackPattern) FillArray(output_row_masks_, slot_count + kOutputPadding, uint8_t{0});
    const int64_t panel_count = AccumulateGroups<kTrackPattern>(group_count);
    FillArray(a_panels_, panel_count * kPanelStride, Sum{0});
    FillArray(a_row_masks_, panel_count, uint8_t{0});
    return slot_count;
  }

  // Step 1. Also lists in groups_ the groups that `rows` index, and returns their number.
  [[gnu::noinline]] int64_t ScatterRowsOfA(RowRange rows) const {
    const Csr a = args_.a;
    const PackedRow* const packed = args_.b_packed;

    uint32_t* const panel_of_b_row = panel_of_b_row_;
    uint8_t* const a_row_masks = a_row_masks_;
    Group* group = groups_;
    size_t next_panel = 1;  // 0 means "no panel".
    // Allocates panels for the group of row k of B, and returns the panel of row k.
    const auto add_group = [&](size_t k) {
      const size_t first_row = k - packed[k].group_position;
      const size_t size = packed[first_row].group_size;
      PrefetchLine(packed[k].words);
      *group++ = {static_cast<uint32_t>(first_row), static_cast<uint32_t>(size)};
      // A fixed trip count that repeats the last row is cheaper than a branch on `size`.
#pragma GCC unroll 6
      for (size_t i = 0; i < kGroupRows; ++i) {
        const size_t row = std::min(i, size - 1);
        panel_of_b_row[first_row + row] = static_cast<uint32_t>(next_panel + row);
      }
      return std::exchange(next_panel, next_panel + size) + (k - first_row);
    };
    for (int64_t lane = 0; lane < rows.end - rows.begin; ++lane) {
      const int64_t first = a.offsets[rows.begin + lane];
      const auto* value = GetValues<S>(a) + first;
      Sum* const lane_values = a_panels_ + lane;
      const uint32_t* const end = a.columns + a.offsets[rows.begin + lane + 1];
      for (const uint32_t* k = a.columns + first; k != end; ++k, ++value) {
        size_t panel = panel_of_b_row[*k];
        const Sum factor = *value;
        if (panel == 0) [[unlikely]] {
          panel = add_group(*k);
        }
        a_row_masks[panel] |= 1U << lane;
        lane_values[panel * kPanelStride] = factor;
      }
    }
    group[0] = group[1] = {};  // Sentinels for the prefetches in steps 2 and 3.
    return group - groups_;
  }

  // Step 2. Fills slot_columns_ and slot_of_column_, and returns the number of slots.
  [[gnu::noinline]] int64_t AssignSlots(int64_t group_count) {
    ColumnSet pattern = pattern_;
    const PackedRow* const packed = args_.b_packed;
    for (const Group *group = groups_, *end = group + group_count; group != end; ++group) {
      const PackedRow& row = packed[group->first_row];
      PrefetchLine(packed[group[1].first_row].words);
      PrefetchLine(packed + group[2].first_row);
      pattern.InsertWords(row.words, row.word_count);
    }
    uint32_t* end = slot_columns_;
    pattern.DrainWords(
        [&](uint32_t first, uint64_t bits) { end = WriteBitIndices(first, bits, end); });
    const uint32_t* const columns = slot_columns_;
    uint32_t* const slot_of_column = slot_of_column_;
    ForEachUnrolled<8>(end - columns, [=]<size_t... kIndex>(int64_t slot, Indices<kIndex...>) {
      uint32_t* const addresses[] = {slot_of_column + columns[slot + kIndex]...};
      ((*addresses[kIndex] = static_cast<uint32_t>(slot + kIndex)), ...);
    });
    return end - columns;
  }

  // Step 3. Also resets panel_of_b_row_. Returns one past the last used index of a_panels_.
  template <bool kTrackPattern>
  [[gnu::noinline]] int64_t AccumulateGroups(int64_t group_count) {
    const Csr b = args_.b;
    Tile<S> tile{
        .slot_of_column = slot_of_column_, .sums = sums_, .output_row_masks = output_row_masks_};
    int64_t panel = 1;
    for (const Group *group = groups_, *end = group + group_count; group != end; ++group) {
      const int64_t* const offsets = b.offsets + group->first_row;
      const int64_t* const next_offsets = b.offsets + group[1].first_row;
      if (next_offsets[0] < next_offsets[1]) {
        PrefetchEntries(b.columns + next_offsets[0], GetValues<S>(b) + next_offsets[0],
                        next_offsets[1] - next_offsets[0]);
      }
      PrefetchLine(b.offsets + group[2].first_row);
      tile.columns = b.columns + offsets[0];
      tile.length = offsets[1] - offsets[0];
      // A group that does not fit in registers is split into two tiles.
      const int64_t size = group->size;
      const int64_t rows_per_tile = size <= kMaxTileRows ? size : (size + 1) / 2;
      for (int64_t row = 0; row < size;) {
        const int64_t first_row = row;
        tile.a = a_panels_ + panel * kPanelStride;
        tile.b = GetValues<S>(b) + offsets[first_row];
        tile.a_row_mask = 0;
        for (const int64_t end_row = std::min(row + rows_per_tile, size); row < end_row; ++row) {
          tile.a_row_mask |= a_row_masks_[panel++];
          panel_of_b_row_[group->first_row + row] = 0;
        }
        if (!dense_tile_.template TryAppendRows<kTrackPattern>(tile, row - first_row,
                                                               args_.b_packed[group->first_row])) {
          AccumulateTile<kTrackPattern>(row - first_row, tile);
        }
      }
    }
    dense_tile_.FlushRows(sums_);
    return panel;
  }

  const SpGEMMArguments& args_;
  int64_t max_groups_;
  int64_t max_panels_;
  int64_t max_slots_;
  uint32_t* panel_of_b_row_;  // The index of its panel in a_panels_, or 0.
  Group* groups_;
  Sum* a_panels_;         // All zero between calls of ComputePanels.
  uint8_t* a_row_masks_;  // One for each of a_panels_. All zero between calls of ComputePanels.
  ColumnSet pattern_;
  uint32_t* slot_of_column_;
  uint32_t* slot_columns_;     // The column of each slot.
  Sum* sums_;                  // The panel of C of each slot.
  uint8_t* output_row_masks_;  // The row mask of each slot.
  DenseTileBuilder<S> dense_tile_;
};

// As RunAlgorithm, but instantiated only for plus-times.
template <typename... Results>
void RunBlocked(const SpGEMMArguments& args, RowRange rows, std::byte* workspace,
                Results... results) {
  AssertValidCall(args, rows, workspace);
  assert(args.semiring == Semiring::kPlusTimes);
  assert(args.b_packed != nullptr || args.b.rows == 0);
  WorkspaceAllocator allocator(workspace);
  DispatchOperandType<PlusTimes>(
      args.type, [&]<typename S>(S) { Blocked<S>(args, allocator).Multiply(rows, results...); });
}

constexpr std::array kCostTerms = {
    "panel_updates",  "panel_products",   "entries_and_groups", "bitmap_words", "slots",
    "slot_l1_misses", "index_l1_misses",  "index_l2_misses",    "groups",       "rows",
    "outputs",        "update_l2_misses", "output_l2_misses",   "b_row_misses"};

CostFeatures EstimateCostFeatures(const Statistics& statistics, const SpGEMMArguments& args) {
  // The statistics assume panels of kStripRows rows. Panels of half that height share less, which
  // multiplies the work by about this factor.
  const double height_factor = GetPanelRowCount() < kStripRows
                                   ? std::cbrt(statistics.products / statistics.panel_products)
                                   : 1;
  const auto cols = static_cast<double>(args.b.cols);
  const CacheMisses index_misses =
      EstimateColumnArrayMisses(statistics, args, cols, sizeof(uint32_t));
  // The panels of C miss if those of one strip exceed the cache.
  const double slots_per_strip = std::min(
      kStripRows * statistics.strip_outputs * statistics.row_products / statistics.products, cols);
  const CacheMisses miss_fractions =
      EstimateRandomMisses(1, slots_per_strip * GetPanelRowCount() * GetSumBytes(args), args);
  const double updates = statistics.panel_updates * height_factor;
  const double groups = statistics.panel_groups * height_factor;
  return {updates,
          statistics.panel_products * height_factor,
          groups + statistics.entries + EstimateEmptyRows(statistics),
          statistics.panel_words * height_factor,
          statistics.strip_outputs,
          statistics.strip_outputs * miss_fractions.l1,
          index_misses.l1,
          index_misses.l2,
          groups,
          EstimateWeightedRows(statistics),
          statistics.outputs,
          updates * miss_fractions.l2,
          statistics.outputs * miss_fractions.l2,
          EstimateOperandMisses(statistics, args).rows};
}

}  // namespace

extern constinit const SpGEMMKernel kBlocked = {
    .policy = "blocked",
    .summary = "register blocking for adjacent rows that share columns",
    .requirements = kPackedB | kFinitePlusTimes,
    .workspace = &kWorkspaceOf<Blocked>,
    .estimate_cost_features = EstimateCostFeatures,
    .cost_terms = kCostTerms,
    .multiply = RunBlocked,
    .multiply_numeric = RunBlocked,
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
