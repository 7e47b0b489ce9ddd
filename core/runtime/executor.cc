// The default Executor, backed by a oneTBB task arena.
#include "sparsewire/executor.h"

#include <oneapi/tbb/task_arena.h>

#include <utility>

#include "core/runtime/system_limits.h"

namespace sparsewire {
namespace {

class TbbExecutor final : public Executor {
 public:
  int concurrency() const override { return GetSystemLimits().default_thread_count; }
  int max_concurrency() const override { return GetSystemLimits().cpu_count; }
  void Submit(std::function<void()> task) override { arena_.enqueue(std::move(task)); }

 private:
  // One arena slot is reserved for the calling thread. No thread starts before the first task.
  tbb::task_arena arena_{GetSystemLimits().cpu_count, 1};
};

}  // namespace

Executor& GetDefaultExecutor() {
  static auto* const executor = new TbbExecutor;  // Never destroyed: tasks may outlive main().
  return *executor;
}

}  // namespace sparsewire
