// AVX2 primitives that sort a LaneBatch. See portable/sort.h for their contracts. As with RVV, rows
// are transposed into lanes and back, and duplicates are removed when a row is copied out.
#pragma once

#include <immintrin.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "kernels/simd/avx2/vector.h"
#include "kernels/simd/portable/key_vector.h"
#include "kernels/simd/scalar.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

inline constexpr int64_t kMaxNetworkRowLength = 512;

// Transposes the 4×4 matrix of 32-bit elements in the low halves of `v`, and that in the high ones.
template <typename Vector>
[[gnu::always_inline]] inline std::array<Vector, 4> TransposeHalves(
    const std::array<Vector, 4>& v) {
  const Vector low01 = __builtin_shufflevector(v[0], v[1], 0, 8, 1, 9, 4, 12, 5, 13);
  const Vector high01 = __builtin_shufflevector(v[0], v[1], 2, 10, 3, 11, 6, 14, 7, 15);
  const Vector low23 = __builtin_shufflevector(v[2], v[3], 0, 8, 1, 9, 4, 12, 5, 13);
  const Vector high23 = __builtin_shufflevector(v[2], v[3], 2, 10, 3, 11, 6, 14, 7, 15);
  return {__builtin_shufflevector(low01, low23, 0, 1, 8, 9, 4, 5, 12, 13),
          __builtin_shufflevector(low01, low23, 2, 3, 10, 11, 6, 7, 14, 15),
          __builtin_shufflevector(high01, high23, 0, 1, 8, 9, 4, 5, 12, 13),
          __builtin_shufflevector(high01, high23, 2, 3, 10, 11, 6, 7, 14, 15)};
}

// Stores lane i of the four vectors at to[i * stride], to[i * stride + 1], and so on.
template <typename T, typename Vector>
[[gnu::always_inline]] inline void StoreTransposed(T* to, int64_t stride,
                                                   const std::array<Vector, 4>& v) {
  const auto store_halves = [&](T* low, Vector vector) {
    _mm256_storeu2_m128i(reinterpret_cast<__m128i*>(low + 16 / sizeof(T) * stride),
                         reinterpret_cast<__m128i*>(low), std::bit_cast<__m256i>(vector));
  };
  if constexpr (sizeof(T) == 4) {
    const std::array rows = TransposeHalves(v);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) store_halves(to + i * stride, rows[i]);
  } else {
#pragma GCC unroll 2
    for (int i = 0; i < 4; i += 2) {
      store_halves(to + i, __builtin_shufflevector(v[i], v[i + 1], 0, 4, 2, 6));
      store_halves(to + stride + i, __builtin_shufflevector(v[i], v[i + 1], 1, 5, 3, 7));
    }
  }
}

inline void MakeKeys(const LaneBatch& batch, const uint32_t* columns, int64_t padded_length,
                     uint32_t* keys) {
  const uint32_t* const keys_end = keys + (padded_length + 1) * kSortLanes;
  const uint32_t stride = batch.stride;
  const int shift = batch.position_bits;
  const KeyVector padding = ~KeyVector{} << shift;
  const KeyVector lengths = LoadKeys(batch.lengths);
  const auto starts = std::bit_cast<std::array<uint32_t, kSortLanes>>(LoadKeys(batch.starts));
  KeyVector position{};
  for (const uint32_t* end = columns + stride; columns != end; columns += LaneBatch::kStep) {
    const auto load_rows = [&](int lane) {
      return std::bit_cast<KeyVector>(
          _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(columns + starts[lane + 4]),
                              reinterpret_cast<const __m128i*>(columns + starts[lane])));
    };
    const std::array rows = {load_rows(0), load_rows(1), load_rows(2), load_rows(3)};
#pragma GCC unroll 4
    for (const KeyVector lane_columns : TransposeHalves(rows)) {
      StoreKeys(keys, position < lengths ? (lane_columns << shift) + position : padding);
      keys += kSortLanes;
      position += 1;
    }
  }
  for (; keys != keys_end; keys += kSortLanes) StoreKeys(keys, padding);
}

