// The deadline and progress callback of a call, which all of its attempts and waits share.
#pragma once

#include <poll.h>

#include <atomic>
#include <chrono>
#include <span>

#include "absl/status/statusor.h"
#include "sparsewire/client.h"

namespace sparsewire::internal {

absl::Status ValidateCallOptions(const CallOptions& call);
absl::Status MakeClientClosedError();

class CallMonitor {
 public:
  using Clock = std::chrono::system_clock;  // The only clock that gRPC accepts.
  using TimePoint = Clock::time_point;

  // Once `*is_client_closed` is true, the progress callback is replaced by an error.
  explicit CallMonitor(const CallOptions& options,
                       const std::atomic<bool>* is_client_closed = nullptr);

  TimePoint deadline() const { return deadline_; }
  bool has_expired() const { return Clock::now() >= deadline_; }
  TimePoint next_callback_time() const { return next_callback_time_; }
  void set_progress(double progress_fraction) { progress_fraction_ = progress_fraction; }

  // Runs the progress callback if next_callback_time() has passed, and returns its status.
  absl::Status RunCallbackIfDue();

  // Runs poll() on `descriptors`, and the progress callback while it waits. Returns true if one is
  // ready, false at `end_time` or the deadline, and otherwise the callback's error.
  absl::StatusOr<bool> WaitForDescriptors(std::span<pollfd> descriptors, TimePoint end_time);

 private:
  const CallOptions& options_;
  const std::atomic<bool>* is_client_closed_;
  TimePoint deadline_ = TimePoint::max();
  TimePoint next_callback_time_;
  double progress_fraction_ = 0;
};

}  // namespace sparsewire::internal
