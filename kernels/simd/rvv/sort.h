// RVV 1.0 primitives that sort a LaneBatch, for any VLEN. See portable/sort.h for their contracts.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "kernels/simd/rvv/vector.h"
#include "kernels/simd/scalar.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

inline constexpr int64_t kMaxNetworkRowLength = 128;

using KeyVector = vuint32m1_t;

inline int64_t GetSortLaneCount() {
  return std::min<int64_t>(static_cast<int64_t>(__riscv_vsetvlmax_e32m1()), LaneBatch::kMaxLanes);
}
inline int64_t GetKeyVectorWidth() { return GetSortLaneCount(); }
inline KeyVector LoadKeys(const uint32_t* from) { return Load<1>(from, GetSortLaneCount()); }
inline void StoreKeys(uint32_t* to, KeyVector keys) { Store(to, keys, GetSortLaneCount()); }
inline KeyVector MinKeys(KeyVector x, KeyVector y) {
  return __riscv_vminu(x, y, GetSortLaneCount());
}
inline KeyVector MaxKeys(KeyVector x, KeyVector y) {
  return __riscv_vmaxu(x, y, GetSortLaneCount());
}

inline void MakeKeys(const LaneBatch& batch, const uint32_t* columns, int64_t padded_length,
                     uint32_t* keys) {
  const int64_t lanes = GetSortLaneCount();
  const uint32_t* const keys_end = keys + (padded_length + 1) * lanes;
  const uint32_t stride = batch.stride;
  const uint32_t min_length = batch.lengths[batch.row_count - 1];
  const int shift = batch.position_bits;
  const uint32_t padding_key = ~0U << shift;
  const size_t vl = SetVectorLength<1>(batch.row_count);
  const KeyVector offsets = ToByteOffsets<uint32_t>(Load<1>(batch.starts, vl), vl);
  const KeyVector lengths = Load<1>(batch.lengths, vl);
  uint32_t i = 0;
  const auto make_keys = [&](uint32_t end, const auto& pad) __attribute__((always_inline)) {
#pragma GCC unroll 1
    for (; i < end; i += LaneBatch::kStep) {
      const vuint32m1x4_t segments = __riscv_vluxseg4ei32(columns + i, offsets, vl);
      const auto store_key = [&](KeyVector lane_columns, uint32_t position) {
        const KeyVector key = __riscv_vadd(__riscv_vsll(lane_columns, shift, vl), position, vl);
        Store(keys, pad(key, position), vl);
        keys += lanes;
      };
      [&]<size_t... kIndex>(Indices<kIndex...>) {
        (store_key(__riscv_vget_u32m1(segments, kIndex), i + kIndex), ...);
      }(std::make_index_sequence<LaneBatch::kStep>());
    }
  };
  make_keys(min_length & -LaneBatch::kStep, [](KeyVector key, uint32_t) { return key; });
  // A lane reads past the end of a shorter row, and padding replaces those keys.
  make_keys(stride, [&](KeyVector key, uint32_t position) {
    return __riscv_vmerge(key, padding_key, __riscv_vmsleu(lengths, position, vl), vl);
  });
#pragma GCC unroll 1
  for (; keys != keys_end; keys += lanes) Store(keys, Splat<1>(padding_key, vl), vl);
}

// Stores lane i of the four vectors at to[i * stride], to[i * stride + 1], and so on.
template <typename T, typename Vector>
void StoreTransposed(T* to, int64_t stride, Vector x, Vector y, Vector z, Vector w, size_t vl) {
  const ptrdiff_t bytes = stride * int64_t{sizeof(T)};
  if constexpr (std::is_same_v<T, float>) {
    __riscv_vssseg4e32(to, bytes, __riscv_vcreate_v_f32m1x4(x, y, z, w), vl);
  } else if constexpr (std::is_same_v<T, double>) {
    __riscv_vssseg4e64(to, bytes, __riscv_vcreate_v_f64m2x4(x, y, z, w), vl);
  } else if constexpr (std::is_same_v<T, int32_t>) {
    __riscv_vssseg4e32(to, bytes, __riscv_vcreate_v_i32m1x4(x, y, z, w), vl);
  } else {
    __riscv_vssseg4e32(to, bytes, __riscv_vcreate_v_u32m1x4(x, y, z, w), vl);
  }
}

