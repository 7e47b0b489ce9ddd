// The handles that a client no longer uses. They are released by a header of its next request, so
// that a temporary costs no round trip of its own.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"

namespace sparsewire::internal {

// A handle stays queued until a server confirms it. Every request therefore carries all unconfirmed
// handles, and finds their objects released even if it overtakes an earlier request. Thread-safe.
class ReleaseQueue {
 public:
  // Calls the Release RPC, whose header also carries the other queued handles.
  using Releaser = std::function<absl::Status(const std::string& handle)>;

  // A background thread calls Flush(release_when_idle) if no request carries a handle soon.
  explicit ReleaseQueue(Releaser release_when_idle)
      : release_when_idle_(std::move(release_when_idle)) {}

  void Add(std::string handle);

  // Returns whether the queued handles fill a header.
  bool IsFull() const;

  // Releases the queued handles, and stops at the first failure. After a timeout or
  // TOO_MANY_CALLS, the background thread retries for a limited time; after another error, the
  // object is left to expire.
  void Flush(const Releaser& release);

  // Returns the value of the header wire::kReleaseKey for a request that starts now. It omits
  // `excluded_handle`, which the request itself releases.
  std::string BeginRequest(std::string_view excluded_handle);

  // `confirmed_prefix` is the trailer wire::kReleasedPrefixKey of the request that had `header`.
  void EndRequest(const std::string& header, const std::optional<std::string>& confirmed_prefix);

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    std::string handle;
    Clock::time_point flush_time;
    bool is_in_request = false;  // An active request is expected to release it.
  };

  void RunFlusher(const std::stop_token& stop);

  const Releaser release_when_idle_;
  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
  bool is_flusher_polling_ = false;  // Otherwise it waits for `polling_requested_`.
  std::condition_variable_any polling_requested_;
  std::jthread flusher_;  // Started on demand. It is the last member, so it stops first.
};

}  // namespace sparsewire::internal
