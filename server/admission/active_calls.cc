// Limits the number of active calls, and cancels those whose client has stalled.
#include "server/admission/active_calls.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sparsewire/error_reason.h"

namespace sparsewire::server {
namespace {

// A client that sustains this rate is never cancelled. It is far below the rate of any network on
// which remote computation is useful.
constexpr double kMinBytesPerSecond = 16 << 10;

}  // namespace

absl::StatusOr<std::unique_ptr<ActiveCall>> ActiveCallRegistry::Register(
    std::function<void()> cancel) {
  const std::scoped_lock lock(mutex_);
  if (is_draining_) {
    return WithErrorReason(error_reason::kShuttingDown,
                           absl::UnavailableError("the server is shutting down"));
  }
  if (std::ssize(entries_) >= max_calls_) {
    return WithErrorReason(error_reason::kTooManyCalls,
                           absl::UnavailableError(absl::StrCat("the server is busy: it has ",
                                                               max_calls_, " calls open")));
  }
  entries_.push_front({std::move(cancel)});
  return std::make_unique<ActiveCall>(*this, entries_.begin());
}

void ActiveCallRegistry::CancelStalledCalls(TimePoint now) {
  const std::scoped_lock lock(mutex_);
  for (Entry& entry : entries_) {
    if (entry.stalled || !entry.deadline || now < *entry.deadline) continue;
    entry.stalled = true;
    entry.cancel();
  }
}

void ActiveCallRegistry::RejectNewCalls() {
  const std::scoped_lock lock(mutex_);
  is_draining_ = true;
}

int ActiveCallRegistry::size() const {
  const std::scoped_lock lock(mutex_);
  return static_cast<int>(entries_.size());
}

ActiveCall::~ActiveCall() {
  const std::scoped_lock lock(registry_.mutex_);
  registry_.entries_.erase(entry_);
}

absl::Status ActiveCall::RunTransfer(absl::FunctionRef<int64_t()> transfer) {
  const TimePoint deadline = registry_.get_time_() + remaining_timeout_;
  {
    const std::scoped_lock lock(registry_.mutex_);
    entry_->deadline = deadline;
  }
  const Seconds timeout_extension{static_cast<double>(transfer()) / kMinBytesPerSecond};
  remaining_timeout_ = std::min<Seconds>(registry_.stall_timeout_,
                                         deadline - registry_.get_time_() + timeout_extension);

  const std::scoped_lock lock(registry_.mutex_);
  entry_->deadline.reset();
  if (!entry_->stalled) return absl::OkStatus();
  return absl::DeadlineExceededError(absl::StrCat(
      "the client stalled: it transferred less than ", kMinBytesPerSecond,
      " bytes/s and exceeded --stall-timeout (", registry_.stall_timeout_.count(), " s)"));
}

}  // namespace sparsewire::server