// Compacting the rows here would take two scatters for each position, so every product keeps its
// entry. That holds the running sum of its column, and kNoColumn unless the sum is complete.
template <typename S>
void ReduceByKey(const LaneBatch& batch, const uint32_t* keys, const typename S::Sum* values,
                 uint32_t* to_columns, typename S::Sum* to_values) {
  using Sum = typename S::Sum;
  const int64_t lanes = GetSortLaneCount();
  const int64_t stride = batch.stride;
  const int shift = batch.position_bits;
  const uint32_t position_mask = (1U << shift) - 1;
  const size_t vl = SetVectorLength<1>(batch.row_count);
  const KeyVector row_offsets = ToByteOffsets<Sum>(Load<1>(batch.starts, vl), vl);
  const auto get_value_offsets = [&](KeyVector key) {
    return __riscv_vmadd(__riscv_vand(key, position_mask, vl), sizeof(Sum), row_offsets, vl);
  };
  const KeyVector first_key = Load<1>(keys, vl);
  KeyVector value_offsets = get_value_offsets(first_key);
  KeyVector column = __riscv_vsrl(first_key, shift, vl);
  vbool32_t continues_sum = __riscv_vmclr_m_b32(vl);
  auto sums = Splat<1>(S::kIdentity, vl);
  // Advances `sums` by one position, and returns the columns to store with them. The arithmetic on
  // the next key overlaps the gather.
  const auto add_next_product = [&]() __attribute__((always_inline)) {
    const KeyVector next_key = Load<1>(keys += lanes, vl);
    const auto products = __riscv_vluxei32(values, value_offsets, vl);
    value_offsets = get_value_offsets(next_key);
    const KeyVector next_column = __riscv_vsrl(next_key, shift, vl);
    sums = __riscv_vmerge(products, Add<S>(sums, products, vl), continues_sum, vl);
    continues_sum = __riscv_vmseq(column, next_column, vl);
    const KeyVector stored_column = __riscv_vmerge(column, kNoColumn, continues_sum, vl);
    column = next_column;
    return stored_column;
  };
#pragma GCC unroll 1
  for (int64_t i = 0; i < stride; i += LaneBatch::kStep) {
    const KeyVector columns0 = add_next_product();
    const auto sums0 = sums;
    const KeyVector columns1 = add_next_product();
    const auto sums1 = sums;
    const KeyVector columns2 = add_next_product();
    const auto sums2 = sums;
    const KeyVector columns3 = add_next_product();
    StoreTransposed(to_columns + i, stride, columns0, columns1, columns2, columns3, vl);
    StoreTransposed(to_values + i, stride, sums0, sums1, sums2, sums, vl);
  }
}

template <bool kLongRows, typename Sum>
[[gnu::always_inline]] inline int64_t CompactRow(const uint32_t* columns, const Sum* values,
                                                 int64_t count, uint32_t* to_columns,
                                                 Sum* to_values) {
  // The cost of vcompress is quadratic in LMUL.
  constexpr int kLmul = kLongRows && sizeof(Sum) == 4 ? 2 : 1;
  int64_t size = 0;
#pragma GCC unroll 1
  do {
    const size_t vl = SetVectorLength<kLmul>(std::min(count, kOutputPadding));
    const auto column_vector = Load<kLmul>(columns, vl);
    const auto value_vector = Load<kLmul>(values, vl);
    const auto is_kept = __riscv_vmsne(column_vector, kNoColumn, vl);
    const auto kept_count = static_cast<int64_t>(__riscv_vcpop(is_kept, vl));
    Store(to_columns + size, __riscv_vcompress(column_vector, is_kept, vl), vl);
    Store(to_values + size, __riscv_vcompress(value_vector, is_kept, vl), vl);
    size += kept_count;
    columns += vl;
    values += vl;
    count -= static_cast<int64_t>(vl);
  } while (count > 0);
  return size;
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
