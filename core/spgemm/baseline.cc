// Implements the speedup measurement by timing the same row blocks with both sets of kernels.
#include "core/spgemm/baseline.h"

#include <optional>
#include <vector>

#include "core/base/status.h"
#include "core/dispatch/speedup.h"
#include "core/runtime/phase_timer.h"
#include "core/spgemm/worker.h"

namespace sparsewire {
namespace {

// Sampled blocks are at evenly spaced quantiles of the multiplications, so a large block may be
// sampled twice.
constexpr int64_t kSampledBlockCount = 4;

// One side of the comparison. It runs on the calling thread, with its own schedule.
class TimedKernelRun {
 public:
  absl::Status Prepare(const PreparedOperands& prepared, const SpGEMMOptions& options,
                       const ThreadGroup& thread_group) {
    const PhaseTimer timer(prepare_seconds_);
    ASSIGN_OR_RETURN(schedule_, Schedule::Make(prepared, options, thread_group));
    layout_.emplace(prepared, schedule_);
    worker_.emplace(prepared, schedule_, *layout_);
    for (const Block& block : schedule_.blocks())
      worker_->GetWorkspace(block.descriptor.kernel->workspace);
    return absl::OkStatus();
  }

  void RunBlock(size_t index, CsrArrays& rows) {
    const Block& block = schedule_.blocks()[index];
    kernels::Output output = MakeOutput(rows);
    products_ += block.products;
    const PhaseTimer timer(run_seconds_);
    worker_->Multiply(block, output);
  }

  const Schedule& schedule() const { return schedule_; }

  // Extrapolates the measured time to all blocks.
  double EstimateTotalSeconds() const {
    return prepare_seconds_ + run_seconds_ * static_cast<double>(schedule_.args().products) /
                                  static_cast<double>(products_);
  }

 private:
  Schedule schedule_;
  std::optional<WorkerLayout> layout_;
  std::optional<OwningWorker> worker_;
  double prepare_seconds_ = 0;
  double run_seconds_ = 0;
  int64_t products_ = 0;
};

absl::StatusOr<double> MeasureSpeedupRatio(const PreparedOperands& prepared, const Context& context,
                                           Baseline baseline) {
  const ThreadGroup thread_group(context, 1);
  const SpGEMMOptions best_scalar = MakeScalarBaselineOptions(prepared.options);
  TimedKernelRun selected;
  TimedKernelRun scalar;
  RETURN_IF_ERROR(selected.Prepare(prepared, prepared.options, thread_group));
  RETURN_IF_ERROR(scalar.Prepare(prepared, best_scalar, thread_group));

  CsrArrays rows(GetMaxBlockShape(prepared, selected.schedule()));
  TimedKernelRun* first = &scalar;
  TimedKernelRun* second = &selected;
  for (const size_t block : SelectBlocksToTime(selected.schedule(), baseline)) {
    RETURN_IF_ERROR(thread_group.ReportProgress(1));
    first->RunBlock(block, rows);
    second->RunBlock(block, rows);
    std::swap(first, second);
  }
  return scalar.EstimateTotalSeconds() / selected.EstimateTotalSeconds();
}

}  // namespace

std::vector<size_t> SelectBlocksToTime(const Schedule& schedule, Baseline baseline) {
  std::vector<size_t> block_indices;
  int64_t cumulative_products = 0;
  for (size_t i = 0; i < schedule.blocks().size(); ++i) {
    cumulative_products += schedule.blocks()[i].products;
    if (baseline == Baseline::kFull) block_indices.push_back(i);
    while (baseline == Baseline::kSampled &&
           cumulative_products * 2 * kSampledBlockCount >
               (2 * std::ssize(block_indices) + 1) * schedule.args().products) {
      block_indices.push_back(i);
    }
  }
  // The side that runs second finds the operands in the cache, so each must run second equally
  // often.
  if (block_indices.size() == 1) block_indices.push_back(block_indices[0]);
  return block_indices;
}

SpGEMMOptions MakeScalarBaselineOptions(SpGEMMOptions options) {
  options.backend = Backend::kScalar;
  options.policy = "auto";
  options.tile_width = 0;
  options.baseline = Baseline::kNone;
  return options;
}

absl::Status MeasureSpeedup(const PreparedOperands& prepared, const Context& context,
                            Report& report) {
  const Baseline baseline = prepared.options.baseline;
  const auto compare = [&](const Context& measurement_context) {
    return MeasureSpeedupRatio(prepared, measurement_context, baseline);
  };
  return RecordSpeedup("spgemm", baseline, context, compare, report);
}

}  // namespace sparsewire
