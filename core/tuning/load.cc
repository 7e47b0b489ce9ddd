// Implements RunUnderLoad() as a parallel loop whose first item is the measurement.
#include "core/tuning/load.h"

#include <atomic>
#include <chrono>
#include <ctime>
#include <thread>

namespace sparsewire {

double GetThreadNanoseconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

absl::Status RunUnderLoad(const ThreadGroup& thread_group, absl::FunctionRef<void()> measure,
                          absl::FunctionRef<void(int, int64_t)> load) {
  using Clock = std::chrono::steady_clock;
  constexpr auto kStartTimeout = std::chrono::milliseconds(3);
  // Ends the load if `measure` throws, or if an executor runs a task before Submit() returns.
  constexpr auto kLoadTimeout = std::chrono::milliseconds(100);
  const Clock::time_point start = Clock::now();
  std::atomic<int> ready_count = 1;
  std::atomic<bool> is_measured = false;
  // The calling thread always runs item 0.
  return thread_group.ForEach(thread_group.threads(), [&](int64_t item_index, int) {
    if (item_index == 0) {
      while (ready_count < thread_group.threads() && Clock::now() - start < kStartTimeout) {
        std::this_thread::yield();
      }
      measure();
      is_measured = true;
    }
    for (int64_t iteration = 0; !is_measured && Clock::now() - start < kLoadTimeout; ++iteration) {
      load(static_cast<int>(item_index), iteration);
      if (iteration == 0) ++ready_count;
    }
  });
}

}  // namespace sparsewire
