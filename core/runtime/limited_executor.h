// A view of the process-wide thread pool with a lower thread count.
#pragma once

#include <algorithm>
#include <functional>
#include <utility>

#include "sparsewire/executor.h"

namespace sparsewire {

// Does not create the pool until it is used.
class LimitedExecutor final : public Executor {
 public:
  // A `thread_count` of 0 selects the pool's default.
  explicit LimitedExecutor(int thread_count) : thread_count_(thread_count) {}

  int concurrency() const override {
    const Executor& pool = GetDefaultExecutor();
    return thread_count_ == 0 ? pool.concurrency()
                              : std::min(thread_count_, pool.max_concurrency());
  }

  void Submit(std::function<void()> task) override { GetDefaultExecutor().Submit(std::move(task)); }

 private:
  const int thread_count_;
};

}  // namespace sparsewire
