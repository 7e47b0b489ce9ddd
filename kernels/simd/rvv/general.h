// The RVV primitives of the general kernels. Complex values are split into a vector of real parts
// and a vector of imaginary parts by segment loads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/common/general_semiring.h"
#include "kernels/simd/rvv/vector.h"
#include "kernels/simd/scalar.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// Vectors of T with as many lanes as LMUL 1 has for 32-bit elements. Offsets are in bytes.
template <typename T>
struct GeneralLanes {
  static auto Load(const T* from, size_t vl) { return SPARSEWIRE_ISA::Load<1>(from, vl); }
  static auto Splat(T value, size_t vl) { return SPARSEWIRE_ISA::Splat<1>(value, vl); }
  static void Store(T* to, auto vector, size_t vl) { SPARSEWIRE_ISA::Store(to, vector, vl); }
  static auto Gather(const T* from, vuint32m1_t offsets, size_t vl) {
    return __riscv_vluxei32(from, offsets, vl);
  }
  static void Scatter(T* to, vuint32m1_t offsets, auto vector, size_t vl) {
    __riscv_vsuxei32(to, offsets, vector, vl);
  }
  template <typename S, typename Vector>
  static Vector MultiplyAdd(Vector sums, T a, Vector b, size_t vl) {
    return AddProducts<S>(sums, a, b, vl);
  }
};

#define SPARSEWIRE_COMPLEX_LANES(T, bits, suffix)                                           \
  template <>                                                                               \
  struct GeneralLanes<Complex<T>> {                                                         \
    static auto Load(const Complex<T>* from, size_t vl) {                                   \
      return __riscv_vlseg2e##bits##_v_##suffix##x2(&from->real, vl);                       \
    }                                                                                       \
    static auto Splat(Complex<T> value, size_t vl) {                                        \
      return __riscv_vcreate_v_##suffix##x2(SPARSEWIRE_ISA::Splat<1>(value.real, vl),       \
                                            SPARSEWIRE_ISA::Splat<1>(value.imag, vl));      \
    }                                                                                       \
    static void Store(Complex<T>* to, auto vector, size_t vl) {                             \
      __riscv_vsseg2e##bits(&to->real, vector, vl);                                         \
    }                                                                                       \
    static auto Gather(const Complex<T>* from, vuint32m1_t offsets, size_t vl) {            \
      return __riscv_vluxseg2ei32(&from->real, offsets, vl);                                \
    }                                                                                       \
    static void Scatter(Complex<T>* to, vuint32m1_t offsets, auto vector, size_t vl) {      \
      __riscv_vsuxseg2ei32(&to->real, offsets, vector, vl);                                 \
    }                                                                                       \
    template <typename S, typename Vector>                                                  \
    static Vector MultiplyAdd(Vector sums, Complex<T> a, Vector b, size_t vl) {             \
      const auto b_real = __riscv_vget_##suffix(b, 0);                                      \
      const auto b_imag = __riscv_vget_##suffix(b, 1);                                      \
      const auto real = __riscv_vfmacc(__riscv_vget_##suffix(sums, 0), a.real, b_real, vl); \
      const auto imag = __riscv_vfmacc(__riscv_vget_##suffix(sums, 1), a.real, b_imag, vl); \
      return __riscv_vcreate_v_##suffix##x2(__riscv_vfnmsac(real, a.imag, b_imag, vl),      \
                                            __riscv_vfmacc(imag, a.imag, b_real, vl));      \
    }                                                                                       \
  };
SPARSEWIRE_COMPLEX_LANES(float, 32, f32m1)
SPARSEWIRE_COMPLEX_LANES(double, 64, f64m2)
#undef SPARSEWIRE_COMPLEX_LANES

// sums[positions[column] - row.base] ⊕= row.factor ⊗ value, for each entry of the nonempty `row`.
// The positions must increase with the columns, and all byte offsets must fit 32 bits.
template <typename S>
[[gnu::always_inline]] inline void AccumulateByPosition(const ScaledRow<S>& row,
                                                        const uint32_t* positions,
                                                        typename S::Sum* sums) {
  using Lanes = GeneralLanes<typename S::Sum>;
  StripMine<1>(row.count, [&](int64_t i, size_t vl) {
    const auto values = Lanes::Load(row.values + i, vl);
    const uint32_t first = positions[row.columns[i]];
    if (positions[row.columns[i + vl - 1]] - first < vl) {  // The sums are consecutive.
      auto* const run = sums + (first - row.base);
      return Lanes::Store(
          run, Lanes::template MultiplyAdd<S>(Lanes::Load(run, vl), row.factor, values, vl), vl);
    }
    const auto indices =
        __riscv_vsub(GatherWidened(positions, Load<1>(row.columns + i, vl), vl), row.base, vl);
    const auto offsets = ToByteOffsets<typename S::Sum>(indices, vl);
    const auto old_sums = Lanes::Gather(sums, offsets, vl);
    Lanes::Scatter(sums, offsets, Lanes::template MultiplyAdd<S>(old_sums, row.factor, values, vl),
                   vl);
  });
}

// y[j] = identity ⊕ the ⊕ of row.values[i] ⊗ x[row.columns[i] · stride + j], for j < width. The
// identity is passed as row.factor.
template <typename S>
[[gnu::always_inline]] inline void MultiplyRowByVectors(const ScaledRow<S>& row,
                                                        const typename S::Sum* x, int64_t stride,
                                                        int64_t width, typename S::Sum* y) {
  using Lanes = GeneralLanes<typename S::Sum>;
  StripMine<1>(width, [&](int64_t first, size_t vl) {
    auto sums = Lanes::Splat(row.factor, vl);
    for (int64_t i = 0; i < row.count; ++i) {
      const auto x_values = Lanes::Load(x + row.columns[i] * stride + first, vl);
      sums = Lanes::template MultiplyAdd<S>(sums, row.values[i], x_values, vl);
    }
    Lanes::Store(y + first, sums, vl);
  });
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
