// Loads or measures the server's machine profile, at startup and through the Tune RPC.
#pragma once

#include "absl/status/statusor.h"
#include "server/admission/memory_budget.h"
#include "server/rpc/call.h"
#include "server/state.h"

namespace sparsewire::server {

// Activates the profile of --profile, or else that in --state-dir. Sets state.is_starting if
// --state-dir has no valid one, which is not an error.
absl::Status LoadProfile(ServerState& state);

// Returns UNAVAILABLE while state.is_starting.
absl::Status CheckStarted(const ServerState& state);

// If state.is_starting, measures a profile and clears that flag. If tuning fails, the built-in
// profile stays active. Returns false only if `check_cancelled` has returned CANCELLED.
bool TuneAtStartup(ServerState& state, CancellationCheck check_cancelled);

absl::Status HandleTune(ServerState& state, const v1::TuneRequest& request, Call& call);

}  // namespace sparsewire::server
