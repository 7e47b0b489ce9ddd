// Compile-time loop unrolling with parameter packs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace sparsewire::kernels::SPARSEWIRE_ISA {

template <size_t... kIndex>
using Indices = std::index_sequence<kIndex...>;

// Calls `use(make(0), …, make(kCount - 1))`. A parameter pack replaces an array here, because RVV
// register types cannot be array elements.
template <size_t kCount, typename Make, typename Use>
[[gnu::always_inline]] inline void CallWithValues(const Make& make, const Use& use) {
  [&]<size_t... kIndex>(Indices<kIndex...>) __attribute__((always_inline)) {
    use(make(int64_t{kIndex})...);
  }(std::make_index_sequence<kCount>());
}

// An unrolled loop over [0, count). Each call `step(i, Indices<0, …, n - 1>())` handles the
// iterations [i, i + n), with n = kUnroll first, and then n = 4, 2 and 1 for the remainder.
//
// Callers expand the pack once for each stage, as in `T x[] = {array[i + kIndex]...};`. All n loads
// are then issued before the first use, which an in-order core needs in order to overlap them.
template <size_t kUnroll, typename Step>
[[gnu::always_inline, gnu::flatten]] inline void ForEachUnrolled(int64_t count, const Step& step) {
  static_assert(kUnroll == 2 || kUnroll == 4 || kUnroll == 8);
  int64_t i = 0;
  const int64_t unrolled_end = count & -int64_t{kUnroll};
#pragma GCC unroll 1
  for (; i != unrolled_end; i += kUnroll) {
    step(i, std::make_index_sequence<kUnroll>());
  }
  const auto run_remainder = [&]<size_t kSize>(Indices<kSize>)
                                 __attribute__((always_inline, flatten)) {
                                   if constexpr (kSize < kUnroll) {
                                     if ((count & kSize) == 0) return;
                                     step(i, std::make_index_sequence<kSize>());
                                     i += kSize;
                                   }
                                 };
  run_remainder(Indices<4>());
  run_remainder(Indices<2>());
  run_remainder(Indices<1>());
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
