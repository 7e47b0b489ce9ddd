// Times the SpGEMM kernels and the preparation of B on the tuning cases.
#include "core/tuning/spgemm.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/spgemm/schedule.h"
#include "core/spgemm/statistics.h"
#include "core/tuning/cache_sizes.h"
#include "core/tuning/cases.h"
#include "core/tuning/kernel_timer.h"
#include "core/tuning/load.h"

namespace sparsewire {
namespace {

constexpr int64_t kProductsPerCase = 160000;

// All kernels run on the blocks that the fallback kernel computes in kTimingNanoseconds. A slower
// kernel stops after kMaxTimingNanoseconds, and its time is extrapolated.
constexpr double kTimingNanoseconds = 0.9e6;
constexpr double kMaxTimingNanoseconds = 2 * kTimingNanoseconds;

// On a fast machine, the kernels run round-robin until this much time has passed, and the minimum
// time of each is kept. Consecutive runs of one kernel would train the branch predictor.
constexpr double kMinCaseNanoseconds = 8e6;
constexpr int kMaxRoundCount = 3;

// Each type is also timed with unsorted output, on one in this many cases.
constexpr int64_t kUnsortedCaseInterval = 4;

// The SpMM trials use about 220 bytes for each byte of the tile. With this limit, they stay within
// the memory that the server reserves for tuning.
constexpr int64_t kMaxTunedTileBytes = int64_t{256} << 10;

// Sets timing.nanoseconds for the kernels that satisfy `should_time`.
absl::Status TimeKernels(KernelTimer& timer, std::span<const Block> blocks,
                         absl::FunctionRef<bool(const KernelDescriptor&)> should_time,
                         CaseTiming& timing) {
  const std::span<const KernelDescriptor> descriptors = GetSpGEMMKernels();
  double products = 0;
  for (const kernels::Statistics& statistics : timing.statistics) products += statistics.products;
  timing.nanoseconds.resize(descriptors.size());
  const double end = GetThreadNanoseconds() + kMinCaseNanoseconds;
  for (int round = 0; round == 0 || (round < kMaxRoundCount && GetThreadNanoseconds() < end);
       ++round) {
    for (size_t i = 0; i < descriptors.size(); ++i) {
      if (!should_time(descriptors[i]) || IsDuplicateKernel(descriptors[i])) continue;
      ASSIGN_OR_RETURN(const KernelTimer::Result result,
                       timer.TimeKernel(*descriptors[i].kernel, timing.args, blocks,
                                        timing.statistics.size(), kMaxTimingNanoseconds));
      const double nanoseconds = result.nanoseconds_per_product * products;
      timing.nanoseconds[i] =
          round == 0 ? nanoseconds : std::min(timing.nanoseconds[i], nanoseconds);
    }
  }
  return absl::OkStatus();
}

// The geometric mean time of building one representation of B, per entry and row of B.
class PreprocessingTimer {
 public:
  absl::Status AddRun(const kernels::Csr& b, absl::FunctionRef<absl::Status()> build) {
    const double start = GetThreadNanoseconds();
    RETURN_IF_ERROR(build());
    const double nanoseconds = std::max(GetThreadNanoseconds() - start, 1.0);
    log_sum_ += std::log(nanoseconds / static_cast<double>(b.nnz + b.rows));
    ++count_;
    return absl::OkStatus();
  }

  double GetMeanNanoseconds() const { return std::exp(log_sum_ / count_); }

 private:
  double log_sum_ = 0;
  int count_ = 0;
};

// `auto` packs B only for operands with blocks, so only they are used to time the packing.
bool HasBlockStructure(const kernels::SpGEMMArguments& args) {
  const kernels::Statistics statistics = MeasureStatistics(args, {0, args.a.rows}, args.products);
  return statistics.panel_updates < statistics.products / 5;
}

// The operands of a case in one type, with their row blocks and every representation of B.
struct PreparedCase {
  PreparedOperands prepared;
  Schedule schedule;
  OwnedRowRecords row_records;
  CsrMatrix b_transposed;
  kernels::SpGEMMArguments args;
};

class SpGEMMTuner {
 public:
  SpGEMMTuner(const Context& context, ProgressRange progress_range)
      : caller_context_(context), progress_range_(progress_range) {
    SetProgress(0);
    timers_.emplace_back(context_, 1);
    if (ThreadGroup(context_, 0).threads() > 1) timers_.emplace_back(context_, 0);
    measurements_.conditions.resize(timers_.size());
  }

