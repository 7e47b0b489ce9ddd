// Implements ThreadGroup on top of OrderedWork.
#include "core/runtime/thread_group.h"

#include <algorithm>

#include "core/base/status.h"
#include "core/runtime/ordered_work.h"

namespace sparsewire {
namespace {

// Waking a thread and loading its workspace into the cache costs about this many scalar
// multiplications.
constexpr int64_t kMinWorkPerThread = 32768;

}  // namespace

ThreadGroup::ThreadGroup(const Context& context, int threads) : context_(&context) {
  if (threads == 1) return;
  executor_ = context.executor != nullptr ? context.executor : &GetDefaultExecutor();
  threads_ =
      threads == 0 ? executor_->concurrency() : std::min(threads, executor_->max_concurrency());
}

ThreadGroup ThreadGroup::LimitThreadCount(int64_t work) const {
  ThreadGroup thread_group = *this;
  thread_group.threads_ =
      static_cast<int>(std::clamp<int64_t>(work / kMinWorkPerThread, 1, threads_));
  return thread_group;
}

absl::Status ThreadGroup::ReportProgress(double progress_fraction) const {
  return context_->on_progress ? context_->on_progress(progress_fraction) : absl::OkStatus();
}

void ThreadGroup::FirstError::RecordError(int64_t item_index, absl::Status item_error) {
  const std::scoped_lock lock(mutex);
  if (!error.ok() && index < item_index) return;
  index = item_index;
  error = std::move(item_error);
}

absl::Status ThreadGroup::ForEachInParallel(int64_t count,
                                            const std::function<void(int64_t, int)>& run,
                                            ProgressRange progress_range) const {
  OrderedWork work(executor_, threads_, count, run);
  for (int64_t item_index = 0; item_index < count; ++item_index) {
    RETURN_IF_ERROR(ReportProgress(progress_range.Interpolate(item_index, count)));
    work.WaitForNextItem(count);
  }
  return absl::OkStatus();
}

}  // namespace sparsewire
