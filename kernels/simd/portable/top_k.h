// Top-k selection in registers. Only AVX2 defines the function, so it may be called only if
// `count` ≤ kMaxRegisterTopKLength.
#pragma once

#include <cstdint>

namespace sparsewire::kernels::SPARSEWIRE_ISA {

inline constexpr int64_t kMaxRegisterTopKLength = 0;

// Copies the k largest of `count` entries in their order; of equal values, the first ones. The
// values are finite, and k ≤ count. It may read and write kOutputPadding entries past the ends.
template <typename T>
void CopyLargestInRegisters(const uint32_t* columns, const T* values, int64_t count, int64_t k,
                            uint32_t* to_columns, T* to_values);

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
