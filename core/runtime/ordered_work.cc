// Implements OrderedWork with one mutex and one condition variable.
#include "core/runtime/ordered_work.h"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <utility>
#include <vector>

namespace sparsewire {

class OrderedWork::SharedState : public std::enable_shared_from_this<SharedState> {
 public:
  SharedState(Executor& executor, int thread_count, int64_t window_size, const ItemFunction& run)
      : executor_(executor), run_(run), finished_(window_size) {
    for (int thread_index = thread_count - 1; thread_index > 0; --thread_index)
      idle_thread_indices_.push_back(thread_index);
  }

  void WaitForItem(int64_t item_index, int64_t item_count) {
    std::unique_lock lock(mutex_);
    end_index_ = std::min(item_count, item_index + std::ssize(finished_));
    const bool started = item_index < next_index_;
    if (!started) ++next_index_;
    SubmitWorkers(lock);
    if (!started) RunItem(lock, item_index, 0);
    while (!GetFinishedFlag(item_index)) {
      if (!RunNextItem(lock, 0)) item_finished_.wait(lock);
    }
    GetFinishedFlag(item_index) = false;
    if (exception_) std::rethrow_exception(exception_);
  }

  void Stop() {
    std::unique_lock lock(mutex_);
    end_index_ = 0;
    item_finished_.wait(lock, [&] { return running_count_ == 0; });
  }

 private:
  std::vector<bool>::reference GetFinishedFlag(int64_t item_index) {
    return finished_[item_index % finished_.size()];
  }

  // Submits one task per unstarted item in the window, up to the number of idle threads.
  void SubmitWorkers(std::unique_lock<std::mutex>& lock) {
    for (int64_t unstarted_count = end_index_ - next_index_;
         unstarted_count > 0 && !idle_thread_indices_.empty(); --unstarted_count) {
      const int thread_index = idle_thread_indices_.back();
      idle_thread_indices_.pop_back();
      lock.unlock();
      executor_.Submit(
          [self = shared_from_this(), thread_index] { self->RunWorker(thread_index); });
      lock.lock();
    }
  }

  void RunWorker(int thread_index) {
    std::unique_lock lock(mutex_);
    while (RunNextItem(lock, thread_index)) {
    }
    idle_thread_indices_.push_back(thread_index);
  }

  // Runs the first unstarted item in the window. Returns false if there is none.
  bool RunNextItem(std::unique_lock<std::mutex>& lock, int thread_index) {
    if (next_index_ >= end_index_) return false;
    RunItem(lock, next_index_++, thread_index);
    return true;
  }

  void RunItem(std::unique_lock<std::mutex>& lock, int64_t item_index, int thread_index) {
    ++running_count_;
    lock.unlock();
    std::exception_ptr exception;
    try {
      run_(item_index, thread_index);
    } catch (...) {
      exception = std::current_exception();
    }
    lock.lock();
    if (exception) exception_ = std::move(exception);
    GetFinishedFlag(item_index) = true;
    --running_count_;
    item_finished_.notify_one();
  }

  Executor& executor_;
  const ItemFunction& run_;  // Never called after Stop().

  std::mutex mutex_;
  std::condition_variable item_finished_;  // Only the calling thread waits on it.
  int64_t next_index_ = 0;                 // The first item that has not started.
  int64_t end_index_ = 0;                  // The first item that may not start yet.
  int running_count_ = 0;
  std::vector<bool> finished_;  // A ring buffer with one flag per item in the window.
  std::vector<int> idle_thread_indices_;
  std::exception_ptr exception_;
};

OrderedWork::OrderedWork(Executor* executor, int thread_count, int64_t window_size,
                         ItemFunction run)
    : run_(std::move(run)) {
  if (thread_count > 1)
    shared_ = std::make_shared<SharedState>(*executor, thread_count, window_size, run_);
}

OrderedWork::~OrderedWork() {
  if (shared_) shared_->Stop();
}

void OrderedWork::WaitForNextItem(int64_t item_count) {
  ++current_index_;
  shared_ ? shared_->WaitForItem(current_index_, item_count) : run_(current_index_, 0);
}

}  // namespace sparsewire
