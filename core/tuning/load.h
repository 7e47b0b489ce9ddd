// Times work on the calling thread while other threads load the caches and memory that it shares.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/runtime/thread_group.h"

namespace sparsewire {

// Returns the CPU time of the calling thread, which excludes the time for which it was preempted.
double GetThreadNanoseconds();

// Calls `measure` on the calling thread. Meanwhile, each other thread of `thread_group` calls
// `load(thread_index, iteration)` for iteration 0, 1 and so on. `measure` starts when all have
// finished iteration 0, or after a few milliseconds if the pool has other work. Checks for
// cancellation first.
absl::Status RunUnderLoad(const ThreadGroup& thread_group, absl::FunctionRef<void()> measure,
                          absl::FunctionRef<void(int thread_index, int64_t iteration)> load);

}  // namespace sparsewire
