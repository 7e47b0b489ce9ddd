// Progress reporting and cooperative cancellation of long loops.
#pragma once

#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "core/base/status.h"
#include "sparsewire/context.h"

namespace sparsewire {

// Returns a copy of `context` whose on_progress always reports `progress_fraction`. `context` must
// outlive the copy.
inline Context WithFixedProgress(const Context& context, double progress_fraction) {
  Context fixed = context;
  if (context.on_progress) {
    fixed.on_progress = [&context, progress_fraction](double) {
      return context.on_progress(progress_fraction);
    };
  }
  return fixed;
}

// The progress fractions of an operation before and after one of its steps.
struct ProgressRange {
  // Returns the progress fraction when `index` of the step's `count` items are complete.
  double Interpolate(int64_t index, int64_t count) const {
    return from + (to - from) * static_cast<double>(index) / static_cast<double>(count);
  }

  double from = 0;
  double to = 0;
};

// The range of a step that is the whole operation.
inline constexpr ProgressRange kFullProgressRange{0, 1};

// The number of elements between cancellation checks. If each element misses the cache, a RISC-V
// board takes tens of milliseconds for one step.
inline constexpr int64_t kStepElements = int64_t{1} << 17;

// Calls Context::on_progress after every kStepElements elements. A non-OK status cancels the loop.
class CancellationPoller {
 public:
  // Constructs a poller that never cancels.
  CancellationPoller() = default;

  // Reports `progress_fraction` at each check. `context` must outlive the poller.
  explicit CancellationPoller(const Context& context, double progress_fraction = 0)
      : context_(&context), progress_fraction_(progress_fraction) {}

  absl::Status CheckCancelled() const {
    return context_ != nullptr && context_->on_progress ? context_->on_progress(progress_fraction_)
                                                        : absl::OkStatus();
  }

  // Records `element_count` processed elements, and checks for cancellation after a full step.
  absl::Status AddWork(int64_t element_count) {
    if ((unchecked_element_count_ += element_count) < kStepElements) return absl::OkStatus();
    unchecked_element_count_ = 0;
    return CheckCancelled();
  }

  // Calls `step(begin, end)` for consecutive ranges that cover [0, count).
  template <typename Step>
  absl::Status ForEachStep(int64_t count, const Step& step) {
    for (int64_t begin = 0; begin < count; begin += kStepElements) {
      const int64_t end = std::min(begin + kStepElements, count);
      step(begin, end);
      RETURN_IF_ERROR(AddWork(end - begin));
    }
    return absl::OkStatus();
  }

  // Calls `visit(i)` for each i in [0, count), in increasing order.
  template <typename Visit>
  absl::Status ForEach(int64_t count, const Visit& visit) {
    return ForEachStep(count, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) visit(i);
    });
  }

 private:
  const Context* context_ = nullptr;
  double progress_fraction_ = 0;
  int64_t unchecked_element_count_ = 0;
};

}  // namespace sparsewire
