// Computes a call's deadline, and schedules its progress callback.
#include "client/rpc/call_monitor.h"

#include <algorithm>

#include "core/base/status.h"

namespace sparsewire::internal {
namespace {

constexpr std::chrono::milliseconds kCallbackInterval{40};

// Longer timeouts are clamped, so that the deadline does not overflow the clock.
constexpr double kMaxTimeoutSeconds = 1e9;

}  // namespace

absl::Status ValidateCallOptions(const CallOptions& call) {
  if (call.timeout_seconds >= 0) return absl::OkStatus();
  return InvalidArgument("timeout_seconds is ", call.timeout_seconds,
                         ", but must be positive, or 0 for no timeout");
}

absl::Status MakeClientClosedError() {
  return WithErrorReason(error_reason::kClientClosed, absl::CancelledError("the client is closed"));
}

CallMonitor::CallMonitor(const CallOptions& options, const std::atomic<bool>* is_client_closed)
    : options_(options), is_client_closed_(is_client_closed) {
  if (options.timeout_seconds <= 0) return;
  const std::chrono::duration<double> timeout(
      std::min(kMaxTimeoutSeconds, options.timeout_seconds));
  deadline_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(timeout);
}

absl::Status CallMonitor::RunCallbackIfDue() {
  if (is_client_closed_ != nullptr && *is_client_closed_) return MakeClientClosedError();
  if (Clock::now() < next_callback_time_) return absl::OkStatus();
  absl::Status status =
      options_.on_progress ? options_.on_progress(progress_fraction_) : absl::OkStatus();
  next_callback_time_ = Clock::now() + kCallbackInterval;
  return status;
}

absl::StatusOr<bool> CallMonitor::WaitForDescriptors(std::span<pollfd> descriptors,
                                                     TimePoint end_time) {
  end_time = std::min(end_time, deadline_);
  while (Clock::now() < end_time) {
    RETURN_IF_ERROR(RunCallbackIfDue());
    const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(
        std::min(end_time, next_callback_time_) - Clock::now());
    const int timeout_ms = std::max(0, static_cast<int>(timeout.count()));
    if (poll(descriptors.data(), descriptors.size(), timeout_ms) > 0) return true;
  }
  return false;
}

}  // namespace sparsewire::internal
