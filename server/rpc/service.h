// Routes calls to their handlers, with authentication, metrics and logging.
#pragma once

#include "server/rpc/call_dispatcher.h"
#include "server/rpc/security.h"
#include "server/state.h"
#include "server/telemetry/metrics.h"

namespace sparsewire::server {

// Returns the handler of all methods of the Sparsewire service. The arguments must outlive it.
CallHandler MakeService(ServerState& state, const Security& security, Metrics& metrics);

}  // namespace sparsewire::server
