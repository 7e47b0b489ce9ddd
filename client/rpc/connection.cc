// Runs calls with failover between servers, and retries them with exponential backoff.
#include "client/rpc/connection.h"

#include <grpcpp/channel.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <ranges>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "proto/codec/limits.h"
#include "proto/transport/credentials.h"
#include "proto/transport/metadata.h"
#include "sparsewire/v1/sparsewire.pb.h"

namespace sparsewire::internal {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kInitialBackoff{100};
constexpr milliseconds kMaxBackoff{5000};

// Releasing abandoned objects can extend a call beyond its own timeout, so its timeout is short.
constexpr double kAbandonTimeoutSeconds = 0.25;

// The time for which Close() waits for a server that does not reply.
constexpr double kCloseTimeoutSeconds = 10;

// The default ClientOptions::max_result_bytes, as a percentage of this machine's memory.
constexpr int64_t kDefaultResultPercent = 75;

absl::Status ValidateOptions(const ClientOptions& options) {
  if (options.max_attempts < 1) {
    return InvalidArgument("max_attempts is ", options.max_attempts, ", but must be at least 1");
  }
  if (options.max_result_bytes < 0) {
    return InvalidArgument("max_result_bytes is ", options.max_result_bytes,
                           ", but must not be negative");
  }
  if (std::ssize(options.owner) > wire::kMaxOwnerBytes) {
    return InvalidArgument("owner has ", options.owner.size(), " bytes, but the maximum is ",
                           wire::kMaxOwnerBytes);
  }
  if (options.tls_cert_file.empty() != options.tls_key_file.empty()) {
    return InvalidArgument("tls_cert_file and tls_key_file must be given together");
  }
  return absl::OkStatus();
}

// Adds ±25% jitter to the backoff, so that rejected clients do not retry simultaneously.
milliseconds AddJitter(milliseconds backoff) {
  std::random_device random;
  return milliseconds(
      std::uniform_int_distribution(backoff.count() * 3 / 4, backoff.count() * 5 / 4)(random));
}

// Waits for `backoff`, or only until a disconnected `channel` has reconnected.
absl::Status WaitBeforeRetry(grpc::Channel& channel, milliseconds backoff, CallMonitor& monitor) {
  const bool is_connected = channel.GetState(/*try_to_connect=*/true) == GRPC_CHANNEL_READY;
  const CallMonitor::TimePoint end_time =
      std::min(monitor.deadline(), CallMonitor::Clock::now() + backoff);
  while (CallMonitor::Clock::now() < end_time) {
    RETURN_IF_ERROR(monitor.RunCallbackIfDue());
    const CallMonitor::TimePoint wake_time = std::min(end_time, monitor.next_callback_time());
    if (is_connected) {
      std::this_thread::sleep_until(wake_time);
    } else if (channel.WaitForConnected(wake_time)) {
      break;
    }
  }
  return absl::OkStatus();
}

// Returns the body of a Release call. `handle` must outlive it.
auto MakeReleaseBody(const std::string& handle) {
  return [&handle](Attempt& attempt) {
    v1::HandleRequest request;
    request.set_handle(handle);
    v1::ReleaseReply reply;
    return attempt.CallUnary("Release", request, reply);
  };
}

}  // namespace

absl::StatusOr<std::shared_ptr<Connection>> Connection::Open(const std::string& address,
                                                             const ClientOptions& options) {
  ASSIGN_OR_RETURN(Target target, ParseTarget(address));
  RETURN_IF_ERROR(ValidateOptions(options));
  ASSIGN_OR_RETURN(ChannelFactory factory, ChannelFactory::Create(options));
  ClientOptions resolved = options;
  if (resolved.owner.empty()) resolved.owner = wire::GenerateSecret();
  if (resolved.max_result_bytes == 0) {
    resolved.max_result_bytes = GetMachineInfo().memory_bytes / 100 * kDefaultResultPercent;
  }
  return std::make_shared<Connection>(std::move(target), std::move(factory), std::move(resolved));
}

