// The servers that a client's target resolves to, and the order in which a call tries them.
//
// The client balances calls itself, with one channel for each server. gRPC's round_robin policy
// resolves a name again only after a connection fails, cannot skip a draining server, and cannot
// send a call to the server that stores its operands.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/rpc/call_monitor.h"
#include "client/rpc/channel_factory.h"
#include "client/rpc/negotiation.h"
#include "client/rpc/resolver.h"

namespace sparsewire::internal {

// The timeout of releases in destructors. If the server does not reply, the objects expire after
// its --store-timeout.
inline constexpr double kDestructorTimeoutSeconds = 1;

// Thread-safe.
class Server {
 public:
  Server(ServerAddress address, std::shared_ptr<grpc::Channel> channel)
      : address_(std::move(address)),
        channel_(std::move(channel)),
        negotiation_(address_.numeric) {}

  const ServerAddress& address() const { return address_; }
  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }
  Negotiation& negotiation() { return negotiation_; }

  // Returns whether the channel's last connection attempt failed.
  bool IsUnreachable() const;

  // Records that the attempt with `request_id` may have stored an object whose handle was lost.
  void AddAbandonedRequest(std::string request_id);

  // Asks the server to release those objects. If it does not reply, the next call asks again.
  void ReleaseAbandonedObjects(double timeout_seconds);

 private:
  const ServerAddress address_;
  const std::shared_ptr<grpc::Channel> channel_;
  Negotiation negotiation_;
  std::mutex mutex_;
  std::vector<std::string> abandoned_request_ids_;
};

using ServerList = std::vector<std::shared_ptr<Server>>;

// Thread-safe.
class ServerPool {
 public:
  ServerPool(Target target, ChannelFactory factory)
      : target_(std::move(target)), factory_(std::move(factory)) {}
  ~ServerPool();

  const TlsSettings& tls() const { return factory_.tls(); }

  // Resolves the target if the last result has expired. A failed lookup keeps the known servers,
  // and is an error only if there are none.
  absl::Status RefreshIfDue(CallMonitor& monitor);

  // Makes the last result expire early. Called when all known servers have failed.
  void RequestRefresh();

  // Returns the servers that the target resolves to now: the connected ones first, rotated at each
  // call. If there are several and none is connected, waits for the first connection.
  absl::StatusOr<ServerList> GetRoundRobinOrder(CallMonitor& monitor);

  // Returns the pinned server first, then all others, including those that have left DNS but may
  // still store objects of this client.
  ServerList GetPinnedOrder() const;

  void Pin(const std::shared_ptr<Server>& server);

  // Returns null before the first Pin().
  std::shared_ptr<Server> GetPinnedServer() const;

 private:
  using SteadyClock = std::chrono::steady_clock;

  struct Entry {
    std::shared_ptr<Server> server;
    bool is_in_resolution = true;
    bool was_pinned = false;
  };

  // The caller must hold `mutex_`.
  void ApplyResolution(const Resolution& resolution);

  const Target target_;
  const ChannelFactory factory_;

  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
  std::shared_ptr<Server> pinned_server_;
  size_t rotation_ = 0;
  SteadyClock::time_point last_refresh_time_;
  SteadyClock::duration refresh_interval_{};
};

}  // namespace sparsewire::internal
