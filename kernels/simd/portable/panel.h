// Portable primitives on panels. A panel holds the values of one column in GetPanelRowCount()
// consecutive rows, and panels are stored kPanelStride values apart. A row mask has bit r set if
// row r of the panel has an entry.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/simd/portable/sparse.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

inline constexpr int64_t kPanelStride = kHasFixedSizeSimd ? kStripRows : 4;

// The register tile: panels of A (one for each row of B) and panels of C that fit in registers.
inline constexpr int kMaxTileRows = kHasFixedSizeSimd ? kGroupRows : 4;
inline constexpr int kTileColumns = 2;

inline int64_t GetPanelRowCount() { return kPanelStride; }

template <typename Sum>
auto LoadPanel(const Sum* from) {
  return LoadWideVector<kPanelStride>(from);
}

template <typename Sum, typename Panel>
void StorePanel(Sum* to, Panel panel) {
  StoreVector(to, panel);
}

// sums + a · b.
template <typename Panel, typename Sum>
Panel MultiplyAddPanel(Panel sums, Panel a, Sum b) {
  return sums + b * a;
}

// Writes the column and the value in `row` of each of `count` panels whose row mask includes `row`.
// Returns the number of entries written. `row_masks` must be followed by kOutputPadding zeros.
template <typename Sum>
int64_t CompressPanelRow(const Sum* __restrict panels, const uint32_t* __restrict columns,
                         const uint8_t* __restrict row_masks, int64_t count, int row,
                         uint32_t* __restrict to_columns, Sum* __restrict to_values) {
  int64_t size = 0;
  ForEachUnrolled<4>(count, [&]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
    const uint32_t panel_columns[] = {columns[i + kIndex]...};
    const Sum values[] = {panels[(i + kIndex) * kPanelStride + row]...};
    const int64_t is_present[] = {(int64_t{row_masks[i + kIndex]} >> row & 1)...};
    ((to_columns[size] = panel_columns[kIndex], to_values[size] = values[kIndex],
      size += is_present[kIndex]),
     ...);
  });
  return size;
}

// Expands a row of B to dense form: to[column - row.base] = value. `packed` is the row's pattern.
// If kTrackPattern, also ORs `a_row_mask` into `row_masks` at the same indices. `to` must hold
// zeros, and a backend may store zeros anywhere in the range of the row's bitmap words.
template <bool kTrackPattern, typename S>
void DensifyRow(const ScaledRow<S>& row, const PackedRow& /*packed*/, typename S::Sum* to,
                uint8_t a_row_mask, uint8_t* row_masks) {
  ForEachUnrolled<4>(row.count, [=]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
    const size_t indices[] = {size_t{row.columns[i + kIndex]} - row.base...};
    const typename S::Sum values[] = {row.values[i + kIndex]...};
    const uint8_t old_masks[] = {(kTrackPattern ? row_masks[indices[kIndex]] : uint8_t{0})...};
    ((to[indices[kIndex]] = values[kIndex]), ...);
    if constexpr (kTrackPattern) {
      ((row_masks[indices[kIndex]] = old_masks[kIndex] | a_row_mask), ...);
    }
  });
}

// to[i] = the first value of the panel with index slot_of_column[columns[i]].
template <typename Sum>
void GatherPanelRow(const Sum* __restrict panels, const uint32_t* __restrict slot_of_column,
                    const uint32_t* __restrict columns, int64_t count, Sum* __restrict to) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) to[i] = panels[slot_of_column[columns[i]] * kPanelStride];
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
