// The RVV microbenchmark loops: indexed loads and stores of 32-bit words at LMUL 1.
#include <riscv_vector.h>

#include "kernels/memory_loops/loops.h"

namespace sparsewire::kernels::rvv {

uint32_t GatherWords(std::byte* table, const uint32_t* offsets) {
  const size_t vl = __riscv_vsetvlmax_e32m1();
  const auto* words = reinterpret_cast<const uint32_t*>(table);
  const vuint32m1_t zeros = __riscv_vmv_v_x_u32m1(0, vl);
  vuint32m1_t sums = zeros;
  for (size_t i = 0; i < kIndexedAccessCount; i += vl) {
    sums =
        __riscv_vadd(sums, __riscv_vluxei32(words, __riscv_vle32_v_u32m1(offsets + i, vl), vl), vl);
  }
  return __riscv_vmv_x(__riscv_vredsum(sums, zeros, vl));
}

uint32_t ScatterWords(std::byte* table, const uint32_t* offsets) {
  const size_t vl = __riscv_vsetvlmax_e32m1();
  for (size_t i = 0; i < kIndexedAccessCount; i += vl) {
    const vuint32m1_t indices = __riscv_vle32_v_u32m1(offsets + i, vl);
    __riscv_vsuxei32(reinterpret_cast<uint32_t*>(table), indices, indices, vl);
  }
  return 0;
}

}  // namespace sparsewire::kernels::rvv
