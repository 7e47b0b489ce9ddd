// Parallel loop: worker threads compute items in any order, and the calling thread consumes them in
// index order.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "sparsewire/executor.h"

namespace sparsewire {

// Worker threads run fewer than `window_size` items ahead of the item being consumed. When the
// window is exhausted, they return to the pool instead of blocking. The calling thread has
// index 0.
class OrderedWork {
 public:
  using ItemFunction = std::function<void(int64_t item_index, int thread_index)>;

  // Returns a window size that keeps `thread_count` threads busy while the consumer is delayed.
  static constexpr int GetWindowSize(int thread_count) {
    return thread_count == 1 ? 1 : 2 * thread_count + 2;
  }

  // `thread_count` includes the calling thread. If it is 1, `executor` may be null.
  OrderedWork(Executor* executor, int thread_count, int64_t window_size, ItemFunction run);
  OrderedWork(const OrderedWork&) = delete;
  OrderedWork& operator=(const OrderedWork&) = delete;

  // Waits for the running items, and starts no others.
  ~OrderedWork();

  // Releases the current item, and blocks until the next one is complete. `item_count` is the
  // number of items available so far. Rethrows any exception from `run`.
  void WaitForNextItem(int64_t item_count);

 private:
  class SharedState;

  ItemFunction run_;
  int64_t current_index_ = -1;
  // Co-owned by the tasks, which may start after this object is destroyed. Null for one thread.
  std::shared_ptr<SharedState> shared_;
};

}  // namespace sparsewire
