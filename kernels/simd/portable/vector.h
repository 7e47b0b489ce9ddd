// Fixed-size vectors through the compiler's vector extension. They map to SIMD registers if
// kHasFixedSizeSimd, and otherwise to several scalar registers.
#pragma once

#include <cstddef>
#include <cstring>
#include <type_traits>

#include "kernels/common/semiring.h"
#include "kernels/common/target.h"
#include "kernels/common/vector_of.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// Loads kSize values and widens them to SumOf<T>.
template <size_t kSize, typename T>
auto LoadVector(const T* from) {
  typename VectorOf<T, kSize>::Type vector;
  std::memcpy(&vector, __builtin_assume_aligned(from, alignof(T)), sizeof(vector));
  return __builtin_convertvector(vector, typename VectorOf<SumOf<T>, kSize>::Type);
}

template <typename T, typename Vector>
void StoreVector(T* to, Vector vector) {
  std::memcpy(__builtin_assume_aligned(to, alignof(T)), &vector, sizeof(vector));
}

template <typename T>
concept Arithmetic = std::is_arithmetic_v<T>;

// Two vectors that act as one of twice the size. GCC copies a vector type that is wider than a
// register through the stack in small pieces, which makes its loops up to 9 times slower.
template <typename Half>
struct VectorPair {
  Half low;
  Half high;

  friend VectorPair operator+(VectorPair x, VectorPair y) {
    return {x.low + y.low, x.high + y.high};
  }
  friend VectorPair operator+(Arithmetic auto x, VectorPair y) { return {x + y.low, x + y.high}; }
  friend VectorPair operator*(Arithmetic auto x, VectorPair y) { return {x * y.low, x * y.high}; }
};

inline constexpr size_t kRegisterBytes = 32;

// As LoadVector, but a vector that exceeds a SIMD register is split into VectorPairs.
template <size_t kSize, typename T>
auto LoadWideVector(const T* from) {
  if constexpr (kHasFixedSizeSimd && kSize * sizeof(SumOf<T>) > kRegisterBytes) {
    return VectorPair{LoadWideVector<kSize / 2>(from), LoadWideVector<kSize / 2>(from + kSize / 2)};
  } else {
    return LoadVector<kSize>(from);
  }
}

template <typename T, typename Half>
void StoreVector(T* to, VectorPair<Half> pair) {
  StoreVector(to, pair.low);
  StoreVector(to + sizeof(Half) / sizeof(T), pair.high);
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
