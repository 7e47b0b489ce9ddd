// The AVX2 form of the primitives in portable/marks.h, which states their contracts.
#pragma once

#include <bit>
#include <cstdint>

#include "kernels/simd/avx2/vector.h"
#include "kernels/simd/scalar.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

inline constexpr bool kHasSimdMarks = true;

inline bool HasMark(const uint8_t* word) {
  const auto* const halves = reinterpret_cast<const __m256i*>(word);
  return _mm256_movemask_epi8(halves[0] | halves[1]) != 0;
}

inline uint32_t* DrainMarkWord(uint8_t* marks, uint32_t first, uint32_t* to) {
  auto* const halves = reinterpret_cast<__m256i*>(marks + first);
  const auto low = static_cast<uint32_t>(_mm256_movemask_epi8(halves[0]));
  const auto high = static_cast<uint32_t>(_mm256_movemask_epi8(halves[1]));
  halves[0] = halves[1] = __m256i{};
  uint64_t bits = uint64_t{high} << 32 | low;
  if (std::popcount(bits) <= 4) return WriteBitIndices(first, bits, to);
  // A fixed number of steps avoids a second unpredictable branch.
  auto indices = VectorOf<uint32_t, 8>::Type{0, 1, 2, 3, 4, 5, 6, 7} + first;
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i, indices += 8, bits >>= 8) {
    to = StoreCompressed(to, indices, static_cast<uint8_t>(bits));
  }
  return to;
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
