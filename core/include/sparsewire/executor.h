// The thread pool interface that operations run on.
#pragma once

#include <functional>

namespace sparsewire {

// Runs non-blocking tasks. The thread that starts an operation also works on it, so a task that
// starts late does not stall the operation.
class Executor {
 public:
  virtual ~Executor() = default;

  // The default number of threads for one operation, including the calling thread.
  virtual int concurrency() const = 0;

  // The limit on an explicitly requested thread count. It is at least concurrency().
  virtual int max_concurrency() const { return concurrency(); }

  virtual void Submit(std::function<void()> task) = 0;
};

// Returns the process-wide oneTBB pool. Its max_concurrency() is the number of CPUs that the
// process may use, and its concurrency() is further limited by OMP_NUM_THREADS.
Executor& GetDefaultExecutor();

}  // namespace sparsewire
