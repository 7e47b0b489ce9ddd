// The RVV 1.0 primitive that evaluates one full slice of a ProductIndexMap, one entry of C in each
// lane, for any VLEN. See portable/index_map.h for its contract.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/simd/rvv/vector.h"
#include "kernels/simd/scalar.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

template <typename S, bool kPacked>
[[gnu::always_inline]] inline void SumSlice(const RunArrays<S, kPacked>& run, const uint32_t* slice,
                                            const uint16_t* targets) {
  StripMine<2>(ProductIndexMap::kSlice, [&](int64_t first, size_t vl) {
    const uint32_t* words = slice + first;
    const auto multiply_terms = [&]() __attribute__((always_inline)) {
      const vuint32m2_t terms_vector = Load<2>(words, vl);
      const auto a = GatherWidened(
          run.a, kPacked ? __riscv_vand(terms_vector, run.a_mask, vl) : terms_vector, vl);
      const vuint32m2_t b_indices = kPacked ? __riscv_vsrl(terms_vector, run.a_bits, vl)
                                            : Load<2>(words + ProductIndexMap::kSlice, vl);
      return Multiply<S>(a, GatherWidened(run.b, b_indices, vl), vl);
    };
    const auto target_offsets =
        __riscv_vwmulu(__riscv_vle16_v_u16m1(targets + first, vl), sizeof(*run.c), vl);
    auto sums = multiply_terms();
    for (int64_t term = 1; term < run.term_count; ++term) {
      words += run.kWordsPerTerm * ProductIndexMap::kSlice;
      sums = Add<S>(sums, multiply_terms(), vl);
    }
    __riscv_vsuxei32(run.c, target_offsets, sums, vl);
  });
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