  absl::StatusOr<SpGEMMMeasurements> Measure() && {
    MachineProfile& profile = measurements_.profile;
    ASSIGN_OR_RETURN(profile.cache_sizes, MeasureCacheSizes(ThreadGroup(context_, 0)));
    ASSIGN_OR_RETURN(profile.tile_bytes, MeasureTileBytes());
    const std::span<const TuningCase> cases = GetTuningCases();
    for (int64_t index = 0; index < std::ssize(cases); ++index) {
      SetProgress(index);
      DropLoadIfOversubscribed();
      const Operands operands = GenerateOperands(cases[index], kProductsPerCase);
      for (const ValueType type : {ValueType::kF32, ValueType::kF64}) {
        PreparedCase prepared_case;
        RETURN_IF_ERROR(PrepareCase(operands, type, prepared_case));
        const bool times_unsorted = index % kUnsortedCaseInterval == 0;
        for (size_t i = 0; i < timers_.size(); ++i) {
          RETURN_IF_ERROR(
              TimeCase(prepared_case, times_unsorted, timers_[i], measurements_.conditions[i]));
        }
      }
    }
    profile.pack_nanoseconds = pack_timer_.GetMeanNanoseconds();
    profile.record_nanoseconds = record_timer_.GetMeanNanoseconds();
    ASSIGN_OR_RETURN(profile.transpose_nanoseconds, MeasureTransposeNanoseconds());
    return std::move(measurements_);
  }

 private:
  void SetProgress(int64_t case_index) {
    context_ = WithFixedProgress(
        caller_context_, progress_range_.Interpolate(case_index, std::ssize(GetTuningCases())));
    context_.profile = &measurements_.profile;
  }

  // If other processes occupy the cores, each timing under load waits for several time slices. The
  // timings on one thread then already include a load, so only they are kept.
  void DropLoadIfOversubscribed() {
    constexpr double kMinElapsedNanoseconds = 2e9;
    constexpr double kMinCpuFraction = 0.25;
    const std::chrono::duration<double, std::nano> elapsed =
        std::chrono::steady_clock::now() - start_time_;
    if (timers_.size() == 1 || elapsed.count() < kMinElapsedNanoseconds) return;
    if (GetThreadNanoseconds() - start_cpu_nanoseconds_ > kMinCpuFraction * elapsed.count()) return;
    timers_.pop_back();
    measurements_.conditions.pop_back();
  }

  absl::Status PrepareCase(const Operands& operands, ValueType type, PreparedCase& result) {
    Operands converted{.mask = operands.mask};
    ASSIGN_OR_RETURN(converted.a, operands.a.As(type));
    ASSIGN_OR_RETURN(converted.b, operands.b.As(type));
    ASSIGN_OR_RETURN(const ResultSpec result_spec,
                     InferResultSpec(GetShapes({converted.a, converted.b}), {}));
    result.prepared = {converted, result_spec};
    const ThreadGroup thread_group(context_, 1);
    const auto [backend, kernel] = GetFallbackKernel(Backend::kAuto);
    Schedule& schedule = result.schedule;
    ASSIGN_OR_RETURN(schedule,
                     Schedule::Make(result.prepared, {.backend = backend, .policy = kernel->policy},
                                    thread_group));
    const kernels::Csr b = schedule.args().b;
    const auto pack = [&] { return schedule.PackB(thread_group); };
    RETURN_IF_ERROR(HasBlockStructure(schedule.args()) ? pack_timer_.AddRun(b, pack) : pack());
    result.args = schedule.args();
    RETURN_IF_ERROR(record_timer_.AddRun(b, [&]() -> absl::Status {
      ASSIGN_OR_RETURN(result.row_records,
                       OwnedRowRecords::Build(schedule.kernel_table(), thread_group, result.args));
      return absl::OkStatus();
    }));
    result.args.b_records = result.row_records.view();
    if (operands.mask) {
      ASSIGN_OR_RETURN(result.b_transposed, converted.b.Transposed());
      result.args.b_transposed = ToKernelView(result.b_transposed.view());
    }
    return absl::OkStatus();
  }

  // Uses a matrix that exceeds the L2 cache, which those of the cases with a mask do not.
  static absl::StatusOr<double> MeasureTransposeNanoseconds() {
    const CsrMatrix b = GenerateOperands({GraphPattern{20000, 8}}, kProductsPerCase).b;
    PreprocessingTimer timer;
    RETURN_IF_ERROR(timer.AddRun(ToKernelView(b.view()), [&] { return b.Transposed().status(); }));
    return timer.GetMeanNanoseconds();
  }

