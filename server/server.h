// Starts, runs and drains the server.
#pragma once

#include "absl/status/status.h"
#include "server/config.h"

namespace sparsewire::server {

// Serves until SIGTERM or SIGINT, then drains. It sets the signal mask, so it must be called
// before any thread is started.
absl::Status RunServer(const Config& config);

}  // namespace sparsewire::server
