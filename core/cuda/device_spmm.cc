// Implements DeviceSpMMPlan: the selection of a dataflow, the transfers and the iterations.
#include "core/cuda/device_spmm.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "core/cuda/requests.h"
#include "core/dispatch/speedup.h"
#include "core/matrix/integer_bounds.h"
#include "core/runtime/cancellation.h"
#include "core/runtime/phase_timer.h"
#include "sparsewire/measurement.h"

namespace sparsewire::cuda {
namespace {

template <typename T>
absl::Status LaunchSpMM(Device& device, SpMMPolicy policy, const SparseView& a, int64_t vectors,
                        const void* x, void* y) {
  const auto launch = [&]<typename Function>(Function kernel) {
    kernel = {a, vectors, static_cast<const T*>(x), static_cast<T*>(y)};
    return device.Launch(kernel, kernel.GetThreadCount());
  };
  switch (policy) {
    case SpMMPolicy::kInner:
      return launch(InnerKernel<T>{});
    case SpMMPolicy::kGustavson:
      return launch(GustavsonKernel<T>{});
    case SpMMPolicy::kOuter:
      return launch(OuterKernel<T>{});
  }
  std::unreachable();
}

}  // namespace

double EstimateSteps(const CsrMatrix& a, SpMMPolicy policy) {
  constexpr int64_t kSampledPanelCount = 32;
  const auto nnz = static_cast<double>(a.nnz());
  if (policy != SpMMPolicy::kOuter) return nnz;
  const auto offsets = a.row_offsets();
  const SparseView view{a.rows(), offsets.data(), a.columns().data()};
  // Panels are sampled in proportion to their entries, so none is empty.
  double steps_per_entry = 0;
  for (int64_t i = 0; i < kSampledPanelCount; ++i) {
    const int64_t entry = a.nnz() * (2 * i + 1) / (2 * kSampledPanelCount);
    const int64_t panel = FindSegment(offsets.data(), a.rows(), entry) / kPanelRows;
    const int64_t entry_count =
        offsets[std::min(a.rows(), (panel + 1) * kPanelRows)] - offsets[panel * kPanelRows];
    steps_per_entry +=
        static_cast<double>(CountSteps(view, panel)) / static_cast<double>(entry_count);
  }
  return nnz * steps_per_entry / kSampledPanelCount;
}

absl::StatusOr<double> TimeHostSpMM(const CsrMatrix& a, const DenseShape& x,
                                    const SpMMRunOptions& options, const Context& context) {
  ASSIGN_OR_RETURN(const SpMMPlan plan,
                   SpMMPlan::Prepare(a, x, {.backend = GetHostBackend()}, context));
  SpMMRunOptions host_options = options;
  host_options.baseline = Baseline::kNone;
  ASSIGN_OR_RETURN(const SpMMReport report, TimeSpMM(plan, host_options, context));
  return report.compute_seconds();
}

std::shared_ptr<const DeviceSpMMPlan> DeviceSpMMPlan::TryPrepare(const CsrMatrix& a,
                                                                 const DenseShape& x,
                                                                 const SpMMLayoutOptions& options,
                                                                 int64_t uses) {
  if (!MayUseDevice(options.backend)) return nullptr;
  const bool is_auto = options.backend == Backend::kAuto;
  if (is_auto && (options.policy != "auto" || !CheckSpMMLayout(a.shape(), x, options).ok())) {
    return nullptr;
  }
  auto plan = std::make_shared<const DeviceSpMMPlan>(*GetRuntime(), a, x.cols, options, uses);
  // The most favorable case is that all uses are iterations of one call.
  if (is_auto && plan->EstimateSpeedup(a.rows() == a.cols() ? uses : 1) <= 1) return nullptr;
  return plan;
}

DeviceSpMMPlan::DeviceSpMMPlan(Runtime& runtime, const CsrMatrix& a, int64_t vectors,
                               const SpMMLayoutOptions& options, int64_t uses)
    : runtime_(runtime), a_(a), vectors_(vectors), requested_backend_(options.backend) {
  const Costs& costs = runtime.costs;
  CancellationPoller poller;  // It never cancels.
  const int64_t max_row_length = GetMaxRowLength(a.row_offsets(), poller).value();
  const double serial_seconds = costs.serial.EstimateSeconds(max_row_length);
  const int64_t uses_per_upload =
      a.shape().bytes() <= runtime.cache_limit_bytes ? std::max<int64_t>(uses, 1) : 1;
  iteration_seconds_ = std::numeric_limits<double>::infinity();
  for (size_t index = 0; index < kSpMMPolicyNames.size(); ++index) {
    if (options.policy != "auto" && options.policy != kSpMMPolicyNames[index]) continue;
    const auto policy = static_cast<SpMMPolicy>(index);
    const SpMMCost& cost = costs.GetTypeCosts(a.type()).device_spmm[index];
    // Conversion to panels takes two passes, in each of which one thread merges a panel's rows.
    const double upload_seconds =
        costs.transfer.EstimateSeconds(a.shape().bytes()) +
        (policy == SpMMPolicy::kOuter ? 2 * kPanelRows * serial_seconds : 0);
    const double seconds =
        std::max(cost.EstimateSeconds(EstimateSteps(a, policy), vectors), serial_seconds) +
        upload_seconds / static_cast<double>(uses_per_upload);
    if (seconds >= iteration_seconds_) continue;
    iteration_seconds_ = seconds;
    policy_ = policy;
  }
  a_copy_ = DeviceCopy::FindOrCreate(
      runtime, a, policy_ == SpMMPolicy::kOuter ? DeviceFormat::kPanels : DeviceFormat::kCsr);
}

double DeviceSpMMPlan::EstimateSpeedup(int64_t iterations) const {
  const Costs& costs = runtime_.costs;
  const int64_t row_bytes = vectors_ * BytesPerValue(a_.type());
  const double transfer_seconds = costs.transfer.EstimateSeconds(a_.cols() * row_bytes) +
                                  costs.transfer.EstimateSeconds(a_.rows() * row_bytes);
  return costs.GetTypeCosts(a_.type()).host_spmm.EstimateSeconds(a_.nnz(), vectors_) /
         (iteration_seconds_ + transfer_seconds / static_cast<double>(iterations));
}

absl::Status DeviceSpMMPlan::Multiply(const DenseView& x, const MutableDenseView& y,
                                      int64_t iterations, const Context& context,
                                      SpMMReport& report) const {
  Device& device = *runtime_.device;
  double& transfer_seconds = report.transfer_seconds.emplace(0);
  std::optional<PhaseTimer> timer(transfer_seconds);
  ASSIGN_OR_RETURN(const auto a, a_copy_->GetOrUpload(a_));
  DeviceArray<std::byte> input;
  DeviceArray<std::byte> output;
  RETURN_IF_ERROR(input.Upload(device, x.values.data, x.values.bytes()));
  RETURN_IF_ERROR(output.Allocate(device, y.values.bytes()));
  timer.emplace(report.seconds(Phase::kMultiply));
  const auto launch = a_.type() == ValueType::kF32 ? LaunchSpMM<float> : LaunchSpMM<double>;
  for (int64_t i = 0; i < iterations; ++i) {
    const double progress_fraction = ProgressRange{0, 1}.Interpolate(i, iterations);
    RETURN_IF_ERROR(CancellationPoller(context, progress_fraction).CheckCancelled());
    if (i > 0) std::swap(input, output);
    RETURN_IF_ERROR(launch(device, policy_, a->view(), vectors_, input.data(), output.data()));
    RETURN_IF_ERROR(device.Synchronize());
  }
  timer.emplace(transfer_seconds);
  return device.CopyToHost(output.data(), y.values.bytes(), y.values.data);
}

absl::StatusOr<bool> DeviceSpMMPlan::TryMultiply(const DenseView& x, const MutableDenseView& y,
                                                 const SpMMRunOptions& options,
                                                 const Context& context, SpMMReport& report) const {
  const double estimated_speedup = EstimateSpeedup(options.iterations);
  if (!is_forced() && estimated_speedup <= 1) return false;
  SpMMReport result = report;
  const absl::Status status = Multiply(x, y, options.iterations, context, result);
  if (ShouldFallBack(requested_backend_, status)) return false;
  RETURN_IF_ERROR(status);

  report = std::move(result);
  RecordSelection(*runtime_.device, kSpMMPolicyNames[std::to_underlying(policy_)],
                  requested_backend_, estimated_speedup, report);
  report.block_rows = policy_ == SpMMPolicy::kOuter ? kPanelRows : 1;
  report.block_cols = 1;
  report.tile_width = 0;
  report.fill = 1;  // No padding is multiplied.
  const auto measure_speedup = [&](const Context& host_context) -> absl::StatusOr<double> {
    ASSIGN_OR_RETURN(const double seconds, TimeHostSpMM(a_, x.shape(), options, host_context));
    return seconds / (report.compute_seconds() + report.transfer_seconds.value_or(0));
  };
  RETURN_IF_ERROR(RecordSpeedup("spmm", options.baseline, context, measure_speedup, report));
  RecordSpeedupEstimate("spmm", estimated_speedup, context, report);
  return true;
}

}  // namespace sparsewire::cuda
