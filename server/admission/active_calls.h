// Tracks the active calls, in order to enforce --max-calls and --stall-timeout and to drain.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/clock.h"

namespace sparsewire::server {

class ActiveCall;

// Thread-safe.
class ActiveCallRegistry {
 public:
  ActiveCallRegistry(int max_calls, Seconds stall_timeout,
                     std::function<TimePoint()> get_time = Clock::now)
      : max_calls_(max_calls), stall_timeout_(stall_timeout), get_time_(std::move(get_time)) {}

  // Returns UNAVAILABLE if `max_calls` are active, or after RejectNewCalls(). `cancel` must make
  // the call's reads and writes return; it runs on another thread, and only while the call is
  // active.
  absl::StatusOr<std::unique_ptr<ActiveCall>> Register(std::function<void()> cancel);

  // Cancels the calls whose current read or write has passed its stall deadline.
  void CancelStalledCalls(TimePoint now);

  void RejectNewCalls();

  int size() const;

 private:
  friend class ActiveCall;

  struct Entry {
    std::function<void()> cancel;
    std::optional<TimePoint> deadline;  // Set during a read or write.
    bool stalled = false;
  };

  const int max_calls_;
  const Seconds stall_timeout_;
  const std::function<TimePoint()> get_time_;  // Tests substitute a fake clock.

  mutable std::mutex mutex_;
  std::list<Entry> entries_;
  bool is_draining_ = false;
};

// A call's registration, which lasts until this object is destroyed.
//
// Time spent in reads and writes is subtracted from the call's remaining timeout, and each byte
// transferred extends it, up to the stall timeout. A client below the minimum transfer rate is
// therefore cancelled, like one that transfers nothing.
class ActiveCall {
 public:
  ActiveCall(ActiveCallRegistry& registry, std::list<ActiveCallRegistry::Entry>::iterator entry)
      : registry_(registry), entry_(entry), remaining_timeout_(registry.stall_timeout_) {}
  ActiveCall(const ActiveCall&) = delete;
  ActiveCall& operator=(const ActiveCall&) = delete;
  ~ActiveCall();

  // Runs `transfer`, a blocking read or write that returns its byte count. Returns
  // DEADLINE_EXCEEDED if the call was cancelled as stalled.
  absl::Status RunTransfer(absl::FunctionRef<int64_t()> transfer);

 private:
  ActiveCallRegistry& registry_;
  std::list<ActiveCallRegistry::Entry>::iterator entry_;
  Seconds remaining_timeout_;
};

}  // namespace sparsewire::server
