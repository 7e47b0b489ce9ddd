// Uses c-ares, as gRPC's own resolver does: unlike getaddrinfo(), it can be interrupted by the
// call's timeout and callback, and it reports TTLs.
#include "client/rpc/resolver.h"

#include <ares.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <type_traits>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "proto/transport/socket.h"

namespace sparsewire::internal {
namespace {

// Interval at which c-ares checks whether a query must be sent again.
constexpr std::chrono::milliseconds kRetransmitCheckInterval{100};

// The state that the c-ares callbacks of one lookup update.
struct Lookup {
  std::vector<pollfd> sockets;
  std::optional<int> status;  // Set when the lookup has finished.
  std::vector<std::string> numeric_hosts;
  std::chrono::seconds time_to_live = std::chrono::seconds::max();
};

void UpdateSocketEvents(void* data, ares_socket_t fd, int readable, int writable) {
  std::vector<pollfd>& sockets = static_cast<Lookup*>(data)->sockets;
  std::erase_if(sockets, [fd](const pollfd& socket) { return socket.fd == fd; });
  const auto events = static_cast<short>((readable ? POLLIN : 0) | (writable ? POLLOUT : 0));
  if (events != 0) sockets.push_back({.fd = fd, .events = events});
}

void StoreResult(void* data, int status, int /*timeout_count*/, ares_addrinfo* result) {
  Lookup& lookup = *static_cast<Lookup*>(data);
  lookup.status = status;
  if (result == nullptr) return;
  for (const ares_addrinfo_node* node = result->nodes; node != nullptr; node = node->ai_next) {
    lookup.numeric_hosts.push_back(wire::ToAddress(node->ai_addr, node->ai_addrlen).host);
    lookup.time_to_live = std::min(lookup.time_to_live, std::chrono::seconds(node->ai_ttl));
  }
  ares_freeaddrinfo(result);
}

// Returns the c-ares status code, and leaves the addresses in `lookup`.
absl::StatusOr<int> LookUpName(const std::string& name, const std::string& dns_server,
                               CallMonitor& monitor, CallMonitor::TimePoint end_time,
                               Lookup& lookup) {
  ares_options options{};
  options.sock_state_cb = UpdateSocketEvents;
  options.sock_state_cb_data = &lookup;
  ares_channel channel = nullptr;
  int status = ares_init_options(&channel, &options, ARES_OPT_SOCK_STATE_CB);
  if (status != ARES_SUCCESS) return status;
  const std::unique_ptr<std::remove_pointer_t<ares_channel>, decltype(&ares_destroy)> channel_owner(
      channel, ares_destroy);
  if (!dns_server.empty()) status = ares_set_servers_ports_csv(channel, dns_server.c_str());
  if (status != ARES_SUCCESS) return status;

  const ares_addrinfo_hints hints{
      .ai_flags = ARES_AI_NOSORT, .ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  ares_getaddrinfo(channel, name.c_str(), nullptr, &hints, StoreResult, &lookup);
  while (!lookup.status) {
    const CallMonitor::TimePoint now = CallMonitor::Clock::now();
    if (now >= end_time || monitor.has_expired()) return ARES_ETIMEOUT;
    std::vector<pollfd> sockets = lookup.sockets;  // ares_process_fd() modifies the original.
    RETURN_IF_ERROR(
        monitor.WaitForDescriptors(sockets, std::min(end_time, now + kRetransmitCheckInterval))
            .status());
    for (const pollfd& socket : sockets) {
      ares_process_fd(channel, (socket.revents & ~POLLOUT) != 0 ? socket.fd : ARES_SOCKET_BAD,
                      (socket.revents & POLLOUT) != 0 ? socket.fd : ARES_SOCKET_BAD);
    }
  }
  return *lookup.status;
}

}  // namespace

absl::StatusOr<Target> ParseTarget(const std::string& text) {
  Target target;
  absl::string_view hosts = text;
  if (absl::ConsumePrefix(&hosts, "dns://")) {
    const size_t slash = std::min(hosts.find('/'), hosts.size());
    target.dns_server = std::string(hosts.substr(0, slash));
    hosts = absl::ClippedSubstr(hosts, slash + 1);
  } else if (std::ranges::count(hosts, ':') > 1) {  // "dns:50051" is a host named "dns".
    for (const char* scheme : {"ipv4:", "ipv6:", "dns:"}) {
      if (absl::ConsumePrefix(&hosts, scheme)) break;
    }
  }
  for (const absl::string_view host : absl::StrSplit(absl::StripPrefix(hosts, "///"), ',')) {
    const absl::StatusOr<wire::Address> address = wire::ParseAddress(host);
    if (!address.ok() || address->port == 0 || absl::StrContains(address->host, '/')) {
      return InvalidArgument("the server's address \"", text,
                             "\" is not HOST:PORT, such as 192.168.1.20:50051");
    }
    target.hosts.push_back(*address);
  }
  return target;
}

absl::StatusOr<Resolution> ResolveTarget(const Target& target, CallMonitor& monitor,
                                         CallMonitor::TimePoint end_time) {
  Resolution resolution;
  for (const wire::Address& host : target.hosts) {
    if (wire::SocketAddress::FromNumeric(host)) {
      resolution.addresses.push_back({host, host});
      continue;
    }
    Lookup lookup;
    ASSIGN_OR_RETURN(const int status,
                     LookUpName(host.host, target.dns_server, monitor, end_time, lookup));
    if (lookup.numeric_hosts.empty()) {
      resolution.error = ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status);
      lookup.time_to_live = {};
    }
    resolution.time_to_live = std::min(resolution.time_to_live, lookup.time_to_live);
    std::ranges::sort(lookup.numeric_hosts);
    for (const std::string& numeric_host : lookup.numeric_hosts) {
      resolution.addresses.push_back({{numeric_host, host.port}, host});
    }
  }
  return resolution;
}

}  // namespace sparsewire::internal
