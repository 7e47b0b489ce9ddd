// Selects the array loops that this CPU supports.
#include "kernels/array/loops.h"
#include "kernels/cpu.h"

namespace sparsewire::kernels {

namespace portable {
extern const ArrayLoops kArrayLoops;
}
namespace rvv {
extern const ArrayLoops kArrayLoops;
}
namespace avx2 {
extern const ArrayLoops kArrayLoops;
}

const ArrayLoops& GetArrayLoops(Backend backend) {
  if (backend != Backend::kScalar &&
      GetCpuInfo().kernel_tables.back()->backend != Backend::kScalar) {
#ifdef __riscv
    return rvv::kArrayLoops;
#elif defined(__x86_64__)
    return avx2::kArrayLoops;
#endif
  }
  return portable::kArrayLoops;
}

}  // namespace sparsewire::kernels
