// Reserves memory for calls, and queues those that do not fit in the budget yet.
#include "server/admission/memory_budget.h"

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/base/format_bytes.h"
#include "core/base/status.h"
#include "proto/transport/metadata.h"
#include "sparsewire/error_reason.h"

namespace sparsewire::server {
namespace {

// The small-call pool is an eighth of the budget, up to a size that small calls can use.
constexpr int64_t kSmallPoolDivisor = 8;
constexpr int64_t kMaxSmallPoolBytes = int64_t{128} << 20;

// Interval at which a waiting call checks for cancellation.
constexpr Seconds kPollInterval{0.025};

// Larger requests are clamped to this size before they are rejected, so that sums cannot overflow.
constexpr int64_t kMaxRequestBytes = std::numeric_limits<int64_t>::max() / 4;

}  // namespace

MemoryBudget::MemoryBudget(const Limits& limits)
    : limits_(limits),
      small_pool_bytes_(std::min(limits.bytes / kSmallPoolDivisor, kMaxSmallPoolBytes)) {}

int64_t MemoryBudget::GetMaxReservableBytes() const {
  const std::scoped_lock lock(mutex_);
  return call_limit() - stored_bytes_;
}

MemoryBudget::Usage MemoryBudget::usage() const {
  const std::scoped_lock lock(mutex_);
  return {small_bytes_ + large_bytes_ + stored_bytes_, stored_bytes_,
          static_cast<int>(queue_.size())};
}

absl::Status MemoryBudget::Grow(Allocation& allocation, int64_t bytes,
                                CancellationCheck check_cancelled) {
  const Waiter request{allocation.bytes, allocation.bytes + bytes};
  std::unique_lock lock(mutex_);
  const auto waiter =
      queue_.insert(request.held_bytes > 0 ? queue_.begin() : queue_.end(), request);
  const absl::Cleanup dequeue = [&] {
    queue_.erase(waiter);
    state_changed_.notify_all();
  };
  RETURN_IF_ERROR(WaitForMemory(waiter, lock, check_cancelled));
  UpdateAllocation(allocation,
                   {.bytes = request.requested_bytes,
                    .bypassed_queue = allocation.bypassed_queue || waiter != queue_.begin()});
  return absl::OkStatus();
}

absl::Status MemoryBudget::TryGrow(Allocation& allocation, int64_t bytes) {
  const Waiter request{allocation.bytes, allocation.bytes + bytes};
  const std::scoped_lock lock(mutex_);
  if (!queue_.empty() || !CanGrantNow(request)) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "cannot reserve ", bytes,
        " bytes without waiting: ", limits_.bytes - small_bytes_ - large_bytes_ - stored_bytes_,
        " bytes are free and ", queue_.size(), " calls are queued"));
  }
  UpdateAllocation(allocation,
                   {.bytes = request.requested_bytes, .bypassed_queue = allocation.bypassed_queue});
  return absl::OkStatus();
}

absl::Status MemoryBudget::WaitForMemory(Queue::const_iterator waiter,
                                         std::unique_lock<std::mutex>& lock,
                                         CancellationCheck check_cancelled) {
  const bool is_running = waiter->held_bytes > 0;
  const bool is_queue_full = std::ssize(queue_) > limits_.queued_calls;
  const TimePoint deadline = Clock::now() + limits_.queue_timeout;
  while (true) {
    RETURN_IF_ERROR(CheckSatisfiable(*waiter));
    if (CanGrantNow(*waiter) && (is_running || CanBypassQueue(waiter))) return absl::OkStatus();
    if (is_queue_full && !is_running) {
      return WithErrorReason(
          error_reason::kQueueFull,
          absl::UnavailableError(absl::StrCat("the server is busy: its queue of ",
                                              limits_.queued_calls, " calls is full")));
    }
    if (Clock::now() > deadline) {
      return WithErrorReason(error_reason::kQueueTimeout,
                             absl::UnavailableError(absl::StrCat(
                                 "the server is busy: ", FormatExactBytes(waiter->requested_bytes),
                                 " did not become free within --queue-timeout (",
                                 limits_.queue_timeout.count(), " s)")));
    }
    state_changed_.wait_for(lock, kPollInterval);
    RETURN_IF_ERROR(check_cancelled());
  }
}

