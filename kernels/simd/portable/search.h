// Portable primitives for mask lookup and top-k selection. Each may write kOutputPadding elements
// past the end of its result, and those that take `values` may read as many past their end.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/simd/portable/sparse.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// As FindMarkedScalar.
template <bool kMayOverread>
[[gnu::always_inline]] inline int64_t* FindMarked(const uint8_t* marks, const uint32_t* columns,
                                                  int64_t count, int64_t first, int64_t* found) {
  return FindMarkedScalar<kMayOverread>(marks, columns, count, first, found);
}

// As CountColumnsScalar.
template <bool kMayOverread, typename Count>
[[gnu::always_inline]] inline void CountColumns(const uint32_t* columns, int64_t count,
                                                Count* counts) {
  CountColumnsScalar<kMayOverread>(columns, count, counts);
}

// Writes to `found` each i with values[i] ≥ bound, in increasing order, and returns their number.
// If kMagnitudes, compares |values[i]|, and `bound` must be positive.
template <bool kMagnitudes = false, typename T>
int64_t FindAtLeast(const T* __restrict values, int64_t count, T bound,
                    uint32_t* __restrict found) {
  constexpr int kStep = 16;
  // From this count on, most blocks of 64 values have no match, so a cheaper test comes first.
  constexpr int64_t kMinPretestedCount = 2048;
  const auto is_match = [=](int64_t i) __attribute__((always_inline)) {
    return (kMagnitudes ? GetMagnitude(values[i]) : values[i]) >= bound;
  };
  const uint32_t* const begin = found;
  for (int64_t first = 0; first < count; first += 64) {
    const int64_t block_size = std::min<int64_t>(64, count - first);
    if (count >= kMinPretestedCount && block_size == 64) {
      uint32_t any_match = 0;
      for (int i = 0; i < 64; ++i) any_match |= is_match(first + i) ? ~0U : 0;
      if (any_match == 0) continue;
    }
    uint64_t matches = 0;
#pragma GCC unroll 1
    for (int64_t i = 0; i < block_size; i += kStep) {
      uint32_t bits = 0;
      for (int j = 0; j < kStep; ++j) bits |= is_match(first + i + j) ? 1U << j : 0;
      matches |= uint64_t{bits} << i;
    }
    matches &= ~uint64_t{0} >> (64 - block_size);
    if (matches != 0) found = WriteBitIndices(static_cast<uint32_t>(first), matches, found);
  }
  return found - begin;
}

template <typename T>
inline constexpr size_t kSearchLanes = kHasFixedSizeSimd ? 32 / sizeof(T) : 4;

// Computes the maximum of each column of a row-major table. `height` is positive, and `width` is a
// positive multiple of 16.
template <typename T>
void ComputeColumnMaxima(const T* table, int64_t height, int64_t width, T* maxima) {
  constexpr size_t kSize = kSearchLanes<T>;
  int64_t column = 0;
  do {
    const T* from = table + column;
    auto left = LoadVector<kSize>(from);
    auto right = LoadVector<kSize>(from + kSize);
#pragma GCC unroll 1
    for (int64_t row = 1; row < height; ++row) {
      from += width;
      const auto next_left = LoadVector<kSize>(from);
      const auto next_right = LoadVector<kSize>(from + kSize);
      left = next_left > left ? next_left : left;
      right = next_right > right ? next_right : right;
    }
    StoreVector(maxima + column, left);
    StoreVector(maxima + column + kSize, right);
    column += 2 * kSize;
  } while (column < width);
}

// greater_counts[i] = the number of `values` that are greater than values[i].
template <typename T>
void CountGreater(const T* values, int64_t count, uint32_t* greater_counts) {
  constexpr size_t kSize = kSearchLanes<T>;
  using Counts = typename VectorOf<uint32_t, kSize>::Type;
  for (int64_t first = 0; first < count; first += 2 * kSize) {
    const auto left = LoadVector<kSize>(values + first);
    const auto right = LoadVector<kSize>(values + first + kSize);
    decltype(left < right) left_counts{};
    decltype(left < right) right_counts{};
#pragma GCC unroll 1
    for (int64_t i = 0; i < count; ++i) {
      left_counts -= left < values[i];  // A vector comparison yields -1 for true.
      right_counts -= right < values[i];
    }
    StoreVector(greater_counts + first, __builtin_convertvector(left_counts, Counts));
    StoreVector(greater_counts + first + kSize, __builtin_convertvector(right_counts, Counts));
  }
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
