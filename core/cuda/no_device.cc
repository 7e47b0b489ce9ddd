// Implements OpenDevice() in a build without CUDA.
#include "core/cuda/device.h"

namespace sparsewire::cuda {

absl::StatusOr<std::unique_ptr<Device>> OpenDevice() {
  return absl::UnimplementedError("sparsewire was built without -DSPARSEWIRE_CUDA=ON");
}

}  // namespace sparsewire::cuda
