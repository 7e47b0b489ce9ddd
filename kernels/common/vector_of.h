// The compiler's fixed-size vector type.
#pragma once

#include <cstddef>

namespace sparsewire::kernels::SPARSEWIRE_ISA {

template <typename T, size_t kSize>
struct VectorOf {
  using Type [[gnu::vector_size(kSize * sizeof(T))]] = T;
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
