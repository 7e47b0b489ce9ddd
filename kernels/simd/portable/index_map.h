// The portable primitive that evaluates one full slice of a ProductIndexMap.
#pragma once

#include <cstdint>
#include <utility>

#include "kernels/simd/scalar.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// As SumTermsScalar, for all ProductIndexMap::kSlice entries of a slice.
template <typename S, bool kPacked>
[[gnu::always_inline]] inline void SumSlice(const RunArrays<S, kPacked>& run, const uint32_t* words,
                                            const uint16_t* targets) {
  constexpr int kUnroll = 8;
  for (int first = 0; first < ProductIndexMap::kSlice; first += kUnroll) {
    SumTermsScalar<ProductIndexMap::kSlice>(run, words + first, targets + first,
                                            std::make_index_sequence<kUnroll>());
  }
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
