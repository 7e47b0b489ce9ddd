// The AVX2 form of portable/top_k.h, which states the contract.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "kernels/simd/avx2/vector.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

inline constexpr int64_t kMaxRegisterTopKLength = 32;

// Has bit i set if lane i of the vector comparison `is_true` holds.
template <typename Mask>
[[gnu::always_inline]] inline uint32_t GetLaneBits(Mask is_true) {
  if constexpr (sizeof(is_true[0]) == 4) {
    return _mm256_movemask_ps(std::bit_cast<__m256>(is_true));
  } else {
    return _mm256_movemask_pd(std::bit_cast<__m256d>(is_true));
  }
}

// Has bit i set if values[i] is among the k largest of `count` ≤ kLength values.
template <int kLength, typename T>
[[gnu::always_inline]] inline uint32_t FindLargest(const T* values, int64_t count, int64_t k) {
  constexpr int kLaneCount = kRegisterBytes / sizeof(T);
  constexpr int kVectorCount = kLength / kLaneCount;
  using Vector = typename VectorOf<T, kLaneCount>::Type;
  using Counts = decltype(Vector{} < Vector{});
  Counts greater_counts[kVectorCount] = {};
  const auto count_greater = [&](T value) __attribute__((always_inline)) {
#pragma GCC unroll 8
    for (int v = 0; v < kVectorCount; ++v) {
      greater_counts[v] -= LoadVector<kLaneCount>(values + v * kLaneCount) < value;
    }
  };
  if constexpr (kLength < kMaxRegisterTopKLength) {
    // Padding costs less than mispredicting the end of a loop over `count` values.
    Counts lane_indices;
    for (int lane = 0; lane < kLaneCount; ++lane) lane_indices[lane] = lane;
    T padded[kLength];
#pragma GCC unroll 4
    for (int i = 0; i < kLength; i += kLaneCount) {
      StoreVector(padded + i, lane_indices < static_cast<int32_t>(count - i)
                                  ? LoadVector<kLaneCount>(values + i)
                                  : Vector{} + std::numeric_limits<T>::lowest());
    }
#pragma GCC unroll 16
    for (const T value : padded) count_greater(value);
  } else {
#pragma GCC unroll 1
    for (int64_t i = 0; i < count; ++i) count_greater(values[i]);
  }
  const auto find_below = [&](int64_t limit) __attribute__((always_inline)) {
    uint32_t bits = 0;
#pragma GCC unroll 8
    for (int v = 0; v < kVectorCount; ++v) {
      bits |= GetLaneBits(greater_counts[v] < static_cast<int32_t>(limit)) << (v * kLaneCount);
    }
    return _bzhi_u32(bits, static_cast<uint32_t>(count));
  };
  const uint32_t candidates = find_below(k);
  if (std::popcount(candidates) == k) return candidates;

  // Several values equal the k-th largest. As many values exceed it as its greater count says.
  int64_t limit = k - 1;
  while (find_below(limit) == candidates) --limit;
  uint32_t dropped = candidates ^ find_below(limit);
  for (; limit < k; ++limit) dropped &= dropped - 1;
  return candidates ^ dropped;
}

template <int kLength, typename T>
[[gnu::always_inline]] inline void CopyLargestOfLength(const uint32_t* columns, const T* values,
                                                       int64_t count, int64_t k,
                                                       uint32_t* to_columns, T* to_values) {
  constexpr int kLaneCount = kRegisterBytes / sizeof(T);
  const uint32_t kept = FindLargest<kLength>(values, count, k);
#pragma GCC unroll 4
  for (int i = 0; i < kLength; i += 8) {
    to_columns = StoreCompressed(to_columns, LoadVector<8>(columns + i), kept >> i & 0xff);
  }
#pragma GCC unroll 8
  for (int i = 0; i < kLength; i += kLaneCount) {
    to_values = StoreCompressed(to_values, LoadVector<kLaneCount>(values + i),
                                kept >> i & ((1 << kLaneCount) - 1));
  }
}

template <typename T>
void CopyLargestInRegisters(const uint32_t* columns, const T* values, int64_t count, int64_t k,
                            uint32_t* to_columns, T* to_values) {
  if (count <= 8) return CopyLargestOfLength<8>(columns, values, count, k, to_columns, to_values);
  if (count <= 16) return CopyLargestOfLength<16>(columns, values, count, k, to_columns, to_values);
  CopyLargestOfLength<32>(columns, values, count, k, to_columns, to_values);
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
