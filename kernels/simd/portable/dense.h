// The portable SIMD primitives of SpMM, and their contracts. `Lanes` is a vector of kCount values,
// which the compiler keeps in SIMD registers, or in scalar registers if the ISA has none.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/common/target.h"
#include "kernels/csr.h"
#include "kernels/simd/portable/vector.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA::dense {

inline constexpr bool kHasVariableLaneCount = false;

template <typename T, int kCount>
struct Lanes {
  using Value = T;
  using Vector [[gnu::vector_size(kCount * sizeof(T))]] = T;

  // Whether one vector may exceed a cache line.
  static constexpr bool kSpansLines = kCount * sizeof(T) > kCacheLineBytes;

  // Whether a cache miss of a load delays all later loads.
  static constexpr bool kBlocksOnMiss = false;

  static int64_t GetMaxCount() { return kCount; }
  int64_t count() const { return kCount; }

  // Returns the first `count` lanes. Unless kHasVariableLaneCount, that must be all lanes.
  Lanes WithCount(int64_t /*count*/) const { return {}; }

  Vector MakeZero() const { return Vector{}; }
  // Load(), Gather() and GatherRows() convert narrower source values to T.
  Vector Load(const auto* source) const {
    return MakeVector([&](size_t lane) { return source[lane]; });
  }
  void Store(T* destination, Vector vector) const {
    __builtin_memcpy(__builtin_assume_aligned(destination, sizeof(T)), &vector, sizeof(vector));
  }
  Vector Add(Vector x, Vector y) const { return x + y; }

  // Returns sums + a · b, where `a` is a vector or a scalar.
  Vector MultiplyAdd(Vector sums, auto a, Vector b) const { return sums + a * b; }

  // MultiplyAdd() that preserves the lanes of `sums` from count() on.
  Vector MultiplyAddPrefix(Vector sums, auto a, Vector b) const { return sums + a * b; }

  T ReduceSum(Vector vector) const {
    T total = vector[0];
    for (int lane = 1; lane < kCount; ++lane) total += vector[lane];
    return total;
  }

  // Gather() returns base[indices[lane]] in each lane, for the result of LoadIndices() with a base
  // of the same type. The indices are uint16 or uint32, and their byte offsets must fit 32 bits.
  auto LoadIndices(const auto* /*base*/, const auto* indices) const { return indices; }
  Vector Gather(const auto* base, const auto* indices) const {
    return MakeVector([&](size_t lane) { return base[indices[lane]]; });
  }

  // Does both steps at once.
  Vector GatherRows(const auto* source, const uint32_t* rows) const { return Gather(source, rows); }

  // These load and store each lane at offsets[lane] bytes from `y`. Stored lanes with the same
  // offset must hold the same value.
  Vector GatherBytes(const T* y, const uint16_t* offsets) const {
    return MakeVector([&](size_t lane) {
      return *reinterpret_cast<const T*>(reinterpret_cast<const std::byte*>(y) + offsets[lane]);
    });
  }
  void ScatterBytes(T* y, const uint16_t* offsets, Vector vector) const {
#pragma GCC unroll 8
    for (int lane = 0; lane < kCount; ++lane) {
      *reinterpret_cast<T*>(reinterpret_cast<std::byte*>(y) + offsets[lane]) = vector[lane];
    }
  }

 private:
  [[gnu::always_inline]] static Vector MakeVector(const auto& value) {
    return [&]<size_t... kLane>(std::index_sequence<kLane...>) {
      return Vector{value(kLane)...};
    }(std::make_index_sequence<kCount>());
  }
};

// Lanes that exceed a SIMD register are split into halves; see VectorPair.
template <typename T, int kCount>
  requires(kHasFixedSizeSimd && kCount * sizeof(T) > kRegisterBytes)
struct Lanes<T, kCount> {
  static constexpr int kHalfCount = kCount / 2;
  static constexpr Lanes<T, kHalfCount> kHalf{};

  using Value = T;
  using Vector = VectorPair<typename Lanes<T, kHalfCount>::Vector>;

  static constexpr bool kSpansLines = kCount * sizeof(T) > kCacheLineBytes;

  static int64_t GetMaxCount() { return kCount; }
  int64_t count() const { return kCount; }

  Vector MakeZero() const { return {kHalf.MakeZero(), kHalf.MakeZero()}; }
  Vector Load(const auto* source) const {
    return {kHalf.Load(source), kHalf.Load(source + kHalfCount)};
  }
  Vector GatherRows(const auto* source, const uint32_t* rows) const {
    return {kHalf.GatherRows(source, rows), kHalf.GatherRows(source, rows + kHalfCount)};
  }
  void Store(T* destination, Vector vector) const { StoreVector(destination, vector); }
  Vector Add(Vector x, Vector y) const { return x + y; }
  Vector MultiplyAdd(Vector sums, T a, Vector b) const { return sums + a * b; }
  T ReduceSum(Vector vector) const { return kHalf.ReduceSum(vector.low + vector.high); }
};

// The widest vectors for which all accumulators of a block of kRows rows fit in registers.
template <typename T, int kRows>
using SliceLanes = Lanes<T, kHasFixedSizeSimd ? 32 / sizeof(T) : (kRows <= 2 ? 4 : 2)>;
template <typename T>
using RowLanes = SliceLanes<T, 1>;  // For consecutive entries of a CSR row.
template <typename T, int kRows>
using PanelLanes = Lanes<T, kHasFixedSizeSimd ? (kRows <= 2 ? 128 : 64) / sizeof(T)
                                              : (kRows <= 2 ? 16 / kRows : 4)>;

// Calls `process(lanes, first)` for consecutive parts of [first, end), and halves the vector
// width for the remainder.
template <typename T, int kCount, typename Process>
[[gnu::always_inline]] inline void StripMine(Lanes<T, kCount> lanes, int64_t first, int64_t end,
                                             const Process& process) {
  for (; first + kCount <= end; first += kCount) process(lanes, first);
  if constexpr (kCount > 1) StripMine(Lanes<T, kCount / 2>(), first, end, process);
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA::dense
