// AVX2 overloads of the primitives in portable/sparse.h, which states their contracts.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

#include "kernels/simd/avx2/vector.h"
#include "kernels/simd/portable/sparse.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// Updates 4 sums at a time. The last step overlaps the one before it instead of branching on the
// remainder, whose length is unpredictable.
template <bool kListNew, typename S>
  requires(S::kIsArithmetic && std::floating_point<typename S::Sum>)
[[gnu::always_inline]] inline uint32_t* AccumulateScattered(const ScaledRow<S>& row,
                                                            typename S::Sum* sums, uint32_t* list) {
  constexpr int64_t kLaneCount = 4;
  constexpr unsigned kAllLanes = (1U << kLaneCount) - 1;
  using Sums = typename VectorOf<typename S::Sum, kLaneCount>::Type;
  if (row.count < kLaneCount) return AccumulateScalar<kListNew>(row, sums, list);

  const auto get_sum = [&](int64_t i) -> auto& { return sums[size_t{row.columns[i]} - row.base]; };
  const auto gather_sums = [&](int64_t i) {
    return Sums{get_sum(i), get_sum(i + 1), get_sum(i + 2), get_sum(i + 3)};
  };
  const auto update_sums = [&](int64_t i, Sums old_sums,
                               unsigned listed_lanes) __attribute__((always_inline)) {
    const Sums new_sums = old_sums + row.factor * LoadVector<kLaneCount>(row.values + i);
#pragma GCC unroll 4
    for (int lane = 0; lane < kLaneCount; ++lane) get_sum(i + lane) = new_sums[lane];
    if constexpr (kListNew) {
      list = StoreCompressed(list, LoadVector<kLaneCount>(row.columns + i) - row.base,
                             FindZeroLanes(old_sums) & listed_lanes);
    }
  };
  // Loaded before any update, so that the overlapping lanes compute the same sums again.
  const int64_t last = row.count - kLaneCount;
  const Sums last_sums = gather_sums(last);
  int64_t i = 0;
#pragma GCC unroll 1
  for (; i < last; i += kLaneCount) update_sums(i, gather_sums(i), kAllLanes);
  update_sums(last, last_sums, kAllLanes << (i - last));
  return list;
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
