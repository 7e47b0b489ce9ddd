// The AVX2 operations that the compiler's vector extension cannot express: lane masks and
// compression. Indexed loads use scalar instructions, because the gather instructions are slower
// on AMD cores, and on Intel cores whose microcode mitigates Gather Data Sampling.
#pragma once

#include <immintrin.h>

#include <bit>
#include <cstddef>
#include <cstdint>

#include "kernels/simd/portable/vector.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// Bit i of the result is set if lane i equals zero.
inline unsigned FindZeroLanes(__m128 values) {
  return _mm_movemask_ps(_mm_cmp_ps(values, _mm_setzero_ps(), _CMP_EQ_OQ));
}
inline unsigned FindZeroLanes(__m256d values) {
  return _mm256_movemask_pd(_mm256_cmp_pd(values, _mm256_setzero_pd(), _CMP_EQ_OQ));
}

// For each mask of kLaneCount lanes, the permutation of 32-bit words that moves the selected lanes
// to the front.
template <int kLaneCount, int kWordsPerLane, typename Index>
struct CompressTable {
  consteval CompressTable() {
    for (int mask = 0; mask < 1 << kLaneCount; ++mask) {
      for (int word = 0, size = 0; word < kLaneCount * kWordsPerLane; ++word) {
        if ((mask >> (word / kWordsPerLane) & 1) != 0) {
          indices[mask][size++] = static_cast<Index>(word);
        }
      }
    }
  }

  alignas(32) Index indices[1 << kLaneCount][kLaneCount * kWordsPerLane] = {};
};

// Stores the lanes of `vector` whose bit in `mask` is set, consecutively, and returns their end.
// It writes a whole vector.
template <typename T, typename Vector>
[[gnu::always_inline]] inline T* StoreCompressed(T* to, Vector vector, unsigned mask) {
  constexpr int kLaneCount = sizeof(Vector) / sizeof(T);
  if constexpr (sizeof(Vector) == sizeof(__m128)) {
    static constexpr CompressTable<kLaneCount, sizeof(T) / 4, uint32_t> kTable;
    const auto indices = std::bit_cast<__m128i>(LoadVector<4>(kTable.indices[mask]));
    StoreVector(to, _mm_permutevar_ps(std::bit_cast<__m128>(vector), indices));
  } else {
    // Bytes keep the 256 permutations of 8 lanes within 2 KiB.
    static constexpr CompressTable<kLaneCount, sizeof(T) / 4, uint8_t> kTable;
    const __m256i indices = _mm256_cvtepu8_epi32(_mm_loadu_si64(kTable.indices[mask]));
    StoreVector(to, _mm256_permutevar8x32_epi32(std::bit_cast<__m256i>(vector), indices));
  }
  return to + std::popcount(mask);
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
