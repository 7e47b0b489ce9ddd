// Classifies a failed attempt by its status code, its reason trailer and the channel's state, and
// never by the text of its message.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "client/rpc/call_monitor.h"
#include "client/rpc/server_pool.h"

namespace sparsewire::internal {

struct FailedAttempt {
  std::shared_ptr<Server> server;
  absl::Status status;

  // True for every error that a server generates, except on version 0.1 servers. Their errors
  // cannot be told from gRPC's own.
  bool has_reason_trailer = false;

  bool has_received_message = false;
};

// Returns whether the call should go to the next server immediately. A pinned call leaves its
// server only if that is shutting down, is unreachable or does not know the handle, because objects
// that are stored on different servers cannot be used together.
bool ShouldFailOver(const FailedAttempt& failure, bool is_pinned_call);

struct ClassifiedError {
  absl::Status status;  // With a reason, and a message that names the remedy.
  bool is_retryable = false;
};

// Returns the server's own errors unchanged. May probe the server's port. A non-OK status is that
// of the progress callback.
absl::StatusOr<ClassifiedError> ClassifyRpcError(const FailedAttempt& failure,
                                                 const TlsSettings& tls, CallMonitor& monitor);

}  // namespace sparsewire::internal
