// Semirings as compile-time types, and the dispatch from ValueType and Semiring to those types.
// A template parameter named S is always an instance of SemiringOf.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <limits>
#include <type_traits>

#include "sparsewire/types.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// The type in which products of T are summed.
template <typename T>
using SumOf = std::conditional_t<std::is_same_v<T, int8_t>, int32_t, T>;

// The operators, in their scalar form. Plus and Times also accept fixed-size vectors. A backend
// with intrinsics overloads ApplyOperator for each of them.

struct Plus {
  template <typename T>
  static constexpr T kIdentity = 0;
  static constexpr auto Apply(auto x, auto y) { return x + y; }
  static bool IsIdentity(auto x) { return x == 0; }
};

struct Times {
  static constexpr auto Apply(auto x, auto y) { return x * y; }
};

// Ignores a NaN operand, as std::fmin and std::fmax do, so NaN is the floating-point identity.
template <bool kIsMax>
struct Extremum {
  template <typename T, typename Limits = std::numeric_limits<T>>
  static constexpr T kIdentity = !std::is_integral_v<T> ? Limits::quiet_NaN()
                                 : kIsMax               ? Limits::min()
                                                        : Limits::max();

  template <typename T>
  static T Apply(T x, T y) {
    return (kIsMax ? x >= y : x <= y) || IsNan(y) ? x : y;
  }

  template <typename T>
  static bool IsIdentity(T x) {
    return std::is_integral_v<T> ? x == kIdentity<T> : IsNan(x);
  }

 private:
  static bool IsNan(auto x) { return x != x; }  // NOLINT(misc-redundant-expression)
};

using Min = Extremum<false>;
using Max = Extremum<true>;

// The semiring (⊕, ⊗) = (AddOp, MultiplyOp) on operands of type T.
template <typename T, typename AddOp, typename MultiplyOp>
struct SemiringOf {
  using Operand = T;
  using Sum = SumOf<T>;
  using AddOperator = AddOp;
  using MultiplyOperator = MultiplyOp;

  static constexpr Sum kIdentity = AddOp::template kIdentity<Sum>;

  // Ordinary arithmetic: it has a fused multiply-add, and a sum of products of ones is a count.
  static constexpr bool kIsArithmetic =
      std::is_same_v<AddOp, Plus> && std::is_same_v<MultiplyOp, Times>;

  static constexpr auto Multiply(auto a, auto b) { return MultiplyOp::Apply(a, b); }
  static Sum Add(Sum x, Sum y) { return AddOp::Apply(x, y); }
  static bool IsIdentity(Sum x) { return AddOp::IsIdentity(x); }
};

template <typename T>
using PlusTimes = SemiringOf<T, Plus, Times>;
template <typename T>
using MinPlus = SemiringOf<T, Min, Plus>;

// Calls `function(SemiringTemplate<T>{})`, where T is the C++ type of the operand type `type`.
template <template <typename> class SemiringTemplate, typename Function>
auto DispatchOperandType(ValueType type, const Function& function) {
  switch (type) {
    case ValueType::kF32:
      return function(SemiringTemplate<float>{});
    case ValueType::kF64:
      return function(SemiringTemplate<double>{});
    case ValueType::kI8:
      return function(SemiringTemplate<int8_t>{});
    default:
      break;  // See HasSpecializedKernels().
  }
  std::abort();
}

// Calls `function(S{})`, where S implements `semiring` on operands of `type`.
template <typename Function>
auto DispatchSemiring(Semiring semiring, ValueType type, const Function& function) {
  switch (semiring) {
    case Semiring::kPlusTimes:
      return DispatchOperandType<PlusTimes>(type, function);
    case Semiring::kMinPlus:
      return DispatchOperandType<MinPlus>(type, function);
    default:
      break;  // See HasSpecializedKernels().
  }
  std::abort();
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
