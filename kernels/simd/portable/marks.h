// Primitives on arrays of marks: bytes that are 0 or kMark, and are read one aligned word at a
// time. Only AVX2 defines the functions, so they may be called only if kHasSimdMarks.
#pragma once

#include <cstdint>

namespace sparsewire::kernels::SPARSEWIRE_ISA {

inline constexpr bool kHasSimdMarks = false;

// Whether one of the kMarksPerWord bytes at `word` is kMark.
bool HasMark(const uint8_t* word);

// Clears the word at marks + first, which must have a mark. Writes the indices of its marks in
// increasing order, and returns their end. It may write 8 indices past that end.
uint32_t* DrainMarkWord(uint8_t* marks, uint32_t first, uint32_t* to);

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
