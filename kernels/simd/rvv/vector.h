// Type-generic wrappers for RVV intrinsics. kLmul (1 or 2) is the LMUL of 32-bit elements; other
// element widths use the LMUL that gives the same number of lanes.
#pragma once

#include <riscv_vector.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/common/semiring.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// Returns the vl that the hardware grants for `count` remaining elements.
template <int kLmul>
size_t SetVectorLength(int64_t count) {
  return kLmul == 1 ? __riscv_vsetvl_e32m1(count) : __riscv_vsetvl_e32m2(count);
}

// Covers [0, count) with calls `step(i, vl)`, each for the elements [i, i + vl). If `count` is 0,
// makes one call with vl = 0.
template <int kLmul, typename Step>
[[gnu::always_inline]] inline void StripMine(int64_t count, const Step& step) {
  int64_t i = 0;
  do {
    const size_t vl = SetVectorLength<kLmul>(count - i);
    step(i, vl);
    i += static_cast<int64_t>(vl);
  } while (i < count);
}

// As StripMine, for a `count` that usually fits one vector. The first iteration is peeled, so that
// it needs no address arithmetic.
template <int kLmul, typename Step>
[[gnu::always_inline, gnu::flatten]] inline void StripMineShort(int64_t count, const Step& step) {
  const size_t first = SetVectorLength<kLmul>(count);
  step(0, first);
  for (auto i = static_cast<int64_t>(first); i < count;) [[unlikely]] {
    const size_t vl = SetVectorLength<kLmul>(count - i);
    step(i, vl);
    i += static_cast<int64_t>(vl);
  }
}

#define SPARSEWIRE_LOAD_AND_SPLAT(T, load, splat, narrow, wide) \
  template <int kLmul>                                          \
  auto Load(const T* from, size_t vl) {                         \
    if constexpr (kLmul == 1) {                                 \
      return __riscv_##load##_v_##narrow(from, vl);             \
    } else {                                                    \
      return __riscv_##load##_v_##wide(from, vl);               \
    }                                                           \
  }                                                             \
  template <int kLmul>                                          \
  auto Splat(T value, size_t vl) {                              \
    if constexpr (kLmul == 1) {                                 \
      return __riscv_##splat##_##narrow(value, vl);             \
    } else {                                                    \
      return __riscv_##splat##_##wide(value, vl);               \
    }                                                           \
  }
SPARSEWIRE_LOAD_AND_SPLAT(float, vle32, vfmv_v_f, f32m1, f32m2)
SPARSEWIRE_LOAD_AND_SPLAT(double, vle64, vfmv_v_f, f64m2, f64m4)
SPARSEWIRE_LOAD_AND_SPLAT(int8_t, vle8, vmv_v_x, i8mf4, i8mf2)
SPARSEWIRE_LOAD_AND_SPLAT(int32_t, vle32, vmv_v_x, i32m1, i32m2)
SPARSEWIRE_LOAD_AND_SPLAT(int64_t, vle64, vmv_v_x, i64m2, i64m4)
SPARSEWIRE_LOAD_AND_SPLAT(uint8_t, vle8, vmv_v_x, u8mf4, u8mf2)
SPARSEWIRE_LOAD_AND_SPLAT(uint32_t, vle32, vmv_v_x, u32m1, u32m2)
SPARSEWIRE_LOAD_AND_SPLAT(uint64_t, vle64, vmv_v_x, u64m2, u64m4)
#undef SPARSEWIRE_LOAD_AND_SPLAT

// Converts a vector of T to a vector of SumOf<T>.
template <typename T, typename Vector>
auto WidenToSum(Vector values, size_t vl) {
  if constexpr (std::is_same_v<T, int8_t>) {
    return __riscv_vsext_vf4(values, vl);
  } else {
    return values;
  }
}

template <int kLmul, typename T>
auto LoadWidened(const T* from, size_t vl) {
  return WidenToSum<T>(Load<kLmul>(from, vl), vl);
}

// Loads from[0], from[stride], … into the same number of lanes as Load<1>, widened to SumOf<T>.
template <typename T>
auto LoadStrided(const T* from, int64_t stride, size_t vl) {
  const ptrdiff_t bytes = stride * int64_t{sizeof(T)};
  if constexpr (std::is_same_v<T, int8_t>) {
    return WidenToSum<T>(__riscv_vlse8_v_i8mf4(from, bytes, vl), vl);
  } else if constexpr (std::is_same_v<T, float>) {
    return __riscv_vlse32_v_f32m1(from, bytes, vl);
  } else if constexpr (std::is_same_v<T, double>) {
    return __riscv_vlse64_v_f64m2(from, bytes, vl);
  } else {
    return __riscv_vlse32_v_i32m1(from, bytes, vl);
  }
}