Connection::Connection(Target target, ChannelFactory factory, ClientOptions options)
    : options_(std::move(options)),
      target_(std::move(target)),
      factory_(std::move(factory)),
      servers_(std::make_shared<ServerPool>(target_, factory_)) {}

Connection::~Connection() { release_queue_.Flush(release_with_short_timeout_); }

absl::Status Connection::Call(Route route, const CallOptions& call, CallBody body) {
  ASSIGN_OR_RETURN(CallState state, StartCall(route, call, body));
  return RunWithRetries(state);
}

absl::Status Connection::CallUnary(const char* method, const Attempt::Message& request,
                                   Attempt::Message& reply, const CallOptions& call) {
  return Call(Route::kPinned, call,
              [&](Attempt& attempt) { return attempt.CallUnary(method, request, reply); });
}

absl::Status Connection::CallAllServers(const CallOptions& call, CallBody body) {
  ASSIGN_OR_RETURN(CallState state, StartCall(Route::kPinned, call, body));
  RETURN_IF_ERROR(RunWithRetries(state));
  if (options_.single_server) return absl::OkStatus();
  for (const auto& server : state.servers->GetPinnedOrder() | std::views::drop(1)) {
    ASSIGN_OR_RETURN(const std::optional<FailedAttempt> failure, TryServer(server, state));
    if (!failure || server->IsUnreachable()) continue;
    ASSIGN_OR_RETURN(const ClassifiedError error, SelectError({*failure}, state));
    // A starting server has no objects, and a draining one is about to lose them.
    const std::string reason = GetErrorReason(error.status);
    if (reason != error_reason::kStarting && reason != error_reason::kShuttingDown) {
      return error.status;
    }
  }
  return absl::OkStatus();
}

std::string Connection::GetPinnedAddress() const {
  const std::shared_ptr<ServerPool> servers = GetServers();
  const std::shared_ptr<Server> server = servers ? servers->GetPinnedServer() : nullptr;
  return server ? server->address().numeric.ToString() : "";
}

void Connection::AddOwnedHandle(const std::string& handle) {
  {
    const std::scoped_lock lock(mutex_);
    owned_handles_.insert(handle);
  }
  if (is_closed_) Close();  // The call that stored the object finished concurrently with Close().
}

void Connection::RemoveOwnedHandle(const std::string& handle) {
  const std::scoped_lock lock(mutex_);
  owned_handles_.erase(handle);
}

absl::Status Connection::Release(const std::string& handle, const CallOptions& call) {
  const auto body = MakeReleaseBody(handle);
  ASSIGN_OR_RETURN(CallState state, StartCall(Route::kPinned, call, body));
  state.released_handle = handle;
  absl::Status status = RunWithRetries(state);
  if (status.ok() || absl::IsNotFound(status)) RemoveOwnedHandle(handle);
  return status;
}

void Connection::ReleaseLater(const std::string& handle) {
  std::unique_lock lock(mutex_);
  if (!servers_ || owned_handles_.erase(handle) == 0) return;
  release_queue_.Add(handle);  // Under the mutex, so that a concurrent Close() finds the handle.
  const bool was_last_handle = owned_handles_.empty();
  const std::shared_ptr<Server> server = servers_->GetPinnedServer();
  lock.unlock();

  const bool is_old_server = server && !server->negotiation().has_extensions();
  if (is_old_server || was_last_handle || release_queue_.IsFull()) {
    release_queue_.Flush(release_with_short_timeout_);
  }
}

void Connection::Close() {
  is_closed_ = true;
  std::unique_lock lock(mutex_);
  std::shared_ptr<ServerPool> servers = std::exchange(servers_, nullptr);
  const std::set<std::string> handles = std::exchange(owned_handles_, {});
  lock.unlock();

  if (!servers) servers = std::make_shared<ServerPool>(target_, factory_);
  const CallOptions call{.timeout_seconds = kCloseTimeoutSeconds};
  for (const std::string& handle : handles) release_queue_.Add(handle);
  release_queue_.Flush([&](const std::string& handle) {
    const auto body = MakeReleaseBody(handle);
    CallState state{Route::kPinned, body, CallMonitor(call), servers};
    state.released_handle = handle;
    return RunWithRetries(state);
  });
}

