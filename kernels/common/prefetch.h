// Software prefetch.
#pragma once

#include <cstdint>

#include "kernels/common/target.h"
#include "kernels/csr.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// Starts loading the cache line at `address`, which must be readable.
inline void PrefetchLine(const void* address) {
  if constexpr (kInOrder && !kUsesPrefetchHints) {
    // An early load needs no support from the core, which stalls only when the value is used.
    static_cast<void>(*static_cast<const volatile char*>(address));
  } else {
    __builtin_prefetch(address);
  }
}

// Prefetches every line of `count` elements.
template <typename T>
void PrefetchArray(const T* array, int64_t count) {
  if (count == 0) return;
#pragma GCC unroll 1
  for (int64_t i = 0; i < count; i += kCacheLineBytes / sizeof(T)) PrefetchLine(array + i);
  PrefetchLine(array + count - 1);
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
