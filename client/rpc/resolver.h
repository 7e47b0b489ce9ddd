// Parses a client's target, and resolves its host names to server addresses.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/rpc/call_monitor.h"
#include "proto/transport/address.h"

namespace sparsewire::internal {

struct Target {
  std::vector<wire::Address> hosts;
  std::string dns_server;  // Empty selects the system's DNS servers.
};

// Parses a comma-separated list of HOST:PORT, optionally after one of gRPC's prefixes "ipv4:",
// "ipv6:", "dns:", "dns:///" and "dns://DNS_SERVER/".
absl::StatusOr<Target> ParseTarget(const std::string& text);

struct ServerAddress {
  bool operator==(const ServerAddress&) const = default;

  wire::Address numeric;
  wire::Address named;  // As in the target. The server's certificate must list this host.
};

struct Resolution {
  // In the order of the target's hosts. The addresses of one name are sorted, so that all clients
  // select the same first server even though DNS rotates its records.
  std::vector<ServerAddress> addresses;

  // The smallest TTL of the DNS records, or 0 if a name did not resolve.
  std::chrono::seconds time_to_live = std::chrono::seconds::max();

  std::string error;  // Why a name did not resolve; empty if all did.
};

// Stops waiting for DNS at `end_time`. A non-OK status is that of the progress callback.
absl::StatusOr<Resolution> ResolveTarget(const Target& target, CallMonitor& monitor,
                                         CallMonitor::TimePoint end_time);

}  // namespace sparsewire::internal
