// Enumerates the SpGEMM kernels, for tests that run on each of them.
#pragma once

#include <string>
#include <vector>

#include "sparsewire/options.h"

namespace sparsewire::testing {

// Returns options that force each registered kernel, followed by the default options. Kernels that
// require a mask are included only if `with_mask` is true.
std::vector<SpGEMMOptions> ListKernelOptions(bool with_mask = false);

// Returns the backend and policy of `options`, such as "rvv_expand".
std::string GetKernelName(const SpGEMMOptions& options);

}  // namespace sparsewire::testing
