// A lower bound on the k-th largest of an array of values, computed without data-dependent
// branches. The array is read as a row-major table that is a little wider than k. The bound is the
// k-th largest of the column maxima: at least k values reach it, and usually few more.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstdint>

#include "kernels/simd/simd.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// With a width of at least 1.5 k, the bound eliminates some values of any array that is more than
// twice as long as the width.
constexpr int64_t GetTableWidth(int64_t k) { return (k + k / 2 + 15) / 16 * 16; }

inline constexpr int64_t kMaxTableWidth = GetTableWidth(kMaxKernelTopK);

// Returns a value that at least k of `values` equal or exceed, provided that none is NaN.
template <typename T>
T ComputeTopKBound(const T* values, int64_t count, int64_t k) {
  static_assert(kMaxTableWidth < 256, "a column index must fit the low byte of a key");
  const int64_t width = GetTableWidth(k);
  assert(0 < k && k <= kMaxKernelTopK && count >= width);
  T maxima[kMaxTableWidth];
  uint32_t ranks[kMaxTableWidth];  // The number of greater maxima.
  ComputeColumnMaxima(values, count / width, width, maxima);
  CountGreater(maxima, width, ranks);
  // An argmax of the ranks below k, as the maximum of the keys (rank << 8 | column).
  uint32_t max_key = 0;
  for (int64_t first = 0; first < width; first += 16) {
    for (auto column = static_cast<uint32_t>(first), j = 0U; j < 16; ++j) {
      const uint32_t rank = ranks[first + j];
      max_key = std::max(max_key, rank < static_cast<uint32_t>(k) ? rank << 8 | (column + j) : 0);
    }
  }
  return maxima[max_key & 255];
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
