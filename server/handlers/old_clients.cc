// Implements the adaptations of requests and replies for clients of release 0.1.
#include "server/handlers/old_clients.h"

#include <algorithm>

namespace sparsewire::server {
namespace {

constexpr auto kHasNewBackend = [](const auto& message) {
  return message.backend() >= v1::BACKEND_AVX2;
};

}  // namespace

void RemoveNewBackends(v1::Report& report) {
  if (kHasNewBackend(report)) report.set_backend(v1::BACKEND_SCALAR);
  for (v1::Report::KernelShare& kernel : *report.mutable_kernels()) {
    if (kHasNewBackend(kernel)) kernel.set_backend(v1::BACKEND_SCALAR);
  }
}

void RemoveNewBackends(v1::ServerInfo& info) {
  for (auto* kernels : {info.mutable_kernels(), info.mutable_spmm_kernels()}) {
    kernels->erase(std::remove_if(kernels->begin(), kernels->end(), kHasNewBackend),
                   kernels->end());
  }
}

void RemoveComparedTileWidth(SpGEMMOptions& options) {
  if (options.tile_width > 0 && !options.UsesTileWidth() && options.backend != Backend::kAuto &&
      options.baseline == Baseline::kNone) {
    options.tile_width = 0;
  }
}

}  // namespace sparsewire::server
