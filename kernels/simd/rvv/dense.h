// The RVV primitives of SpMM, on groups of kLmul registers. portable/dense.h states the contracts.
#pragma once

#include <algorithm>

#include "kernels/simd/rvv/vector.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA::dense {

// Wraps the intrinsics that have no overloaded form, because their arguments do not imply a type.
template <typename T, int kLmul>
struct Registers;

#define SPARSEWIRE_REGISTERS(T, bits, splat, type, lmul, words, halves, bytes)                 \
  template <>                                                                                  \
  struct Registers<T, lmul> {                                                                  \
    static size_t GetMaxCount() { return __riscv_vsetvlmax_e##bits##m##lmul(); }               \
    static auto MakeZero(size_t vl) { return __riscv_##splat##_##type##bits##m##lmul(0, vl); } \
    static auto Load(const T* source, size_t vl) {                                             \
      return __riscv_vle##bits##_v_##type##bits##m##lmul(source, vl);                          \
    }                                                                                          \
    static auto Load(const int8_t* source, size_t vl) {                                        \
      return __riscv_vsext_vf4(__riscv_vle8_v_i8##bytes(source, vl), vl);                      \
    }                                                                                          \
    static auto LoadUnsigned(const uint32_t* source, size_t vl) {                              \
      return __riscv_vle32_v_u32##words(source, vl);                                           \
    }                                                                                          \
    static auto LoadUnsigned(const uint16_t* source, size_t vl) {                              \
      return __riscv_vle16_v_u16##halves(source, vl);                                          \
    }                                                                                          \
  };
#define SPARSEWIRE_REGISTERS_OF_EACH_TYPE(lmul, half, quarter)                \
  SPARSEWIRE_REGISTERS(float, 32, vfmv_v_f, f, lmul, m##lmul, half, quarter)  \
  SPARSEWIRE_REGISTERS(int32_t, 32, vmv_v_x, i, lmul, m##lmul, half, quarter) \
  SPARSEWIRE_REGISTERS(double, 64, vfmv_v_f, f, lmul, half, quarter, quarter)
SPARSEWIRE_REGISTERS_OF_EACH_TYPE(1, mf2, mf4)
SPARSEWIRE_REGISTERS_OF_EACH_TYPE(2, m1, mf2)
SPARSEWIRE_REGISTERS_OF_EACH_TYPE(4, m2, m1)
#undef SPARSEWIRE_REGISTERS_OF_EACH_TYPE
#undef SPARSEWIRE_REGISTERS

inline constexpr bool kHasVariableLaneCount = true;

template <typename T, int kLmul>
struct Lanes {
  using Value = T;
  using Group = Registers<T, kLmul>;
  using Vector = decltype(Group::MakeZero(0));
  using Offsets = decltype(Group::LoadUnsigned(static_cast<const uint32_t*>(nullptr), 0));

  static constexpr bool kSpansLines = kLmul > 2;
  static constexpr bool kBlocksOnMiss = true;

  static int64_t GetMaxCount() { return static_cast<int64_t>(Group::GetMaxCount()); }
  int64_t count() const { return static_cast<int64_t>(vl); }

  Lanes WithCount(int64_t count) const { return {static_cast<size_t>(count)}; }

  Vector MakeZero() const { return Group::MakeZero(vl); }
  Vector Load(const auto* source) const { return Group::Load(source, vl); }
  void Store(T* destination, Vector vector) const {
    SPARSEWIRE_ISA::Store(destination, vector, vl);
  }
  Vector Add(Vector x, Vector y) const { return SPARSEWIRE_ISA::Add<PlusTimes<T>>(x, y, vl); }

  Vector MultiplyAdd(Vector sums, auto a, Vector b) const {
    return AddProducts<PlusTimes<T>>(sums, a, b, vl);
  }

  Vector MultiplyAddPrefix(Vector sums, auto a, Vector b) const {
    if constexpr (std::is_integral_v<T>) {
      return __riscv_vmacc_tu(sums, a, b, vl);
    } else {
      return __riscv_vfmacc_tu(sums, a, b, vl);
    }
  }

  T ReduceSum(Vector vector) const {
    const auto zero = Registers<T, 1>::MakeZero(1);
    if constexpr (std::is_integral_v<T>) {
      return __riscv_vmv_x(__riscv_vredsum(vector, zero, vl));
    } else {
      return __riscv_vfmv_f(__riscv_vfredusum(vector, zero, vl));
    }
  }

  template <typename In, typename Index>
  Offsets LoadIndices(const In* /*base*/, const Index* source) const {
    const auto indices = Group::LoadUnsigned(source, vl);
    if constexpr (sizeof(Index) == sizeof(uint16_t)) {
      return __riscv_vwmulu(indices, sizeof(In), vl);
    } else {
      return ToByteOffsets<In>(indices, vl);
    }
  }
  template <typename In>
  Vector Gather(const In* base, Offsets offsets) const {
    return WidenToSum<In>(__riscv_vluxei32(base, offsets, vl), vl);
  }

  Vector GatherRows(const auto* source, const uint32_t* rows) const {
    return Gather(source, LoadIndices(source, rows));
  }

  Vector GatherBytes(const T* y, const uint16_t* offsets) const {
    return __riscv_vluxei16(y, Group::LoadUnsigned(offsets, vl), vl);
  }
  void ScatterBytes(T* y, const uint16_t* offsets, Vector vector) const {
    __riscv_vsuxei16(y, Group::LoadUnsigned(offsets, vl), vector, vl);
  }

  size_t vl = Group::GetMaxCount();
};

// More lanes amortize the fixed cost of a gather, but need more padding. Blocks of several rows
// already share their gathers, and the accumulators of the tallest fill the registers.
template <typename T, int kRows>
using SliceLanes = Lanes<T, kRows == 1 || (sizeof(T) == 8 && kRows <= 2) ? 4 : 2>;

template <typename T>
using RowLanes = Lanes<T, 2>;

// A larger LMUL is no faster: at this one, vector instructions already overlap all scalar work.
template <typename T, int kRows>
using PanelLanes = Lanes<T, 4>;

// The cost of an instruction follows LMUL and not vl, so the remainder uses the smallest LMUL that
// holds it.
template <typename T, int kLmul, typename Process>
[[gnu::always_inline]] inline void StripMine(Lanes<T, kLmul> lanes, int64_t first, int64_t end,
                                             const Process& process) {
  const int64_t max_count = lanes.GetMaxCount();
  for (; end - first > (kLmul > 1 ? max_count / 2 : 0); first += max_count) {
    process(Lanes<T, kLmul>{static_cast<size_t>(std::min(max_count, end - first))}, first);
  }
  if constexpr (kLmul > 1) StripMine(Lanes<T, kLmul / 2>(), first, end, process);
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA::dense
