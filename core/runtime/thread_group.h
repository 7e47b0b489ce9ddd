// The threads that work on one operation, and a cancellable parallel loop over them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <mutex>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "core/base/ceil_div.h"
#include "core/base/status.h"
#include "core/runtime/cancellation.h"
#include "sparsewire/context.h"

namespace sparsewire {

class ThreadGroup {
 public:
  // `threads` has the meaning of SpGEMMOptions::threads. `context` must outlive the group.
  ThreadGroup(const Context& context, int threads);

  // Returns a copy with no more threads than `work` scalar multiplications or entries amortize.
  ThreadGroup LimitThreadCount(int64_t work) const;

  int threads() const { return threads_; }
  Executor* executor() const { return executor_; }
  const Context& context() const { return *context_; }

  // Calls Context::on_progress, if set. A non-OK status cancels the operation.
  absl::Status ReportProgress(double progress_fraction) const;

  // Calls `run(item_index, thread_index)` for each item in [0, count), and reports progress within
  // `progress_range` before each one. The calling thread has index 0.
  //
  // `run` returns void or an absl::Status. Unless the loop is cancelled, the result is the error of
  // the lowest item that failed, so it does not depend on the thread count.
  template <typename Run>
  absl::Status ForEach(int64_t count, const Run& run, ProgressRange progress_range = {}) const {
    if constexpr (std::is_same_v<std::invoke_result_t<Run, int64_t, int>, absl::Status>) {
      FirstError first_error;
      const auto run_and_record = [&](int64_t item_index, int thread_index) {
        absl::Status status = run(item_index, thread_index);
        if (!status.ok()) first_error.RecordError(item_index, std::move(status));
      };
      RETURN_IF_ERROR(ForEach(count, run_and_record, progress_range));
      return std::move(first_error.error);
    } else {
      if (threads_ > 1 && count > 1)
        return ForEachInParallel(count, std::cref(run), progress_range);
      for (int64_t item_index = 0; item_index < count; ++item_index) {
        RETURN_IF_ERROR(ReportProgress(progress_range.Interpolate(item_index, count)));
        run(item_index, 0);
      }
      return absl::OkStatus();
    }
  }

  // Like ForEach(), but calls `run(begin, end)` for consecutive ranges of `range_size` indices that
  // cover [0, size).
  template <typename Run>
  absl::Status ForEachRange(int64_t size, int64_t range_size, const Run& run,
                            ProgressRange progress_range = {}) const {
    const auto run_range = [&](int64_t index, int /*thread_index*/) {
      return run(index * range_size, std::min((index + 1) * range_size, size));
    };
    return ForEach(CeilDiv(size, range_size), run_range, progress_range);
  }

 private:
  // The error of the item with the lowest index.
  struct FirstError {
    void RecordError(int64_t item_index, absl::Status item_error);  // Thread-safe.

    std::mutex mutex;
    int64_t index = 0;
    absl::Status error;
  };

  absl::Status ForEachInParallel(int64_t count, const std::function<void(int64_t, int)>& run,
                                 ProgressRange progress_range) const;

  const Context* context_;
  Executor* executor_ = nullptr;
  int threads_ = 1;
};

}  // namespace sparsewire
