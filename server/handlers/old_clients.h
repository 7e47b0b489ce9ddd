// Keeps the wire compatible with clients of release 0.1. They reject a backend that they do not
// know.
#pragma once

#include "sparsewire/options.h"
#include "sparsewire/v1/sparsewire.pb.h"

namespace sparsewire::server {

// Replaces BACKEND_AVX2 and BACKEND_CUDA by BACKEND_SCALAR, the only x86 backend in release 0.1.
void RemoveNewBackends(v1::Report& report);

// Removes the kernels of BACKEND_AVX2, which such a client cannot request.
void RemoveNewBackends(v1::ServerInfo& info);

// `sparsewire compare --tile-width` of release 0.1 sends the width with every kernel that it
// forces, including those without tiles. Its requests name a backend and disable the baseline.
void RemoveComparedTileWidth(SpGEMMOptions& options);

}  // namespace sparsewire::server
