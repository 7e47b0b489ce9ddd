// The value types and semirings of the general kernels, which compute every combination that has no
// specialized kernel.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <limits>
#include <type_traits>

#include "kernels/common/semiring.h"
#include "kernels/common/target.h"
#include "kernels/common/vector_of.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// Has the layout of std::complex<T>. As in NumPy, a product is four real products, with no special
// case for infinities.
template <typename T>
struct Complex {
  Complex() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr Complex(T real_part, T imaginary_part = 0) : real(real_part), imag(imaginary_part) {}

  friend Complex operator+(Complex x, Complex y) { return {x.real + y.real, x.imag + y.imag}; }

  friend Complex operator*(Complex x, Complex y) {
    return {x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real};
  }

  T real;
  T imag;
};

// Like Complex, but in one SIMD register. The compiler would move the two scalar members of a
// Complex into a register through the stack.
template <typename T>
struct [[gnu::packed, gnu::aligned(alignof(T))]] PackedComplex {
  using Pair = typename VectorOf<T, 2>::Type;

  PackedComplex() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr PackedComplex(T real) : pair{real, 0} {}
  explicit constexpr PackedComplex(Pair parts) : pair(parts) {}

  friend PackedComplex operator+(PackedComplex x, PackedComplex y) {
    return PackedComplex(x.pair + y.pair);
  }

  // Fastest if `x` is the loop invariant.
  friend PackedComplex operator*(PackedComplex x, PackedComplex y) {
    return PackedComplex(x.pair[0] * y.pair + Pair{-x.pair[1], x.pair[1]} *
                                                  __builtin_shufflevector(y.pair, y.pair, 1, 0));
  }

  Pair pair;
};

template <typename T>
using ComplexSum = std::conditional_t<kHasFixedSizeSimd, PackedComplex<T>, Complex<T>>;

// The ⊕ of int64 products, without overflow in any partial sum.
template <typename S>
class ExactSum {
 public:
  void AddProduct(int64_t a, int64_t b) {
    const __int128 term = S::Multiply(static_cast<__int128>(a), static_cast<__int128>(b));
    if constexpr (S::kIsArithmetic) {
      if (__builtin_add_overflow(value_, term, &value_)) wrap_count_ += term < 0 ? -1 : 1;
    } else {
      value_ = is_empty_ ? term : S::AddOperator::Apply(value_, term);
      is_empty_ = false;
    }
  }

  bool fits_int64() const { return wrap_count_ == 0 && value_ == static_cast<int64_t>(value_); }
  int64_t ToInt64() const { return static_cast<int64_t>(value_); }

 private:
  __int128 value_ = S::kIdentity;
  int64_t wrap_count_ = 0;  // The sum is value_ + wrap_count_ · 2¹²⁸.
  bool is_empty_ = true;
};

template <typename AddOp, typename MultiplyOp, typename Function>
auto DispatchGeneralType(ValueType type, const Function& function) {
  if constexpr (std::is_same_v<AddOp, Plus>) {  // The other operators need an order.
    if (type == ValueType::kC64) return function(PlusTimes<ComplexSum<float>>{});
    if (type == ValueType::kC128) return function(PlusTimes<ComplexSum<double>>{});
  }
  if (type == ValueType::kF32) return function(SemiringOf<float, AddOp, MultiplyOp>{});
  if (type == ValueType::kF64) return function(SemiringOf<double, AddOp, MultiplyOp>{});
  if (type == ValueType::kI64) return function(SemiringOf<int64_t, AddOp, MultiplyOp>{});
  std::abort();  // Core widens the other types.
}

// Calls `function(S{})`, where S implements `semiring` on operands of `type`.
template <typename Function>
auto DispatchGeneralSemiring(Semiring semiring, ValueType type, const Function& function) {
  switch (semiring) {
    case Semiring::kPlusTimes:
      return DispatchGeneralType<Plus, Times>(type, function);
    case Semiring::kMinPlus:
      return DispatchGeneralType<Min, Plus>(type, function);
    case Semiring::kMinMax:
      return DispatchGeneralType<Min, Max>(type, function);
    case Semiring::kMinTimes:
      return DispatchGeneralType<Min, Times>(type, function);
    case Semiring::kMaxMin:
      return DispatchGeneralType<Max, Min>(type, function);
    case Semiring::kMaxTimes:
      return DispatchGeneralType<Max, Times>(type, function);
    case Semiring::kMaxPlus:
      return DispatchGeneralType<Max, Plus>(type, function);
    case Semiring::kPlusPair:
    case Semiring::kPlusFirst:
    case Semiring::kPlusSecond:
    case Semiring::kOrAnd:
    case Semiring::kMinFirst:
    case Semiring::kMinSecond:
      break;  // Core passes their SemiringTraits::kernel_semiring.
  }
  std::abort();
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
