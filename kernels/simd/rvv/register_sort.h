// TrySortColumns for RVV 1.0: a bitonic sorting network over the lanes of 2 to 16 vectors.
// A key is the 16-bit offset of a column from the row's first, which doubles the number of lanes.
//
// Key e is in lane e / kSize of vector e % kSize. Most stages of the network compare nearby keys,
// which are then in the same lane of two vectors and need no vrgather.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "kernels/simd/network.h"
#include "kernels/simd/rvv/vector.h"
#include "kernels/simd/scalar.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// The lanes of LMUL 1 at VLEN 256. The network is unrolled for this number.
inline constexpr int64_t kRegisterSortLanes = 16;
inline constexpr int64_t kMaxRegisterSortCount = 16 * kRegisterSortLanes;

template <size_t kSize>
class RegisterSorter {
 public:
  // Sorts kSize * kRegisterSortLanes keys in place.
  [[gnu::noinline, gnu::flatten]] static void SortKeys(uint16_t* keys) {
    const auto sort_and_store = [&](auto... loaded) __attribute__((always_inline)) {
      Wires wires = {&loaded...};
      ApplyComparators<MakeOddEvenMergeSort(kSize)>(wires, OrderVectors);
      MergeLanes<1>(wires);
      MergeLanes<2>(wires);
      MergeLanes<4>(wires);
      MergeLanes<8>(wires);
#pragma GCC unroll 8
      for (size_t i = 0; i < kSize; i += 2) {
        __riscv_vssseg2e16(keys + i, kSize * sizeof(*keys),
                           __riscv_vcreate_v_u16m1x2(*wires[i], *wires[i + 1]), kLanes);
      }
    };
    CallWithValues<kSize>(
        [&](int64_t i) { return __riscv_vle16_v_u16m1(keys + i * kLanes, kLanes); },
        sort_and_store);
  }

 private:
  static constexpr size_t kLanes = kRegisterSortLanes;
  using Vector = vuint16m1_t;
  using Wires = Vector* const[kSize];

  [[gnu::always_inline]] static void OrderVectors(Vector& low, Vector& high) {
    const Vector minimum = __riscv_vminu(low, high, kLanes);
    high = __riscv_vmaxu(low, high, kLanes);
    low = minimum;
  }

  // One stage: orders the keys of each pair of lanes i and i ^ kMask. The two keys are in the same
  // vector, or if kMirror, in the vectors j and kSize - 1 - j.
  template <uint16_t kMask, bool kMirror>
  [[gnu::always_inline]] static void OrderLanes(Wires& wires) {
    // Bit i of kUpperLanes is set if i & kBit is nonzero: 0xAAAA, 0xCCCC, 0xF0F0 or 0xFF00.
    constexpr int kBit = std::bit_floor(kMask);
    constexpr uint16_t kUpperLanes = 0xFFFF / ((1 << kBit) + 1) << kBit;
    const vbool16_t is_upper = __riscv_vreinterpret_b16(__riscv_vmv_s_x_u16m1(kUpperLanes, kLanes));
    const Vector partner_lanes = __riscv_vxor(__riscv_vid_v_u16m1(kLanes), kMask, kLanes);
    const auto order_keys = [&](Vector own, Vector other) {
      const Vector partner = __riscv_vrgather(other, partner_lanes, kLanes);
      return __riscv_vmaxu_mu(is_upper, __riscv_vminu(own, partner, kLanes), own, partner, kLanes);
    };
#pragma GCC unroll 8
    for (size_t j = 0; j < kSize / 2; ++j) {
      const Vector x = *wires[j];
      const Vector y = *wires[kSize - 1 - j];
      *wires[j] = order_keys(x, kMirror ? y : x);
      *wires[kSize - 1 - j] = order_keys(y, kMirror ? x : y);
    }
  }

  // Merges pairs of sorted runs of kRun lanes. Ordering each key with its mirror image in the other
  // run makes both runs bitonic.
  template <uint16_t kRun>
  [[gnu::always_inline]] static void MergeLanes(Wires& wires) {
    OrderLanes<2 * kRun - 1, true>(wires);
    if constexpr (kRun > 4) OrderLanes<4, false>(wires);
    if constexpr (kRun > 2) OrderLanes<2, false>(wires);
    if constexpr (kRun > 1) OrderLanes<1, false>(wires);
    ApplyComparators<MakeBitonicMerge(kSize)>(wires, OrderVectors);
  }
};

// The largest key is reserved for padding. At VLEN 128, the network does not fit in the registers.
inline int64_t GetMaxRegisterSortCount(int64_t span) {
  const bool is_supported = span < UINT16_MAX && __riscv_vsetvlmax_e16m1() >= kRegisterSortLanes;
  return is_supported ? kMaxRegisterSortCount : 0;
}

inline int64_t TrySortColumns(const ColumnList& list, uint32_t* to) {
  constexpr int64_t kLanes = kRegisterSortLanes;
  constexpr int64_t kPaddingCount = 4 * kLanes;  // The largest step between network sizes.
  constexpr uint16_t kPaddingKey = UINT16_MAX;
  const int64_t count = list.count;
  const uint32_t base = list.min_column;
  if (count > GetMaxRegisterSortCount(list.max_column - base)) return 0;
  alignas(16) uint16_t keys[kMaxRegisterSortCount + kPaddingCount];
#pragma GCC unroll 1
  for (int64_t i = 0; i < count; i += kLanes) {
    __riscv_vse16(keys + i, ToShortKeys(Load<2>(list.columns + i, kLanes), base, kLanes), kLanes);
  }
  __riscv_vse16(keys + count, __riscv_vmv_v_x_u16m4(kPaddingKey, kPaddingCount), kPaddingCount);
  [&]<size_t... kSize>(Indices<kSize...>) {
    return ((count <= int64_t{kSize} * kLanes && (RegisterSorter<kSize>::SortKeys(keys), true)) ||
            ...);
  }(Indices<2, 4, 6, 8, 12, 16>());
  // Keeps the keys that differ from their successor, which the padding keys do not.
  uint32_t* end = to;
#pragma GCC unroll 1
  for (int64_t i = 0; i < count; i += kLanes) {
    const vuint16m1_t sorted = __riscv_vle16_v_u16m1(keys + i, kLanes);
    const vbool16_t is_kept =
        __riscv_vmsne(sorted, __riscv_vle16_v_u16m1(keys + i + 1, kLanes), kLanes);
    const auto offsets = __riscv_vzext_vf2(__riscv_vcompress(sorted, is_kept, kLanes), kLanes);
    Store(end, __riscv_vadd(offsets, base, kLanes), kLanes);
    end += __riscv_vcpop(is_kept, kLanes);
  }
  return end - to;
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