std::shared_ptr<ServerPool> Connection::GetServers() const {
  const std::scoped_lock lock(mutex_);
  return servers_;
}

bool Connection::HasOwnedHandles() const {
  const std::scoped_lock lock(mutex_);
  return !owned_handles_.empty();
}

absl::StatusOr<Connection::CallState> Connection::StartCall(Route route, const CallOptions& call,
                                                            CallBody body) const {
  RETURN_IF_ERROR(ValidateCallOptions(call));
  std::shared_ptr<ServerPool> servers = GetServers();
  if (!servers) return MakeClientClosedError();
  return CallState{route, body, CallMonitor(call, &is_closed_), std::move(servers)};
}

absl::Status Connection::RunWithRetries(CallState& state) {
  CallMonitor& monitor = state.monitor;
  milliseconds backoff = kInitialBackoff;
  for (int attempt_count = 1;; ++attempt_count) {
    ASSIGN_OR_RETURN(const std::vector<FailedAttempt> failures, TryServers(state));
    if (failures.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const ClassifiedError error, SelectError(failures, state));
    if (failures.front().server->IsUnreachable()) state.servers->RequestRefresh();
    if (!error.is_retryable || attempt_count >= options_.max_attempts) return error.status;
    // In a rolling restart, a server may be back before gRPC's reconnection backoff has ended.
    for (const FailedAttempt& failure : failures) {
      grpc::experimental::ChannelResetConnectionBackoff(failure.server->channel().get());
    }
    RETURN_IF_ERROR(
        WaitBeforeRetry(*failures.front().server->channel(), AddJitter(backoff), monitor));
    if (monitor.has_expired()) {
      return absl::DeadlineExceededError(
          absl::StrCat("the call's timeout expired: ", error.status.message()));
    }
    backoff = std::min(2 * backoff, kMaxBackoff);
  }
}

absl::StatusOr<std::vector<FailedAttempt>> Connection::TryServers(CallState& state) {
  const bool is_pinned_call = state.route != Route::kAny;
  RETURN_IF_ERROR(state.servers->RefreshIfDue(state.monitor));
  ServerList servers;
  if (auto only_server = options_.single_server ? state.servers->GetPinnedServer() : nullptr) {
    servers = {std::move(only_server)};
  } else {
    ASSIGN_OR_RETURN(servers, is_pinned_call ? state.servers->GetPinnedOrder()
                                             : state.servers->GetRoundRobinOrder(state.monitor));
  }
  std::vector<FailedAttempt> failures;
  for (const std::shared_ptr<Server>& server : servers) {
    std::optional<FailedAttempt> failure;
    // After MEMORY_CONTENTION the call queues again for the memory that it turned out to need. That
    // amount increases each time and is bounded by the budget, so this is not counted as a retry.
    int64_t requested_memory_bytes = 0;
    do {
      requested_memory_bytes = state.memory_bytes;
      ASSIGN_OR_RETURN(failure, TryServer(server, state));
    } while (failure && state.memory_bytes > requested_memory_bytes);

    if (!failure) {
      // A handle from another server must not separate this client's later objects from its
      // earlier ones.
      const bool keeps_pin =
          !failures.empty() && absl::IsNotFound(failures.front().status) && HasOwnedHandles();
      if ((is_pinned_call || options_.single_server) && !keeps_pin) state.servers->Pin(server);
      return std::vector<FailedAttempt>();
    }
    if (!ShouldFailOver(*failure, is_pinned_call)) return std::vector{*std::move(failure)};
    failures.push_back(*std::move(failure));
  }
  return failures;
}

