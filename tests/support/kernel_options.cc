// Builds test options from the kernel registry.
#include "tests/support/kernel_options.h"

#include "core/dispatch/registry.h"

namespace sparsewire::testing {

std::vector<SpGEMMOptions> ListKernelOptions(bool with_mask) {
  std::vector<SpGEMMOptions> options;
  for (const KernelDescriptor& descriptor : GetSpGEMMKernels()) {
    if (descriptor.Requires(kernels::kMask) && !with_mask) continue;
    options.push_back({.backend = descriptor.backend, .policy = descriptor.kernel->policy});
    // Narrow tiles make small matrices span several tiles.
    if (options.back().UsesTileWidth()) options.back().tile_width = 100;
  }
  options.emplace_back();
  return options;
}

std::string GetKernelName(const SpGEMMOptions& options) {
  return std::string(Name(options.backend)) + "_" + options.policy;
}

}  // namespace sparsewire::testing
