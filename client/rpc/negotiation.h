// What a client knows about one server's protocol extensions and about the link to it.
//
// The extensions are compressed requests, the SpMMUnary method and the header wire::kReleaseKey.
// The client assumes that the server has them, which costs no round trip. A server of release 0.1
// does not send wire::kLinkKey. If it rejects a call, the client repeats it without extensions.
#pragma once

#include <atomic>
#include <string>

#include "absl/status/status.h"
#include "client/rpc/attempt.h"
#include "proto/transport/address.h"

namespace sparsewire::internal {

// Returns whether `attempt` ended with a result or an INVALID_ARGUMENT from a server of release
// 0.1. Any other `status` may come from the transport, and so says nothing about the server.
bool IsReplyOfOldServer(const Attempt& attempt, const absl::Status& status);

// Returns the error for a request with a `feature` that such a server lacks.
absl::Status MakeOldServerError(absl::string_view feature);

// Thread-safe.
class Negotiation {
 public:
  // `address` must be numeric.
  explicit Negotiation(const wire::Address& address);

  // Sets the headers and extensions of an attempt that has not started.
  void PrepareAttempt(Attempt& attempt, Compression mode) const;

  // Updates the state from an attempt that ended with `status`. Returns true if the call must be
  // repeated, because the server may have rejected it for its extensions.
  bool RecordReply(const Attempt& attempt, const absl::Status& status);

  bool has_extensions() const { return has_extensions_; }

 private:
  const std::string loopback_port_;  // Empty unless the address is a loopback address.
  std::atomic<bool> is_local_link_;
  std::atomic<bool> has_extensions_ = true;
};

}  // namespace sparsewire::internal
