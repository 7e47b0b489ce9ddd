// The micro-kernels of the `blocked` policy. They multiply a few panels of A, held in registers, by
// the corresponding rows of B, and add the result to panels of C.
//
// The panels of C are indexed by slot: the rank of a column among the columns of C that the current
// rows of A produce. If kTrackPattern, the functions also maintain the row mask of each slot; the
// numeric phase, which knows the pattern, omits that.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <type_traits>
#include <utility>

#include "kernels/common/workspace.h"
#include "kernels/simd/simd.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// The operands for one group of rows of B.
template <typename S>
struct Tile {
  const typename S::Sum* a;      // One panel for each row of the group.
  const typename S::Operand* b;  // Row r starts at b[r * length].
  const uint32_t* columns;       // The pattern that the rows share.
  int64_t length;
  const uint32_t* slot_of_column;
  typename S::Sum* sums;      // Indexed by slot.
  uint8_t* output_row_masks;  // Indexed by slot.
  uint8_t a_row_mask;         // The union of the row masks of the panels `a`.
};

// Adds the products of the tile's columns [i, i + kCount) to the panels at `slots`.
template <bool kTrackPattern, typename S, size_t kCount, typename... Panels>
[[gnu::always_inline]] inline void AccumulateColumns(const Tile<S>& tile, int64_t i,
                                                     const size_t (&slots)[kCount],
                                                     Panels... a_panels) {
  typename S::Sum b[sizeof...(a_panels) * kCount];  // Row-major, kCount wide.
#pragma GCC unroll 24
  for (size_t j = 0; j < std::size(b); ++j) {
    b[j] = tile.b[j / kCount * tile.length + i + j % kCount];
  }
  const auto update_panels = [&](auto... sums) __attribute__((always_inline)) {
    if constexpr (kTrackPattern) {
      CallWithValues<kCount>([&](int64_t j) { return tile.output_row_masks[slots[j]]; },
                             [&](auto... masks) {
                               int j = 0;
                               ((tile.output_row_masks[slots[j++]] = masks | tile.a_row_mask), ...);
                             });
    }
    int j = 0;
    const auto add_outer_product = [&](auto a_panel) __attribute__((always_inline)) {
      ((sums = MultiplyAddPanel(sums, a_panel, b[j++])), ...);
    };
    (add_outer_product(a_panels), ...);
    j = 0;
    (StorePanel(tile.sums + slots[j++] * kPanelStride, sums), ...);
  };
  CallWithValues<kCount>([&](int64_t j) { return LoadPanel(tile.sums + slots[j] * kPanelStride); },
                         update_panels);
}

// Adds all products of a tile that has kRows rows of B.
template <int kRows, bool kTrackPattern, typename S>
[[gnu::always_inline]] inline void AccumulateFixedTile(const Tile<S>& tile) {
  const auto accumulate = [&](auto... a_panels) __attribute__((always_inline)) {
    ForEachUnrolled<kTileColumns>(
        tile.length, [&]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
          AccumulateColumns<kTrackPattern>(
              tile, i, {size_t{tile.slot_of_column[tile.columns[i + kIndex]]}...}, a_panels...);
        });
  };
  CallWithValues<kRows>([&](int64_t row) { return LoadPanel(tile.a + row * kPanelStride); },
                        accumulate);
}

// Dispatches to AccumulateFixedTile for `row_count` in [1, kMaxTileRows].
template <bool kTrackPattern, int kRows = 1, typename S>
[[gnu::always_inline]] inline void AccumulateTile(int64_t row_count, const Tile<S>& tile) {
  if constexpr (kRows < kMaxTileRows) {
    if (row_count > kRows) return AccumulateTile<kTrackPattern, kRows + 1>(row_count, tile);
  }
  AccumulateFixedTile<kRows, kTrackPattern>(tile);
}

// Collects rows of B that have different patterns but nearly fill the same range of slots, and pads
// them with zeros into one dense tile, which is multiplied without index lookups.
template <typename S>
class DenseTileBuilder {
 public:
  using Sum = typename S::Sum;

  // DensifyRow accesses whole bitmap words, so the dense rows and the output row masks need this
  // many elements of padding on both sides.
  static constexpr int64_t kMargin = 32;

  DenseTileBuilder(int64_t max_slots, WorkspaceAllocator& allocator)
      : stride_(std::min(max_slots, kMaxSlots) + 2 * kMargin),
        a_(allocator.AllocateArray<Sum>(kMaxTileRows * kPanelStride)),
        b_(allocator.AllocateArray<Sum>(kMaxTileRows * stride_)) {}

