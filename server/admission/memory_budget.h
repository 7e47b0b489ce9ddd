// Admission control: a call runs once the memory that it needs fits in the budget.
//
// A part of the budget, the small-call pool, is unavailable to large calls, so that small calls
// never wait for them. Calls wait in FIFO order. A call may bypass the queue only with memory that
// no earlier call is waiting for, which prevents starvation.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/clock.h"

namespace sparsewire::server {

class Reservation;

// Called periodically during a wait. A non-OK status ends the wait and is returned.
using CancellationCheck = absl::FunctionRef<absl::Status()>;

// Thread-safe. It must outlive its reservations.
class MemoryBudget {
 public:
  struct Limits {
    int64_t bytes = 0;
    int queued_calls = 0;
    Seconds queue_timeout{};
  };

  struct Usage {
    int64_t reserved_bytes = 0;  // Includes `stored_bytes`.
    int64_t stored_bytes = 0;
    int queued_calls = 0;
  };

  // Receives the bytes just granted, and the total reservation of all running calls.
  using GrantObserver = std::function<void(int64_t granted_bytes, int64_t call_bytes)>;

  explicit MemoryBudget(const Limits& limits);

  // `observer` runs on the reserving thread, without the mutex. Set it before any reservation.
  void set_grant_observer(GrantObserver observer) { grant_observer_ = std::move(observer); }

  // The maximum reservation of one call if nothing is stored.
  int64_t call_limit() const { return limits_.bytes - small_pool_bytes_; }

  // Returns call_limit() minus the bytes that are stored now.
  int64_t GetMaxReservableBytes() const;

  Usage usage() const;

 private:
  friend class Reservation;

  struct Allocation {
    int64_t bytes = 0;
    bool is_stored = false;
    bool bypassed_queue = false;  // It was granted ahead of a waiting call.
  };

  struct Waiter {
    int64_t held_bytes = 0;
    int64_t requested_bytes = 0;  // The new total, which includes `held_bytes`.
  };
  using Queue = std::list<Waiter>;

  absl::Status Grow(Allocation& allocation, int64_t bytes, CancellationCheck check_cancelled);
  absl::Status TryGrow(Allocation& allocation, int64_t bytes);
  absl::Status MarkAsStored(Allocation& allocation, int64_t bytes);
  void Shrink(Allocation& allocation, int64_t bytes);
  void NotifyGrantObserver(int64_t granted_bytes) const;

  // The caller of these functions must hold `mutex_`.
  absl::Status WaitForMemory(Queue::const_iterator waiter, std::unique_lock<std::mutex>& lock,
                             CancellationCheck check_cancelled);
  absl::Status CheckSatisfiable(const Waiter& waiter) const;
  absl::Status MakeExhaustedError(int64_t bytes) const;
  bool CanGrantNow(const Waiter& waiter) const;
  bool CanBypassQueue(Queue::const_iterator waiter) const;
  void UpdateAllocation(Allocation& allocation, const Allocation& next);
  int64_t GetLimitBytes(int64_t bytes) const;
  bool IsSmall(int64_t bytes) const { return bytes <= small_pool_bytes_ / 2; }

  const Limits limits_;
  const int64_t small_pool_bytes_;
  GrantObserver grant_observer_;

  mutable std::mutex mutex_;
  std::condition_variable state_changed_;
  Queue queue_;
  int64_t small_bytes_ = 0;
  int64_t large_bytes_ = 0;
  int64_t stored_bytes_ = 0;
  int64_t bypassed_bytes_ = 0;  // The part of `large_bytes_` that bypassed the queue.
};

// Reserved bytes of a budget, which the destructor releases. Not thread-safe.
class Reservation {
 public:
  explicit Reservation(MemoryBudget& budget) : budget_(&budget) {}
  Reservation(Reservation&& other) noexcept;
  Reservation& operator=(Reservation&& other) noexcept;
  ~Reservation() { budget_->Shrink(allocation_, 0); }

  int64_t bytes() const { return used_bytes_; }

  // Makes the next Grow() take at least `bytes` from the budget, and keeps them until destruction
  // or ConvertToStored(). Growth within `bytes` then neither waits nor deadlocks.
  void SetMinimumBytes(int64_t bytes);

  // Waits for `bytes` more, at the front of the queue if this reservation is not empty. Returns
  // RESOURCE_EXHAUSTED if they would not fit even with no other call running, and UNAVAILABLE if
  // the queue is full, the queue timeout expires, or waiting would deadlock.
  absl::Status Grow(int64_t bytes, CancellationCheck check_cancelled);

  // Never waits. Returns RESOURCE_EXHAUSTED if `bytes` are not free or another call is queued.
  absl::Status TryGrow(int64_t bytes);

  void ShrinkTo(int64_t bytes);

  // Resizes this reservation to `bytes` and counts it as stored memory. Calls do not wait for
  // stored memory, because it may never be released.
  absl::Status ConvertToStored(int64_t bytes, CancellationCheck check_cancelled);

  // Moves `bytes` of this reservation to a new one that counts as stored memory.
  absl::StatusOr<Reservation> SplitOffStored(int64_t bytes);

 private:
  // Adds `bytes`, and calls `allocate` with the bytes that `allocation_` lacks, if any.
  absl::Status GrowWith(int64_t bytes, absl::FunctionRef<absl::Status(int64_t)> allocate);

  MemoryBudget* budget_;
  MemoryBudget::Allocation allocation_;
  int64_t used_bytes_ = 0;  // Less than `allocation_.bytes` only because of `minimum_bytes_`.
  int64_t minimum_bytes_ = 0;
};

}  // namespace sparsewire::server