template <typename T, typename Vector>
void Store(T* to, Vector vector, size_t vl) {
  if constexpr (sizeof(T) == 1) {
    __riscv_vse8(to, vector, vl);
  } else if constexpr (sizeof(T) == 4) {
    __riscv_vse32(to, vector, vl);
  } else {
    __riscv_vse64(to, vector, vl);
  }
}

// Converts indices into an array of T to the byte offsets of an indexed access. They have 32 bits,
// and so wrap at 4 GiB.
template <typename T, typename IndexVector>
IndexVector ToByteOffsets(IndexVector indices, size_t vl) {
  static_assert(std::has_single_bit(sizeof(T)));
  constexpr int kShift = std::countr_zero(sizeof(T));
  return kShift == 0 ? indices : __riscv_vsll(indices, kShift, vl);
}

// Returns the low 16 bits of columns - base, in half as many registers.
template <typename ColumnVector>
auto ToShortKeys(ColumnVector columns, uint32_t base, size_t vl) {
  return __riscv_vsub(__riscv_vncvt_x(columns, vl), static_cast<uint16_t>(base), vl);
}

// Loads from[indices] and widens the values to SumOf<T>.
template <typename T, typename IndexVector>
auto GatherWidened(const T* from, IndexVector indices, size_t vl) {
  return WidenToSum<T>(__riscv_vluxei32(from, ToByteOffsets<T>(indices, vl), vl), vl);
}

// The RVV forms of the operators in common/semiring.h, on elements of type T. `y` is a vector or a
// scalar.
#define SPARSEWIRE_DEFINE_OPERATOR(Operator, integer_intrinsic, float_intrinsic) \
  template <typename T, typename Vector>                                         \
  Vector ApplyOperator(Operator, Vector x, auto y, size_t vl) {                  \
    if constexpr (std::is_integral_v<T>) {                                       \
      return integer_intrinsic(x, y, vl);                                        \
    } else {                                                                     \
      return float_intrinsic(x, y, vl);                                          \
    }                                                                            \
  }
SPARSEWIRE_DEFINE_OPERATOR(Plus, __riscv_vadd, __riscv_vfadd)
SPARSEWIRE_DEFINE_OPERATOR(Times, __riscv_vmul, __riscv_vfmul)
SPARSEWIRE_DEFINE_OPERATOR(Min, __riscv_vmin, __riscv_vfmin)
SPARSEWIRE_DEFINE_OPERATOR(Max, __riscv_vmax, __riscv_vfmax)
#undef SPARSEWIRE_DEFINE_OPERATOR

// x ⊕ y.
template <typename S, typename Vector>
Vector Add(Vector x, Vector y, size_t vl) {
  return ApplyOperator<typename S::Sum>(typename S::AddOperator(), x, y, vl);
}

// a ⊗ b, where `a` is a vector or a scalar. The intrinsics take a scalar only as their second
// operand, so ⊗ must be commutative.
template <typename S, typename Vector>
Vector Multiply(auto a, Vector b, size_t vl) {
  return ApplyOperator<typename S::Sum>(typename S::MultiplyOperator(), b, a, vl);
}

// The mask of the lanes of `x` that hold the identity of ⊕.
template <typename S, typename Vector>
auto FindIdentityLanes(Vector x, size_t vl) {
  if constexpr (std::is_integral_v<typename S::Sum>) {
    return __riscv_vmseq(x, S::kIdentity, vl);
  } else if constexpr (__builtin_isnan(S::kIdentity)) {
    return __riscv_vmfne(x, x, vl);
  } else {
    return __riscv_vmfeq(x, S::kIdentity, vl);
  }
}

// sums ⊕ a ⊗ b, where `a` is a vector or a scalar.
template <typename S, typename Vector>
Vector AddProducts(Vector sums, auto a, Vector b, size_t vl) {
  if constexpr (!S::kIsArithmetic) {
    return Add<S>(sums, Multiply<S>(a, b, vl), vl);
  } else if constexpr (std::is_integral_v<typename S::Sum>) {
    return __riscv_vmacc(sums, a, b, vl);
  } else {
    return __riscv_vfmacc(sums, a, b, vl);
  }
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
