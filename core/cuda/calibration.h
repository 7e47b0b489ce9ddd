// The products that the CUDA backend runs at startup, to check the device and to measure its costs.
#pragma once

#include "core/cuda/runtime.h"

namespace sparsewire::cuda {

// Runs every kernel in both types, and returns an error unless each result has the CPU's bits.
absl::Status RunSelfCheck(Runtime& runtime);

// Times the device and the CPU on generated matrices of increasing size.
absl::StatusOr<Costs> MeasureCosts(Runtime& runtime);

}  // namespace sparsewire::cuda