// Returns the maximum total reservation of the calls in the size class of `bytes`, small or large.
int64_t MemoryBudget::GetLimitBytes(int64_t bytes) const {
  return (IsSmall(bytes) ? limits_.bytes : call_limit()) - stored_bytes_;
}

// Returns an error if waiting cannot satisfy `waiter`.
absl::Status MemoryBudget::CheckSatisfiable(const Waiter& waiter) const {
  if (waiter.requested_bytes > GetLimitBytes(waiter.requested_bytes)) {
    return MakeExhaustedError(waiter.requested_bytes);
  }
  if (waiter.held_bytes == 0 || CanGrantNow(waiter)) return absl::OkStatus();
  // Deadlock check: waiting calls release nothing, so a call that needs their memory must fail and
  // release its own.
  int64_t held_by_others = -waiter.held_bytes;
  for (const Waiter& other : queue_) held_by_others += other.held_bytes;
  if (waiter.requested_bytes + held_by_others <= GetLimitBytes(waiter.requested_bytes)) {
    return absl::OkStatus();
  }
  absl::Status error = WithErrorReason(
      error_reason::kMemoryContention,
      absl::UnavailableError("the server is busy: other calls are waiting for the same memory"));
  const std::string requested_bytes = absl::StrCat(waiter.requested_bytes);
  error.SetPayload(wire::kMemoryBytesKey, absl::Cord(requested_bytes));
  return error;
}

absl::Status MemoryBudget::MakeExhaustedError(int64_t bytes) const {
  const std::string prefix =
      absl::StrCat("the call needs ", FormatExactBytes(bytes), " of memory, but ");
  if (bytes > call_limit()) {
    return WithErrorReason(
        error_reason::kMemoryLimitExceeded,
        absl::ResourceExhaustedError(
            absl::StrCat(prefix, "the server allows one call ", FormatExactBytes(call_limit()),
                         "; split the product by rows, or raise the server's --memory-limit")));
  }
  return WithErrorReason(error_reason::kStoreFull,
                         absl::ResourceExhaustedError(
                             absl::StrCat(prefix, "stored matrices and plans leave ",
                                          FormatExactBytes(call_limit() - stored_bytes_),
                                          "; release some, or raise the server's --memory-limit")));
}

bool MemoryBudget::CanGrantNow(const Waiter& waiter) const {
  const int64_t other_bytes = small_bytes_ + large_bytes_ - waiter.held_bytes;
  if (stored_bytes_ + other_bytes + waiter.requested_bytes > limits_.bytes) return false;
  const int64_t other_large_bytes =
      large_bytes_ - (IsSmall(waiter.held_bytes) ? 0 : waiter.held_bytes);
  return IsSmall(waiter.requested_bytes) ||
         other_large_bytes + waiter.requested_bytes <= GetLimitBytes(waiter.requested_bytes);
}

// Returns whether granting `waiter` now would delay no call that is ahead of it in the queue.
bool MemoryBudget::CanBypassQueue(Queue::const_iterator waiter) const {
  return std::all_of(queue_.begin(), waiter, [&](const Waiter& earlier) {
    if (IsSmall(earlier.requested_bytes)) return false;
    if (IsSmall(waiter->requested_bytes)) {
      return small_bytes_ + waiter->requested_bytes <= small_pool_bytes_;
    }
    return bypassed_bytes_ + waiter->requested_bytes + earlier.requested_bytes <=
           GetLimitBytes(earlier.requested_bytes);
  });
}

absl::Status MemoryBudget::MarkAsStored(Allocation& allocation, int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (stored_bytes_ + bytes > call_limit()) return MakeExhaustedError(bytes);
  UpdateAllocation(allocation, {.bytes = bytes, .is_stored = true});
  state_changed_.notify_all();
  return absl::OkStatus();
}