  void Initialize() const {
    FillArray(a_, kMaxTileRows * kPanelStride, Sum{0});
    FillArray(b_, kMaxTileRows * stride_, Sum{0});
  }

  // Appends the `row_count` rows of `tile`, whose pattern is `packed`. Returns false, and appends
  // nothing, if AccumulateTile is expected to be faster or the padding would be incorrect.
  template <bool kTrackPattern>
  [[gnu::always_inline]] bool TryAppendRows(const Tile<S>& tile, int64_t row_count,
                                            const PackedRow& packed) {
    return tile.length >= kMinRowLength && row_count <= kMaxTileRows / 2 &&
           TryAppendLongRows<kTrackPattern>(tile, row_count, packed);
  }

  // Adds the products of the collected rows to `sums`, and empties the tile.
  [[gnu::noinline]] void FlushRows(Sum* sums) {
    if (row_count_ == 0) return;
    const Tile<PlusTimes<Sum>> tile{
        .b = b_ + kMargin, .length = stride_, .sums = sums + first_slot_ * kPanelStride};
    const auto slot_count = static_cast<size_t>(end_slot_ - first_slot_);
    const auto accumulate = [&](auto... a_panels) __attribute__((always_inline)) {
#pragma GCC unroll 1
      for (size_t i = 0; i < slot_count; i += kTileColumns) {
        [&]<size_t... kIndex>(Indices<kIndex...>) __attribute__((always_inline)) {
          AccumulateColumns<false>(tile, i, {i + kIndex...}, a_panels...);
        }(std::make_index_sequence<kTileColumns>());
      }
    };
    CallWithValues<kMaxTileRows>([&](int64_t row) { return LoadPanel(a_ + row * kPanelStride); },
                                 accumulate);
    while (row_count_ > 0) {
      FillArray(b_ + --row_count_ * stride_ + kMargin, end_slot_ - first_slot_, Sum{0});
    }
  }

 private:
  // Densifying is amortized for a row of at least this length that fills 2/3 of its span.
  static constexpr int64_t kMinRowLength = 64;
  static constexpr int64_t GetMaxSpan(int64_t length) { return length + length / 2; }
  static constexpr int64_t kMaxSlots = 8192;

  // A tile starts this many slots before its first row, to admit rows that start slightly earlier.
  static constexpr int64_t kLeadingSlots = 8;

  template <bool kTrackPattern>
  [[gnu::noinline]] bool TryAppendLongRows(Tile<S> tile, int64_t row_count,
                                           const PackedRow& packed) {
    const int64_t first_column = tile.columns[0];
    const int64_t span = tile.columns[tile.length - 1] - first_column + 1;
    if (span > std::min(GetMaxSpan(tile.length), kMaxSlots)) return false;
    // Every column in the span must have a slot, so that slots and columns differ by a constant.
    const int64_t first = tile.slot_of_column[first_column];
    const int64_t end = first + span;
    if (tile.slot_of_column[first_column + span - 1] != end - 1) return false;
    if constexpr (std::is_floating_point_v<Sum>) {
      // Inf or NaN times a padding zero would be NaN.
      if (!AreAllFinite(tile.a, row_count * kPanelStride)) return false;
    }
    for (int64_t row = 0; row < row_count; ++row) {
      if (row_count_ == kMaxTileRows || first < first_slot_ ||
          end - first_slot_ > std::min(GetMaxSpan(span), stride_ - 2 * kMargin)) {
        FlushRows(tile.sums);
      }
      if (row_count_ == 0) {
        first_slot_ = std::max({first - kLeadingSlots, end - (stride_ - 2 * kMargin), int64_t{0}});
        end_slot_ = end;
      }
      end_slot_ = std::max(end_slot_, end);
      StorePanel(a_ + row_count_ * kPanelStride, LoadPanel(tile.a + row * kPanelStride));
      Sum* const dense_row = b_ + row_count_++ * stride_ + kMargin;
      const ScaledRow<S> b_row{0, tile.columns[0], tile.columns, tile.b + row * tile.length,
                               tile.length};
      DensifyRow<kTrackPattern>(b_row, packed, dense_row + (first - first_slot_), tile.a_row_mask,
                                tile.output_row_masks + first);
    }
    return true;
  }

  int64_t stride_;  // Between the rows of b_.
  Sum* a_;          // All panels are finite, including unused ones.
  Sum* b_;          // Unused elements are zero.
  int64_t row_count_ = 0;
  int64_t first_slot_ = 0;  // The rows cover the slots [first_slot_, end_slot_).
  int64_t end_slot_ = 0;
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
