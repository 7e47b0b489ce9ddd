// The thread pool that accepts calls. Each call runs on the thread that accepted it.
//
// Only one thread at a time polls gRPC's sockets. If another thread waits for new calls while a
// call runs, it takes over the polling, which adds a thread wake-up to each message of that call.
// Sequential calls therefore run on one thread, and a standby thread checks for new calls
// periodically. It waits for them without interruption only if calls overlap or one runs long.
#pragma once

#include <grpcpp/server_builder.h>

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "server/admission/active_calls.h"
#include "server/clock.h"
#include "server/rpc/blocking_stream.h"

namespace sparsewire::server {

// Serves one call, up to and including BlockingStream::Finish(). Called concurrently.
using CallHandler = std::function<void(BlockingStream&)>;

class CallDispatcher {
 public:
  // Receives the calls that no other service of `builder` matches. While `max_threads` calls are
  // running, further ones wait. `handler` registers its calls in `active_calls`.
  CallDispatcher(grpc::ServerBuilder& builder, int max_threads, CallHandler handler,
                 const ActiveCallRegistry& active_calls);

  // Call once, after the server has started.
  void Start();

  // Ends and joins all threads. Call between the server's Shutdown() and its destruction.
  void Join();

 private:
  struct CallSlot;
  using Threads = std::list<std::jthread>;
  using Lock = std::unique_lock<std::mutex>;

  // Passes `slot` to gRPC. Exactly one request is pending until the server shuts down.
  void RequestCall(std::unique_ptr<CallSlot> slot);

  void RunThread(Threads::iterator self);

  // The caller of these functions must hold `mutex_`, which those with a `lock` release to wait.
  void StartStandbyThread();
  void EnsureThatNextCallIsAccepted();
  bool HaveCallsOverlapped() const { return Clock::now() < overlap_end_time_; }

  // These return the accepted call, or null if the thread is to exit.
  std::unique_ptr<CallSlot> WaitForNextCall(Lock& lock);
  std::unique_ptr<CallSlot> WaitAsStandby(Lock& lock);
  std::unique_ptr<CallSlot> WaitAsAcceptor(Lock& lock);

  // Returns null at `deadline`, and once the server is shutting down.
  std::unique_ptr<CallSlot> AcceptCall(Lock& lock, BlockingStream::Deadline deadline);

  const int max_threads_;
  const CallHandler handler_;
  const ActiveCallRegistry& active_calls_;
  grpc::AsyncGenericService service_;
  const std::unique_ptr<grpc::ServerCompletionQueue> accept_queue_;

  std::mutex mutex_;
  std::condition_variable standby_needed_;
  std::condition_variable shutdown_progressed_;  // `is_shutting_down_` or `threads_` changed.
  Threads threads_;
  std::jthread last_exited_thread_;  // Each exiting thread joins the previous one.
  int acceptor_count_ = 0;           // The threads that wait in `accept_queue_` without a deadline.
  bool has_standby_ = false;
  bool is_standby_suspended_ = false;  // It waits for `standby_needed_` without a timeout.
  bool is_shutting_down_ = false;
  TimePoint last_accept_time_;
  TimePoint overlap_end_time_;
};

}  // namespace sparsewire::server