void MemoryBudget::Shrink(Allocation& allocation, int64_t bytes) {
  if (bytes >= allocation.bytes) return;
  const std::scoped_lock lock(mutex_);
  UpdateAllocation(allocation, {bytes, allocation.is_stored, allocation.bypassed_queue});
  state_changed_.notify_all();
}

void MemoryBudget::NotifyGrantObserver(int64_t granted_bytes) const {
  if (!grant_observer_) return;
  const Usage current = usage();
  grant_observer_(granted_bytes, current.reserved_bytes - current.stored_bytes);
}

void MemoryBudget::UpdateAllocation(Allocation& allocation, const Allocation& next) {
  const auto add_to_totals = [this](const Allocation& counted, int64_t sign) {
    const int64_t bytes = sign * counted.bytes;
    if (counted.is_stored) {
      stored_bytes_ += bytes;
    } else if (IsSmall(counted.bytes)) {
      small_bytes_ += bytes;
    } else {
      large_bytes_ += bytes;
      if (counted.bypassed_queue) bypassed_bytes_ += bytes;
    }
  };
  add_to_totals(allocation, -1);
  add_to_totals(next, +1);
  allocation = next;
}

Reservation::Reservation(Reservation&& other) noexcept : budget_(other.budget_) {
  *this = std::move(other);
}

Reservation& Reservation::operator=(Reservation&& other) noexcept {
  std::swap(budget_, other.budget_);
  std::swap(allocation_, other.allocation_);
  std::swap(used_bytes_, other.used_bytes_);
  std::swap(minimum_bytes_, other.minimum_bytes_);
  return *this;
}

void Reservation::SetMinimumBytes(int64_t bytes) {
  minimum_bytes_ = std::min(bytes, budget_->GetMaxReservableBytes());
}

absl::Status Reservation::GrowWith(int64_t bytes,
                                   absl::FunctionRef<absl::Status(int64_t)> allocate) {
  const int64_t new_used_bytes = used_bytes_ + std::min(bytes, kMaxRequestBytes);
  const int64_t missing_bytes = std::max(new_used_bytes, minimum_bytes_) - allocation_.bytes;
  if (missing_bytes > 0) {
    RETURN_IF_ERROR(allocate(missing_bytes));
    budget_->NotifyGrantObserver(missing_bytes);
  }
  used_bytes_ = new_used_bytes;
  return absl::OkStatus();
}

absl::Status Reservation::Grow(int64_t bytes, CancellationCheck check_cancelled) {
  return GrowWith(bytes, [&](int64_t missing_bytes) {
    return budget_->Grow(allocation_, missing_bytes, check_cancelled);
  });
}

absl::Status Reservation::TryGrow(int64_t bytes) {
  return GrowWith(
      bytes, [&](int64_t missing_bytes) { return budget_->TryGrow(allocation_, missing_bytes); });
}

void Reservation::ShrinkTo(int64_t bytes) {
  used_bytes_ = std::min(used_bytes_, bytes);
  budget_->Shrink(allocation_, std::max(used_bytes_, minimum_bytes_));
}

absl::Status Reservation::ConvertToStored(int64_t bytes, CancellationCheck check_cancelled) {
  minimum_bytes_ = 0;
  if (bytes > used_bytes_) RETURN_IF_ERROR(Grow(bytes - used_bytes_, check_cancelled));
  RETURN_IF_ERROR(budget_->MarkAsStored(allocation_, bytes));
  used_bytes_ = bytes;
  return absl::OkStatus();
}

absl::StatusOr<Reservation> Reservation::SplitOffStored(int64_t bytes) {
  Reservation stored(*budget_);
  RETURN_IF_ERROR(budget_->MarkAsStored(stored.allocation_, bytes));
  stored.used_bytes_ = bytes;
  minimum_bytes_ -= std::min(minimum_bytes_, bytes);
  ShrinkTo(used_bytes_ - bytes);
  return stored;
}

}  // namespace sparsewire::server