absl::StatusOr<std::optional<FailedAttempt>> Connection::TryServer(
    const std::shared_ptr<Server>& server, CallState& state) {
  RETURN_IF_ERROR(state.monitor.RunCallbackIfDue());
  server->ReleaseAbandonedObjects(kAbandonTimeoutSeconds);
  const std::string request_id = state.route == Route::kStore ? wire::GenerateSecret() : "";
  // A timeout, cancellation, exception or lost connection can occur after the server has stored the
  // object. This runs after `attempt` is destroyed.
  absl::Cleanup abandon_request = [&] {
    if (request_id.empty()) return;
    server->AddAbandonedRequest(request_id);
    server->ReleaseAbandonedObjects(kAbandonTimeoutSeconds);
  };
  Attempt attempt(server->channel(), server->address().numeric, state.monitor);
  if (!request_id.empty()) attempt.AddHeader(wire::kRequestIdKey, request_id);
  if (state.memory_bytes > 0) {
    attempt.AddHeader(wire::kMemoryBytesKey, absl::StrCat(state.memory_bytes));
  }
  server->negotiation().PrepareAttempt(attempt, options_.compression);
  absl::Status status = RunBodyWithReleases(attempt, state);
  sent_bytes_ += attempt.traffic().sent_bytes;
  received_bytes_ += attempt.traffic().received_bytes;
  // Repeats the attempt without protocol extensions if the server may have rejected them.
  if (server->negotiation().RecordReply(attempt, status)) {
    std::move(abandon_request).Cancel();
    return TryServer(server, state);
  }
  if (status.ok()) {
    std::move(abandon_request).Cancel();
    return std::nullopt;
  }
  if (attempt.is_cancelled()) return status;

  const std::optional<std::string> reason = attempt.FindTrailer(kErrorReasonKey);
  if (!reason) {
    return FailedAttempt{.server = server,
                         .status = status,
                         .has_received_message = attempt.traffic().received_bytes > 0};
  }
  std::move(abandon_request).Cancel();
  int64_t memory_bytes = 0;
  if (absl::SimpleAtoi(attempt.FindTrailer(wire::kMemoryBytesKey).value_or(""), &memory_bytes)) {
    state.memory_bytes = std::max(state.memory_bytes, memory_bytes);
  }
  return FailedAttempt{
      .server = server, .status = WithErrorReason(*reason, status), .has_reason_trailer = true};
}

absl::Status Connection::RunBodyWithReleases(Attempt& attempt, CallState& state) {
  const std::string handles =
      attempt.has_extensions() ? release_queue_.BeginRequest(state.released_handle) : "";
  if (handles.empty()) return state.body(attempt);
  attempt.AddHeader(wire::kReleaseKey, handles);
  std::optional<std::string> confirmed_prefix;
  const absl::Cleanup end_request = [&] { release_queue_.EndRequest(handles, confirmed_prefix); };
  absl::Status status = state.body(attempt);
  confirmed_prefix = attempt.FindTrailer(wire::kReleasedPrefixKey);
  return status;
}

absl::StatusOr<ClassifiedError> Connection::SelectError(const std::vector<FailedAttempt>& failures,
                                                        CallState& state) {
  std::optional<ClassifiedError> first_error;
  for (const FailedAttempt& failure : failures) {
    ASSIGN_OR_RETURN(ClassifiedError error,
                     ClassifyRpcError(failure, state.servers->tls(), state.monitor));
    // An address without a server, such as ::1 for "localhost", is the least informative, unless it
    // is the one that stores this client's objects.
    const std::string reason = GetErrorReason(error.status);
    const bool is_unreachable =
        reason == error_reason::kConnectionRefused || reason == error_reason::kConnectionFailed;
    if (!is_unreachable ||
        (state.route != Route::kAny && failure.server == state.servers->GetPinnedServer())) {
      return error;
    }
    if (!first_error) first_error = std::move(error);
  }
  return *std::move(first_error);
}

}  // namespace sparsewire::internal
