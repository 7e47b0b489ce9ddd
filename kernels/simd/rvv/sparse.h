// RVV 1.0 primitives on arrays, sparse rows and dense accumulators, for any VLEN. See
// portable/sparse.h for their contracts. An instruction's cost depends on LMUL and not on vl, so
// loops over short rows use a small LMUL.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/simd/rvv/vector.h"
#include "kernels/simd/scalar.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

inline constexpr bool kHasSimdAccumulate = true;

template <typename T>
void FillArray(T* to, int64_t count, T value) {
  const auto values = Splat<2>(value, __riscv_vsetvlmax_e32m2());
  StripMine<2>(count, [&](int64_t i, size_t vl) { Store(to + i, values, vl); });
}

inline bool AreColumnsEqual(const uint32_t* x, const uint32_t* y, int64_t count) {
  if (count > 0 && x[count - 1] != y[count - 1]) return false;
  size_t differences = 0;
  StripMine<2>(count, [&](int64_t i, size_t vl) {
    differences += __riscv_vcpop(__riscv_vmsne(Load<2>(x + i, vl), Load<2>(y + i, vl), vl), vl);
  });
  return differences == 0;
}

template <typename T>
bool AreAllFinite(const T* values, int64_t count) {
  const size_t max_vl = __riscv_vsetvlmax_e32m2();
  auto lane_sums = Splat<2>(T{0}, max_vl);
  StripMine<2>(count, [&](int64_t i, size_t vl) {
    lane_sums = __riscv_vfmacc_tu(lane_sums, T{0}, Load<2>(values + i, vl), vl);
  });
  return __riscv_vfirst(__riscv_vmfne(lane_sums, T{0}, max_vl), max_vl) < 0;
}

// The lanes of LMUL 1 at VLEN 256.
inline constexpr int64_t kShortRowLength = 8;

template <bool kLongRows, typename Sum>
void CopyRow(const uint32_t* columns, const Sum* values, int64_t count, uint32_t* to_columns,
             Sum* to_values) {
  constexpr int kLmul = kLongRows ? 2 : 1;
  StripMineShort<kLmul>(count, [&](int64_t i, size_t vl) {
    const auto column_vector = Load<kLmul>(columns + i, vl);
    const auto value_vector = Load<kLmul>(values + i, vl);
    Store(to_columns + i, column_vector, vl);
    Store(to_values + i, value_vector, vl);
  });
}

template <bool kLongRows, typename S>
void ScaleRow(const ScaledRow<S>& row, const uint32_t* /*b_columns_end*/, uint32_t* to_columns,
              typename S::Sum* to_values) {
  constexpr int kLmul = kLongRows ? 2 : 1;
  StripMineShort<kLmul>(row.count, [&](int64_t i, size_t vl) {
    const auto values = LoadWidened<kLmul>(row.values + i, vl);
    const auto columns = Load<kLmul>(row.columns + i, vl);
    const auto products = Multiply<S>(row.factor, values, vl);
    Store(to_columns + i, columns, vl);
    Store(to_values + i, products, vl);
  });
}

// Appends to `list` the `indices` of the lanes in which `sums` is the identity. Returns its end.
template <typename S, typename SumVector, typename IndexVector>
uint32_t* AppendNewIndices(SumVector sums, IndexVector indices, size_t vl, uint32_t* list) {
  const auto is_new = FindIdentityLanes<S>(sums, vl);
  const size_t count = __riscv_vcpop(is_new, vl);
  Store(list, __riscv_vcompress(indices, is_new, vl), vl);
  return list + count;
}

// As AccumulateScalar, for a row whose columns are consecutive.
template <bool kListNew, typename S>
[[gnu::always_inline]] inline uint32_t* AccumulateRun(const ScaledRow<S>& row,
                                                      typename S::Sum* sums, uint32_t* list) {
  const uint32_t first = row.columns[0] - row.base;
  StripMineShort<2>(row.count, [&](int64_t i, size_t vl) {
    const auto old_sums = Load<2>(sums + first + i, vl);
    const auto new_sums =
        AddProducts<S>(old_sums, row.factor, LoadWidened<2>(row.values + i, vl), vl);
    Store(sums + first + i, new_sums, vl);
    if constexpr (kListNew) {
      if (__riscv_vfirst(FindIdentityLanes<S>(old_sums, vl), vl) < 0) return;
      const auto indices = __riscv_vadd(__riscv_vid_v_u32m2(vl), first + i, vl);
      list = AppendNewIndices<S>(old_sums, indices, vl, list);
    }
  });
  return list;
}

template <bool kListNew, typename S>
[[gnu::always_inline]] inline uint32_t* AccumulateScattered(const ScaledRow<S>& row,
                                                            typename S::Sum* sums, uint32_t* list) {
  const auto accumulate =
      [&]<int kLmul>(std::integral_constant<int, kLmul>) __attribute__((always_inline)) {
        StripMineShort<kLmul>(row.count, [&](int64_t i, size_t vl) {
          auto indices = Load<kLmul>(row.columns + i, vl);
          if (row.base != 0) indices = __riscv_vsub(indices, row.base, vl);
          const auto offsets = ToByteOffsets<typename S::Sum>(indices, vl);
          const auto values = LoadWidened<kLmul>(row.values + i, vl);
          const auto old_sums = __riscv_vluxei32(sums, offsets, vl);
          __riscv_vsuxei32(sums, offsets, AddProducts<S>(old_sums, row.factor, values, vl), vl);
          if constexpr (kListNew) list = AppendNewIndices<S>(old_sums, indices, vl, list);
        });
      };
  if (row.count <= kShortRowLength) {
    accumulate(std::integral_constant<int, 1>());
  } else {
    accumulate(std::integral_constant<int, 2>());
  }
  return list;
}

template <typename Sum>
void GatherAndReset(Sum* sums, const uint32_t* indices, int64_t count, Sum identity, Sum* to) {
  const auto identities = Splat<2>(identity, __riscv_vsetvlmax_e32m2());
  StripMine<2>(count, [&](int64_t i, size_t vl) {
    const uint32_t first = vl > 0 ? indices[i] : 0;
    const bool is_run = vl > 0 && indices[i + vl - 1] - first < vl;
    if (is_run) {
      Store(to + i, Load<2>(sums + first, vl), vl);
      return Store(sums + first, identities, vl);
    }
    const auto offsets = ToByteOffsets<Sum>(Load<2>(indices + i, vl), vl);
    const auto values = __riscv_vluxei32(sums, offsets, vl);
    __riscv_vsuxei32(sums, offsets, identities, vl);
    Store(to + i, values, vl);
  });
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
