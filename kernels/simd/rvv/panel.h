// RVV 1.0 primitives on panels, for any VLEN. See portable/panel.h for their contracts.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "kernels/simd/rvv/vector.h"
#include "kernels/simd/scalar.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

inline constexpr int kMaxTileRows = kGroupRows;
inline constexpr int kTileColumns = 4;

// All panel instructions request this constant length, so they share one vsetvli. At VLEN 128 a
// register holds half as many lanes, and the specification then requires vl to equal that number.
inline constexpr int64_t kPanelStride = kStripRows;

inline int64_t GetPanelRowCount() { return static_cast<int64_t>(SetVectorLength<1>(kPanelStride)); }

template <typename Sum>
auto LoadPanel(const Sum* from) {
  return Load<1>(from, kPanelStride);
}

template <typename Sum, typename Panel>
void StorePanel(Sum* to, Panel panel) {
  Store(to, panel, kPanelStride);
}

template <typename Panel, typename Sum>
Panel MultiplyAddPanel(Panel sums, Panel a, Sum b) {
  return AddProducts<PlusTimes<Sum>>(sums, b, a, kPanelStride);
}

template <typename Sum>
[[gnu::noinline]] int64_t CompressPanelRow(const Sum* panels, const uint32_t* columns,
                                           const uint8_t* row_masks, int64_t count, int row,
                                           uint32_t* to_columns, Sum* to_values) {
  const auto lanes = static_cast<int64_t>(SetVectorLength<1>(kPanelStride));  // 4 or 8.
  // Bit `row` of each byte of a word, and of only its first `lanes` bytes.
  const uint64_t row_bits = 0x0101010101010101U << row;
  const uint64_t first_row_bits = row_bits >> (64 - 8 * lanes);
  int64_t size = 0;
  // Two vectors in each iteration, so that one is compressed while the other is loaded.
  for (int64_t i = 0; i < count; i += 2 * lanes) {
    // Scalar popcounts give the output offsets, so the next iteration does not wait for a vcpop.
    uint64_t mask_words[2];
    __builtin_memcpy(mask_words, __builtin_assume_aligned(row_masks + i, 8), sizeof(mask_words));
    const int64_t first_offset = size;
    const int64_t second_offset = first_offset + std::popcount(mask_words[0] & first_row_bits);
    size += std::popcount(mask_words[0] & row_bits) +
            std::popcount(lanes == 8 ? mask_words[1] & row_bits : 0);
    const auto compress = [&](int64_t from, int64_t to, auto masks, auto values) {
      const vbool32_t is_present =
          __riscv_vmsne(__riscv_vand(masks, row_bits, kPanelStride), 0, kPanelStride);
      StorePanel(to_columns + to,
                 __riscv_vcompress(LoadPanel(columns + from), is_present, kPanelStride));
      StorePanel(to_values + to, __riscv_vcompress(values, is_present, kPanelStride));
    };
    const auto first_masks = LoadPanel(row_masks + i);
    const auto second_masks = LoadPanel(row_masks + i + lanes);
    const auto first_values =
        LoadStrided(panels + i * kPanelStride + row, kPanelStride, kPanelStride);
    const auto second_values =
        LoadStrided(panels + (i + lanes) * kPanelStride + row, kPanelStride, kPanelStride);
    compress(i, first_offset, first_masks, first_values);
    compress(i + lanes, second_offset, second_masks, second_values);
  }
  return size;
}

// Uses each bitmap word as a vector mask: viota gives each present lane the index of its value.
template <bool kTrackPattern, typename S>
void DensifyRow(const ScaledRow<S>& row, const PackedRow& packed, typename S::Sum* to,
                uint8_t a_row_mask, uint8_t* row_masks) {
  using Operand = typename S::Operand;
  const auto vl = std::min<size_t>(__riscv_vsetvlmax_e32m2(), 32);
  const Operand* values = row.values;
  for (const BitmapWord *word = packed.words, *end = word + packed.word_count; word != end;
       ++word) {
    uint64_t bits = word->bits;
    for (int64_t i = int64_t{word->index} * 32 - row.base; bits != 0; i += vl, bits >>= vl) {
      const vbool16_t is_present = __riscv_vreinterpret_b16(__riscv_vmv_s_x_u32m1(bits, vl));
      const auto offsets = __riscv_vmul(__riscv_viota_m_u8mf2(is_present, vl), sizeof(Operand), vl);
      if constexpr (kTrackPattern) {
        const auto masks = Load<2>(row_masks + i, vl);
        Store(row_masks + i, __riscv_vor_mu(is_present, masks, masks, a_row_mask, vl), vl);
      }
      const auto dense =
          __riscv_vluxei8_mu(is_present, Splat<2>(Operand{0}, vl), values, offsets, vl);
      Store(to + i, WidenToSum<Operand>(dense, vl), vl);
      values += std::popcount(bits & ((uint64_t{1} << vl) - 1));
    }
  }
}

template <typename Sum>
void GatherPanelRow(const Sum* panels, const uint32_t* slot_of_column, const uint32_t* columns,
                    int64_t count, Sum* to) {
  constexpr uint32_t kPanelBytes = kPanelStride * sizeof(Sum);
  StripMine<2>(count, [&](int64_t i, size_t vl) {
    // Widening multiplies give 64-bit byte offsets, which cannot overflow for any width of C.
    const auto slots =
        __riscv_vluxei64(slot_of_column, __riscv_vwmulu(Load<2>(columns + i, vl), 4, vl), vl);
    Store(to + i, __riscv_vluxei64(panels, __riscv_vwmulu(slots, kPanelBytes, vl), vl), vl);
  });
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
