// Maintains the resolved servers of a target, and orders them for each call.
#include "client/rpc/server_pool.h"

#include <grpcpp/channel.h>

#include <algorithm>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "client/rpc/attempt.h"
#include "core/base/status.h"
#include "proto/transport/metadata.h"
#include "sparsewire/v1/sparsewire.pb.h"

namespace sparsewire::internal {
namespace {

using std::chrono::seconds;

// The TTL is clamped to this range, so that a new server is found within half a minute.
constexpr seconds kMinRefreshInterval{1};
constexpr seconds kMaxRefreshInterval{30};

// A refresh delays a call that could already run, so it has the shorter timeout.
constexpr seconds kFirstLookupTimeout{20};
constexpr seconds kRefreshTimeout{2};

// gRPC can wait for only one channel at a time, so the others are checked at this interval.
constexpr std::chrono::milliseconds kConnectCheckInterval{5};

bool IsConnected(const std::shared_ptr<Server>& server) {
  return server->channel()->GetState(/*try_to_connect=*/true) == GRPC_CHANNEL_READY;
}

// Returns once one of `servers` is connected, all are unreachable, or the call has expired.
absl::Status WaitForAnyConnection(const ServerList& servers, CallMonitor& monitor) {
  while (std::ranges::none_of(servers, IsConnected) && !monitor.has_expired()) {
    const auto connecting = std::ranges::find_if_not(servers, &Server::IsUnreachable);
    if (connecting == servers.end()) break;
    RETURN_IF_ERROR(monitor.RunCallbackIfDue());
    (*connecting)->channel()->WaitForConnected(CallMonitor::Clock::now() + kConnectCheckInterval);
  }
  return absl::OkStatus();
}

}  // namespace

bool Server::IsUnreachable() const {
  return channel_->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_TRANSIENT_FAILURE;
}

void Server::AddAbandonedRequest(std::string request_id) {
  const std::scoped_lock lock(mutex_);
  // The oldest IDs are kept: later attempts probably did not reach the server at all.
  if (std::ssize(abandoned_request_ids_) < wire::kMaxRequestIdCount) {
    abandoned_request_ids_.push_back(std::move(request_id));
  }
}

void Server::ReleaseAbandonedObjects(double timeout_seconds) {
  std::unique_lock lock(mutex_);
  if (abandoned_request_ids_.empty()) return;
  const std::vector<std::string> request_ids = std::exchange(abandoned_request_ids_, {});
  lock.unlock();

  v1::HandleRequest request;
  request.mutable_request_ids()->Add(request_ids.begin(), request_ids.end());
  v1::ReleaseReply reply;
  const CallOptions options{.timeout_seconds = timeout_seconds};
  CallMonitor monitor(options);
  const absl::Status status =
      Attempt(channel_, address_.numeric, monitor).CallUnary("Release", request, reply);
  // A server that predates request IDs returns NOT_FOUND.
  if (status.ok() || absl::IsNotFound(status)) return;
  for (const std::string& request_id : request_ids) AddAbandonedRequest(request_id);
}

ServerPool::~ServerPool() {
  for (const Entry& entry : entries_) {
    entry.server->ReleaseAbandonedObjects(kDestructorTimeoutSeconds);
  }
}

absl::Status ServerPool::RefreshIfDue(CallMonitor& monitor) {
  std::unique_lock lock(mutex_);
  const bool is_first_lookup = entries_.empty();
  if (!is_first_lookup && SteadyClock::now() - last_refresh_time_ < refresh_interval_) {
    return absl::OkStatus();
  }
  // Concurrent calls continue with the known servers, and a failed refresh is not repeated soon.
  last_refresh_time_ = SteadyClock::now();
  refresh_interval_ = kMaxRefreshInterval;
  lock.unlock();

  const CallMonitor::TimePoint now = CallMonitor::Clock::now();
  const CallMonitor::Clock::duration timeout =
      is_first_lookup
          ? kFirstLookupTimeout
          : std::min<CallMonitor::Clock::duration>(kRefreshTimeout, (monitor.deadline() - now) / 2);
  ASSIGN_OR_RETURN(const Resolution resolution, ResolveTarget(target_, monitor, now + timeout));

  lock.lock();
  if (resolution.error.empty() || entries_.empty()) ApplyResolution(resolution);
  if (!entries_.empty()) return absl::OkStatus();
  const std::string message =
      absl::StrCat("cannot resolve ", target_.hosts.back().ToString(),
                   ": check the name, or give an IP address (", resolution.error, ")");
  if (monitor.has_expired()) {
    return absl::DeadlineExceededError("the call's timeout expired: " + message);
  }
  return WithErrorReason(error_reason::kNameNotResolved, absl::UnavailableError(message));
}

void ServerPool::ApplyResolution(const Resolution& resolution) {
  for (Entry& entry : entries_) entry.is_in_resolution = false;
  for (const ServerAddress& address : resolution.addresses) {
    const auto known = std::ranges::find_if(
        entries_, [&](const Entry& entry) { return entry.server->address() == address; });
    if (known != entries_.end()) {
      known->is_in_resolution = true;
    } else {
      entries_.push_back({std::make_shared<Server>(address, factory_.CreateChannel(address))});
    }
  }
  std::erase_if(entries_, [](const Entry& entry) {
    return !entry.is_in_resolution && (!entry.was_pinned || entry.server->IsUnreachable());
  });
  refresh_interval_ = std::clamp(resolution.time_to_live, kMinRefreshInterval, kMaxRefreshInterval);
}

void ServerPool::RequestRefresh() {
  const std::scoped_lock lock(mutex_);
  refresh_interval_ = kMinRefreshInterval;
}

absl::StatusOr<ServerList> ServerPool::GetRoundRobinOrder(CallMonitor& monitor) {
  ServerList servers;
  size_t rotation = 0;
  {
    const std::scoped_lock lock(mutex_);
    for (const Entry& entry : entries_) {
      if (entry.is_in_resolution) servers.push_back(entry.server);
    }
    rotation = rotation_++;
  }
  if (servers.size() == 1) return servers;
  RETURN_IF_ERROR(WaitForAnyConnection(servers, monitor));
  const auto connected_end = std::ranges::stable_partition(servers, IsConnected).begin();
  if (const size_t connected_count = connected_end - servers.begin(); connected_count > 0) {
    const auto first = servers.begin() + static_cast<ptrdiff_t>(rotation % connected_count);
    std::rotate(servers.begin(), first, connected_end);
  }
  return servers;
}

ServerList ServerPool::GetPinnedOrder() const {
  ServerList servers;
  const std::scoped_lock lock(mutex_);
  for (const Entry& entry : entries_) {
    servers.insert(entry.server == pinned_server_ ? servers.begin() : servers.end(), entry.server);
  }
  return servers;
}

void ServerPool::Pin(const std::shared_ptr<Server>& server) {
  const std::scoped_lock lock(mutex_);
  pinned_server_ = server;
  const auto entry = std::ranges::find(entries_, server, &Entry::server);
  if (entry != entries_.end()) {
    entry->was_pinned = true;
  } else {
    // A concurrent refresh removed the server during the call.
    entries_.push_back({.server = server, .is_in_resolution = false, .was_pinned = true});
  }
}

std::shared_ptr<Server> ServerPool::GetPinnedServer() const {
  const std::scoped_lock lock(mutex_);
  return pinned_server_;
}

}  // namespace sparsewire::internal