  // Returns the smallest tile that is within 5% of the fastest on long rows of a wide result. It
  // fills at least half of the L1 cache.
  absl::StatusOr<int64_t> MeasureTileBytes() {
    constexpr double kMaxSlowdown = 1.05;
    constexpr int kRoundCount = 2;
    constexpr TuningCase kCase = {
        GraphPattern{.cols = 1 << 18, .mean_row_length = 1024, .a_row_length = 22, .b_rows = 32}};
    PreparedCase prepared_case;
    RETURN_IF_ERROR(
        PrepareCase(GenerateOperands(kCase, kProductsPerCase), ValueType::kF32, prepared_case));
    const std::span<const Block> blocks = prepared_case.schedule.blocks();
    const kernels::SpGEMMKernel& tiled = **std::ranges::find_if(
        GetKernelTable(Backend::kAuto).spgemm_kernels,
        [](const auto* kernel) { return absl::string_view(kernel->policy) == "tiled"; });
    const int64_t min_bytes = measurements_.profile.cache_sizes.l1_bytes / 2;
    std::vector<double> times;  // Index i is for a tile of min_bytes << i.
    for (int64_t bytes = min_bytes; bytes <= kMaxTunedTileBytes; bytes *= 2) {
      times.push_back(std::numeric_limits<double>::infinity());
    }
    for (size_t run = 0; run < kRoundCount * times.size(); ++run) {
      const size_t i = run % times.size();
      prepared_case.args.tile_width = (min_bytes << i) / int64_t{sizeof(float)};
      ASSIGN_OR_RETURN(const KernelTimer::Result result,
                       timers_.back().TimeKernel(tiled, prepared_case.args, blocks, blocks.size(),
                                                 std::numeric_limits<double>::infinity()));
      times[i] = std::min(times[i], result.nanoseconds_per_product);
    }
    const auto is_fast = [limit = kMaxSlowdown * std::ranges::min(times)](double time) {
      return time <= limit;
    };
    return min_bytes << (std::ranges::find_if(times, is_fast) - times.begin());
  }

  // Appends to `timings` the case with sorted output, and optionally unsorted and with its mask.
  static absl::Status TimeCase(const PreparedCase& prepared_case, bool times_unsorted,
                               KernelTimer& timer, std::vector<CaseTiming>& timings) {
    const kernels::SpGEMMArguments& args = prepared_case.args;
    const std::span<const Block> blocks = prepared_case.schedule.blocks();
    // This run also warms the caches.
    ASSIGN_OR_RETURN(const KernelTimer::Result calibration,
                     timer.TimeKernel(*GetFallbackKernel(Backend::kAuto).kernel, args, blocks,
                                      blocks.size(), kTimingNanoseconds));
    CaseTiming sorted{args};
    for (const Block& block : blocks.first(calibration.block_count)) {
      sorted.statistics.push_back(MeasureStatistics(args, block.rows, block.products));
    }
    const auto needs_mask = [](const KernelDescriptor& descriptor) {
      return descriptor.Requires(kernels::kMask);
    };
    if (args.mask.offsets != nullptr) {
      RETURN_IF_ERROR(TimeKernels(timer, blocks, needs_mask, timings.emplace_back(sorted)));
    }
    sorted.args.mask = {};
    RETURN_IF_ERROR(TimeKernels(timer, blocks, std::not_fn(needs_mask), sorted));
    timings.push_back(sorted);
    if (!times_unsorted) return absl::OkStatus();
    CaseTiming& unsorted = timings.emplace_back(sorted);
    unsorted.args.sort_rows = false;
    const auto depends_on_order = [&](const KernelDescriptor& descriptor) {
      return !needs_mask(descriptor) &&
             SumCostFeatures(*descriptor.kernel, sorted, args.cache_sizes) !=
                 SumCostFeatures(*descriptor.kernel, unsorted, args.cache_sizes);
    };
    return TimeKernels(timer, blocks, depends_on_order, unsorted);
  }

  const Context& caller_context_;
  ProgressRange progress_range_;
  const std::chrono::steady_clock::time_point start_time_ = std::chrono::steady_clock::now();
  const double start_cpu_nanoseconds_ = GetThreadNanoseconds();
  Context context_;
  SpGEMMMeasurements measurements_;
  std::vector<KernelTimer> timers_;  // One for each condition.
  PreprocessingTimer pack_timer_;
  PreprocessingTimer record_timer_;
};

}  // namespace

bool IsDuplicateKernel(const KernelDescriptor& descriptor) {
  const auto get_function = [](const KernelDescriptor& entry) { return entry.kernel->multiply; };
  return *std::ranges::find(GetSpGEMMKernels(), get_function(descriptor), get_function) !=
         descriptor;
}

absl::StatusOr<SpGEMMMeasurements> MeasureSpGEMM(const Context& context,
                                                 ProgressRange progress_range) {
  return SpGEMMTuner(context, progress_range).Measure();
}

}  // namespace sparsewire
