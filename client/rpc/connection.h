// A client's connection to its servers: runs each call with failover and retries.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/rpc/attempt.h"
#include "client/rpc/release_queue.h"
#include "client/rpc/rpc_error.h"
#include "client/rpc/server_pool.h"
#include "sparsewire/client.h"

namespace sparsewire::internal {

// Selects the server of a call if the address resolves to several.
enum class Route : uint8_t {
  kAny,     // Round robin.
  kPinned,  // The server that holds this client's stored objects.
  kStore,   // Like kPinned, for a call that stores an object. If it fails, the object is released.
};

// Thread-safe.
class Connection {
 public:
  // Runs one RPC on the Attempt, and returns its status. It may be called several times.
  using CallBody = absl::FunctionRef<absl::Status(Attempt&)>;

  static absl::StatusOr<std::shared_ptr<Connection>> Open(const std::string& address,
                                                          const ClientOptions& options);

  Connection(Target target, ChannelFactory factory, ClientOptions options);
  ~Connection();

  // Runs `body` until it succeeds, fails with an error that is not retryable, or has failed on all
  // eligible servers ClientOptions::max_attempts times. Every RPC is safe to repeat.
  absl::Status Call(Route route, const CallOptions& call, CallBody body);

  // Runs a unary RPC on the pinned server.
  absl::Status CallUnary(const char* method, const Attempt::Message& request,
                         Attempt::Message& reply, const CallOptions& call);

  // Runs `body` like a pinned Call(), and then once on each other server, ignoring their failures.
  absl::Status CallAllServers(const CallOptions& call, CallBody body);

  // The defaults of `owner` and `max_result_bytes` are resolved.
  const ClientOptions& options() const { return options_; }

  // Returns an empty string if no server is pinned.
  std::string GetPinnedAddress() const;

  // Track the stored objects that this client will release, at the latest in Close().
  void AddOwnedHandle(const std::string& handle);
  void RemoveOwnedHandle(const std::string& handle);

  // Once the object no longer exists, its handle is not owned either.
  absl::Status Release(const std::string& handle, const CallOptions& call);

  // Queues the release of `handle` if it is still owned. The queue is flushed now if it was the
  // last one, so that a client without objects holds nothing on a server.
  void ReleaseLater(const std::string& handle);

  // Implements Client::Close(). It does not wait for active calls, so their callbacks may call it.
  void Close();

  Traffic traffic() const { return {sent_bytes_, received_bytes_}; }

 private:
  // The state that all attempts of one call share.
  struct CallState {
    Route route;
    CallBody body;
    CallMonitor monitor;
    std::shared_ptr<ServerPool> servers;
    int64_t memory_bytes = 0;          // The largest value of the server's kMemoryBytesKey trailer.
    std::string_view released_handle;  // Set in a call of the Release RPC.
  };

  // Returns null once the connection is closed.
  std::shared_ptr<ServerPool> GetServers() const;
  bool HasOwnedHandles() const;

  absl::StatusOr<CallState> StartCall(Route route, const CallOptions& call, CallBody body) const;
  absl::Status RunWithRetries(CallState& state);
  absl::Status RunBodyWithReleases(Attempt& attempt, CallState& state);

  // In these, a non-OK status ends the call: it comes from the progress callback, from an invalid
  // reply or from name resolution.
  //
  // Tries the servers in order. Returns no failures if one succeeds.
  absl::StatusOr<std::vector<FailedAttempt>> TryServers(CallState& state);
  // Returns nullopt on success.
  absl::StatusOr<std::optional<FailedAttempt>> TryServer(const std::shared_ptr<Server>& server,
                                                         CallState& state);
  // Classifies the most informative of `failures`.
  absl::StatusOr<ClassifiedError> SelectError(const std::vector<FailedAttempt>& failures,
                                              CallState& state);

  const ClientOptions options_;
  const Target target_;
  const ChannelFactory factory_;

  mutable std::mutex mutex_;  // Guards the next two members.
  // Active calls share the pool, so after Close() the last of them closes the sockets.
  std::shared_ptr<ServerPool> servers_;
  std::set<std::string> owned_handles_;

  std::atomic<bool> is_closed_ = false;
  std::atomic<int64_t> sent_bytes_ = 0;
  std::atomic<int64_t> received_bytes_ = 0;

  const ReleaseQueue::Releaser release_with_short_timeout_ = [this](const std::string& handle) {
    return Release(handle, {.timeout_seconds = kDestructorTimeoutSeconds});
  };
  ReleaseQueue release_queue_{release_with_short_timeout_};  // Its thread uses the other members.
};

}  // namespace sparsewire::internal
