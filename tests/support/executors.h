// Executors for tests. ThreadSanitizer can instrument them, and their concurrency is fixed.
#pragma once

#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "sparsewire/executor.h"

namespace sparsewire::testing {

// Starts a thread for each task, and joins them all in its destructor.
class ThreadExecutor final : public Executor {
 public:
  explicit ThreadExecutor(int threads) : ThreadExecutor(threads, threads) {}
  ThreadExecutor(int threads, int max_threads)
      : concurrency_(threads), max_concurrency_(max_threads) {}

  int concurrency() const override { return concurrency_; }
  int max_concurrency() const override { return max_concurrency_; }

  void Submit(std::function<void()> task) override {
    const std::scoped_lock lock(mutex_);
    threads_.emplace_back(std::move(task));
  }

  // Returns the number of tasks submitted so far.
  size_t task_count() {
    const std::scoped_lock lock(mutex_);
    return threads_.size();
  }

 private:
  int concurrency_;
  int max_concurrency_;
  std::mutex mutex_;
  std::vector<std::jthread> threads_;
};

// Simulates a saturated thread pool: tasks run only in RunPendingTasks().
class ManualExecutor final : public Executor {
 public:
  int concurrency() const override { return 4; }
  void Submit(std::function<void()> task) override { tasks_.push_back(std::move(task)); }

  // Runs the pending tasks on the calling thread, and returns their count.
  size_t RunPendingTasks() {
    const auto tasks = std::exchange(tasks_, {});
    for (const auto& task : tasks) task();
    return tasks.size();
  }

 private:
  std::vector<std::function<void()>> tasks_;
};

}  // namespace sparsewire::testing
