// Assigns each thread its role, acceptor or standby, and starts and ends threads on demand.
#include "server/rpc/call_dispatcher.h"

#include <optional>
#include <system_error>
#include <utility>

#include "server/telemetry/log.h"

namespace sparsewire::server {
namespace {

// The standby thread checks for a new call at this interval. It is therefore the delay of a call
// that is the first to overlap with another.
constexpr Seconds kStandbyInterval{0.002};

// After a call has run this long, the standby thread becomes an acceptor and stops its checks.
constexpr Seconds kLongCallTime{0.02};

// For this long after two calls have overlapped, further calls are accepted without delay.
constexpr Seconds kOverlapPeriod{1};

// Idle threads are retained up to this count while calls overlap.
constexpr int kMaxAcceptorCount = 4;

}  // namespace

// The queue is reused for successive calls.
struct CallDispatcher::CallSlot {
  grpc::CompletionQueue queue;
  std::optional<BlockingStream> stream;
};

CallDispatcher::CallDispatcher(grpc::ServerBuilder& builder, int max_threads, CallHandler handler,
                               const ActiveCallRegistry& active_calls)
    : max_threads_(max_threads),
      handler_(std::move(handler)),
      active_calls_(active_calls),
      accept_queue_(builder.AddCompletionQueue()) {
  builder.RegisterAsyncGenericService(&service_);
}

void CallDispatcher::Start() {
  RequestCall(std::make_unique<CallSlot>());
  const Lock lock(mutex_);
  StartStandbyThread();  // It becomes the first acceptor.
}

void CallDispatcher::Join() {
  Lock lock(mutex_);
  // gRPC logs a warning if the queue is shut down before the server, and aborts if a call is
  // requested afterwards.
  shutdown_progressed_.wait(lock, [this] { return is_shutting_down_ || threads_.empty(); });
  accept_queue_->Shutdown();
  shutdown_progressed_.wait(lock, [this] { return threads_.empty(); });
  last_exited_thread_ = {};
}

void CallDispatcher::RequestCall(std::unique_ptr<CallSlot> slot) {
  BlockingStream& stream = slot->stream.emplace(slot->queue);
  stream.RequestCall(service_, *accept_queue_, slot.release());
}

void CallDispatcher::RunThread(Threads::iterator self) {
  std::jthread previous_thread;  // Joined after the mutex is unlocked.
  auto unused_slot = std::make_unique<CallSlot>();
  Lock lock(mutex_);
  for (auto slot = WaitAsStandby(lock); slot != nullptr; slot = WaitForNextCall(lock)) {
    EnsureThatNextCallIsAccepted();
    lock.unlock();
    RequestCall(std::move(unused_slot));
    handler_(*slot->stream);
    slot->stream.reset();
    unused_slot = std::move(slot);
    lock.lock();
  }
  previous_thread = std::exchange(last_exited_thread_, std::move(*self));
  threads_.erase(self);
  shutdown_progressed_.notify_all();
}

void CallDispatcher::StartStandbyThread() {
  const auto thread = threads_.emplace(threads_.end());
  try {
    *thread = std::jthread([this, thread] { RunThread(thread); });
    has_standby_ = true;
  } catch (const std::system_error& error) {
    threads_.erase(thread);  // New calls wait until a running one ends.
    LogLine("thread_not_started").AddText("error", error.what()).Write(Severity::kWarning);
  }
}

void CallDispatcher::EnsureThatNextCallIsAccepted() {
  last_accept_time_ = Clock::now();
  if (active_calls_.size() > 0) overlap_end_time_ = last_accept_time_ + kOverlapPeriod;
  if (acceptor_count_ > 0) return;
  if (!has_standby_) {
    if (std::ssize(threads_) < max_threads_) StartStandbyThread();
  } else if (is_standby_suspended_ || HaveCallsOverlapped()) {
    standby_needed_.notify_one();
  }
}

std::unique_ptr<CallDispatcher::CallSlot> CallDispatcher::WaitForNextCall(Lock& lock) {
  if (acceptor_count_ == 0 || (acceptor_count_ < kMaxAcceptorCount && HaveCallsOverlapped())) {
    return WaitAsAcceptor(lock);
  }
  if (has_standby_) return nullptr;
  has_standby_ = true;
  return WaitAsStandby(lock);
}

std::unique_ptr<CallDispatcher::CallSlot> CallDispatcher::WaitAsStandby(Lock& lock) {
  const auto get_time_since_accept = [this] { return Clock::now() - last_accept_time_; };
  std::unique_ptr<CallSlot> slot;
  while (slot == nullptr && !is_shutting_down_) {
    if (acceptor_count_ == 0 &&
        (HaveCallsOverlapped() || get_time_since_accept() > kLongCallTime)) {
      break;
    }
    is_standby_suspended_ = acceptor_count_ > 0 && get_time_since_accept() > kStandbyInterval;
    if (is_standby_suspended_) {
      standby_needed_.wait(lock);
      continue;
    }
    standby_needed_.wait_for(lock, kStandbyInterval);
    // Without an active call, the thread that has just sent a status is about to accept the next.
    if (acceptor_count_ == 0 &&
        (active_calls_.size() > 0 || get_time_since_accept() > kStandbyInterval)) {
      slot = AcceptCall(lock, /*deadline=*/{});
    }
  }
  has_standby_ = is_standby_suspended_ = false;
  return slot != nullptr ? std::move(slot) : WaitAsAcceptor(lock);
}

std::unique_ptr<CallDispatcher::CallSlot> CallDispatcher::WaitAsAcceptor(Lock& lock) {
  ++acceptor_count_;
  std::unique_ptr<CallSlot> slot = AcceptCall(lock, BlockingStream::Deadline::max());
  --acceptor_count_;
  return slot;
}

std::unique_ptr<CallDispatcher::CallSlot> CallDispatcher::AcceptCall(
    Lock& lock, BlockingStream::Deadline deadline) {
  void* tag = nullptr;
  bool has_call = false;
  lock.unlock();
  const auto result = accept_queue_->AsyncNext(&tag, &has_call, deadline);
  lock.lock();
  if (result != grpc::CompletionQueue::GOT_EVENT) return nullptr;
  std::unique_ptr<CallSlot> slot(static_cast<CallSlot*>(tag));
  if (has_call) return slot;
  // The server has failed the pending request, and no thread makes another.
  is_shutting_down_ = true;
  shutdown_progressed_.notify_all();
  standby_needed_.notify_one();
  return nullptr;
}

}  // namespace sparsewire::server
