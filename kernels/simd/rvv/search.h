// RVV 1.0 primitives for mask lookup and top-k selection, for any VLEN. See portable/search.h for
// their contracts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/simd/rvv/vector.h"
#include "kernels/simd/scalar.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// A gather costs the same for any vl, so the scalar loop is faster for up to this many columns.
inline constexpr int64_t kMaxScalarColumns = 8;

template <bool kMayOverread>
[[gnu::always_inline]] inline int64_t* FindMarked(const uint8_t* marks, const uint32_t* columns,
                                                  int64_t count, int64_t first, int64_t* found) {
  if (count <= kMaxScalarColumns) {
    return FindMarkedScalar<kMayOverread>(marks, columns, count, first, found);
  }
  StripMine<2>(count, [&](int64_t i, size_t vl) {
    const vbool16_t is_marked =
        __riscv_vmsne(__riscv_vluxei32(marks, Load<2>(columns + i, vl), vl), 0, vl);
    const size_t match_count = __riscv_vcpop(is_marked, vl);
    if (match_count == 0) return;
    const vint16m1_t lanes = __riscv_vreinterpret_i16m1(__riscv_vid_v_u16m1(vl));
    const vint64m4_t positions = __riscv_vsext_vf4(__riscv_vcompress(lanes, is_marked, vl), vl);
    Store(found, __riscv_vadd(positions, first + i, vl), vl);
    found += match_count;
  });
  return found;
}

template <bool kMayOverread, typename Count>
[[gnu::always_inline]] inline void CountColumns(const uint32_t* columns, int64_t count,
                                                Count* counts) {
  // The 32-bit byte offsets of 4-byte counts wrap from this column on.
  constexpr uint32_t kMaxIndexedColumns = 1U << 30;
  if (count <= kMaxScalarColumns || columns[count - 1] >= kMaxIndexedColumns) {
    return CountColumnsScalar<kMayOverread>(columns, count, counts);
  }
  StripMine<2>(count, [&](int64_t i, size_t vl) {
    const vuint32m2_t offsets = ToByteOffsets<Count>(Load<2>(columns + i, vl), vl);
    __riscv_vsuxei32(counts, offsets, __riscv_vadd(__riscv_vluxei32(counts, offsets, vl), 1, vl),
                     vl);
  });
}

template <bool kMagnitudes = false, typename T>
int64_t FindAtLeast(const T* values, int64_t count, T bound, uint32_t* found) {
  int64_t size = 0;
  StripMine<2>(count, [&](int64_t i, size_t vl) {
    const auto loaded = Load<2>(values + i, vl);
    vbool16_t is_match;
    if constexpr (std::is_integral_v<T>) {
      is_match = __riscv_vmsge(loaded, bound, vl);
      if (kMagnitudes) is_match = __riscv_vmor(is_match, __riscv_vmsle(loaded, -bound, vl), vl);
    } else {
      is_match = __riscv_vmfge(kMagnitudes ? __riscv_vfabs(loaded, vl) : loaded, bound, vl);
    }
    const size_t match_count = __riscv_vcpop(is_match, vl);
    if (match_count == 0) return;
    const auto positions = __riscv_vadd(__riscv_vid_v_u32m2(vl), static_cast<uint32_t>(i), vl);
    Store(found + size, __riscv_vcompress(positions, is_match, vl), match_count);
    size += static_cast<int64_t>(match_count);
  });
  return size;
}

template <typename T>
void ComputeColumnMaxima(const T* table, int64_t height, int64_t width, T* maxima) {
  StripMine<2>(width, [&](int64_t column, size_t vl) {
    auto lane_maxima = Load<2>(table + column, vl);
    for (int64_t row = 1; row < height; ++row) {
      const auto next = Load<2>(table + row * width + column, vl);
      if constexpr (std::is_integral_v<T>) {
        lane_maxima = __riscv_vmax(lane_maxima, next, vl);
      } else {
        lane_maxima = __riscv_vfmax(lane_maxima, next, vl);
      }
    }
    Store(maxima + column, lane_maxima, vl);
  });
}

template <typename T>
void CountGreater(const T* values, int64_t count, uint32_t* greater_counts) {
  StripMine<2>(count, [&](int64_t first, size_t vl) {
    const auto loaded = Load<2>(values + first, vl);
    vuint32m2_t counts = Splat<2>(0U, vl);
    for (int64_t i = 0; i < count; ++i) {
      if constexpr (std::is_integral_v<T>) {
        counts = __riscv_vadc(counts, 0, __riscv_vmslt(loaded, values[i], vl), vl);
      } else {
        counts = __riscv_vadc(counts, 0, __riscv_vmflt(loaded, values[i], vl), vl);
      }
    }
    Store(greater_counts + first, counts, vl);
  });
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
