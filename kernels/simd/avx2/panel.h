// AVX2 overloads of the primitives in portable/panel.h, which states their contracts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/simd/avx2/vector.h"
#include "kernels/simd/portable/panel.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// Tests 16 row masks at a time, and reads up to 15 panels and columns past `count`.
template <typename Sum>
  requires(sizeof(Sum) >= sizeof(uint32_t))
int64_t CompressPanelRow(const Sum* __restrict panels, const uint32_t* __restrict columns,
                         const uint8_t* __restrict row_masks, int64_t count, int row,
                         uint32_t* __restrict to_columns, Sum* __restrict to_values) {
  constexpr int kStep = sizeof(__m128i);
  constexpr int kColumnLanes = kRegisterBytes / sizeof(uint32_t);
  constexpr int kValueLanes = kRegisterBytes / sizeof(Sum);
  const auto gather_values = [&]<size_t... kLane>(int64_t first, Indices<kLane...>) {
    using Values = typename VectorOf<Sum, kValueLanes>::Type;
    return Values{panels[(first + kLane) * kPanelStride + row]...};
  };
  const uint32_t* const begin = to_columns;
  for (int64_t i = 0; i < count; i += kStep) {
    // Shifts bit `row` of each byte into its sign bit.
    const __m128i masks = _mm_loadu_si128(reinterpret_cast<const __m128i*>(row_masks + i));
    const unsigned present = _mm_movemask_epi8(_mm_slli_epi16(masks, 7 - row));
    if (present == 0) continue;
#pragma GCC unroll 2
    for (int lane = 0; lane < kStep; lane += kColumnLanes) {
      to_columns = StoreCompressed(to_columns, LoadVector<kColumnLanes>(columns + i + lane),
                                   present >> lane & ((1U << kColumnLanes) - 1));
    }
#pragma GCC unroll 4
    for (int lane = 0; lane < kStep; lane += kValueLanes) {
      to_values = StoreCompressed(to_values,
                                  gather_values(i + lane, std::make_index_sequence<kValueLanes>()),
                                  present >> lane & ((1U << kValueLanes) - 1));
    }
  }
  return to_columns - begin;
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