// x ⊕ y in each lane.
template <typename S, typename Vector>
Vector AddLanes(Vector x, Vector y) {
  if constexpr (std::is_same_v<typename S::AddOperator, Min>) {
    // NOLINTNEXTLINE(misc-redundant-expression): true for NaN, which Min ignores.
    return ((x <= y) | (y != y)) ? x : y;
  } else if constexpr (std::is_integral_v<typename S::Sum>) {
    // Unused lanes hold arbitrary values, whose signed sum could overflow.
    return std::bit_cast<Vector>(std::bit_cast<KeyVector>(x) + std::bit_cast<KeyVector>(y));
  } else {
    return S::AddOperator::Apply(x, y);
  }
}

template <typename S>
void ReduceByKey(const LaneBatch& batch, const uint32_t* keys, const typename S::Sum* values,
                 uint32_t* to_columns, typename S::Sum* to_values) {
  using Sum = typename S::Sum;
  constexpr int64_t kWidth = kRegisterBytes / sizeof(Sum);
  using Sums = typename VectorOf<Sum, kWidth>::Type;
  using Mask = decltype(Sums{} == Sums{});
  const int64_t stride = batch.stride;
  const int shift = batch.position_bits;
  const size_t position_mask = (size_t{1} << shift) - 1;
  for (int64_t i = 0; i < stride; i += LaneBatch::kStep) {
    const auto get_stored_columns = [&](int64_t position) {
      const KeyVector column = LoadKeys(keys + position * kSortLanes) >> shift;
      return column == LoadKeys(keys + (position + 1) * kSortLanes) >> shift ? kNoColumn : column;
    };
    StoreTransposed(to_columns + i, stride,
                    std::array{get_stored_columns(i), get_stored_columns(i + 1),
                               get_stored_columns(i + 2), get_stored_columns(i + 3)});
  }
  const auto sum_lanes = [&]<size_t... kLane>(int64_t first, Indices<kLane...>) {
    const Sum* const rows[] = {values + batch.starts[first + kLane]...};
    const uint32_t* key = keys + first;
    Sums sums{};
    Mask continues_sum{};
    const auto add_next_product = [&]() __attribute__((always_inline)) {
      const Sums products = {rows[kLane][key[kLane] & position_mask]...};
      sums = continues_sum ? AddLanes<S>(sums, products) : products;
      const auto difference = LoadVector<kWidth>(key) ^ LoadVector<kWidth>(key + kSortLanes);
      continues_sum = __builtin_convertvector(difference >> shift == 0, Mask);
      key += kSortLanes;
      return sums;
    };
    for (int64_t i = 0; i < stride; i += LaneBatch::kStep) {
      StoreTransposed(to_values + first * stride + i, stride,
                      std::array{add_next_product(), add_next_product(), add_next_product(),
                                 add_next_product()});
    }
  };
  for (int64_t first = 0; first < batch.row_count; first += kWidth) {
    sum_lanes(first, std::make_index_sequence<kWidth>());
  }
}

template <bool kLongRows, typename Sum>
[[gnu::always_inline]] inline int64_t CompactRow(const uint32_t* columns, const Sum* values,
                                                 int64_t count, uint32_t* to_columns,
                                                 Sum* to_values) {
  constexpr int64_t kWidth = kRegisterBytes / sizeof(Sum);
  const uint32_t* const first_column = to_columns;
  do {
#pragma GCC unroll 2
    for (int step = 0; step < (kLongRows ? 2 : 1); ++step) {
      const KeyVector column_vector = LoadKeys(columns);
      const auto omitted = _mm256_movemask_ps(std::bit_cast<__m256>(column_vector == kNoColumn));
      const unsigned mask = _bzhi_u32(~omitted, std::clamp<int64_t>(count, 0, kSortLanes));
      to_columns = StoreCompressed(to_columns, column_vector, mask);
#pragma GCC unroll 2
      for (int64_t i = 0; i < kSortLanes; i += kWidth) {
        to_values = StoreCompressed(to_values, LoadVector<kWidth>(values + i),
                                    (mask >> i) % (1U << kWidth));
      }
      columns += kSortLanes;
      values += kSortLanes;
      count -= kSortLanes;
    }
  } while (count > 0);
  return to_columns - first_column;
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
