// Times the SpMM kernels on synthetic matrices of full register blocks. In-cache trials give each
// kernel's instruction coefficients, and out-of-cache trials give the traffic coefficients.
#include "core/tuning/spmm.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <vector>

#include "core/base/random.h"
#include "core/base/status.h"
#include "core/dispatch/timing.h"
#include "core/spmm/runner.h"
#include "core/spmm/selection.h"
#include "core/tuning/load.h"
#include "core/tuning/nnls.h"

namespace sparsewire::spmm {
namespace {

// The entries of A in an instruction trial. A and Y together fit the L2 cache.
constexpr int64_t kSliceTrialEntries = 24576;
constexpr int64_t kPanelTrialEntries = 6144;

// Three runs warm the caches; short trials run more often.
constexpr Repetitions kTrialRepetitions = {.min_runs = 3, .min_total_seconds = 3e-4};

// The limit on the entries that a thread multiplies to load the caches. They exceed a core's part
// of a shared L2 cache.
constexpr int64_t kMaxLoadEntries = 32768;

struct Trial {
  int64_t GetRowBytes() const { return vectors * BytesPerValue(type); }  // Of X and Y.

  int64_t entry_count;
  int64_t cols;
  int64_t mean_blocks_per_row;  // Block rows have from 0.5 to 1.5 times this many blocks.
  ValueType type = ValueType::kF32;
  int64_t vectors = 1;
  bool force_prefetch = false;  // Prefetch each row of X, even if X fits the L1 cache.
  uint64_t seed = 1;
};

// Returns a matrix that consists of full blocks of the kernel's size at random columns.
absl::StatusOr<CsrMatrix> GenerateTrialMatrix(const Trial& trial,
                                              const kernels::spmm::Kernel& kernel) {
  std::vector<int64_t> offsets = {0};
  std::vector<int32_t> columns;
  Random random(trial.seed, 0);
  while (std::ssize(columns) < trial.entry_count) {
    const int64_t block_count =
        trial.mean_blocks_per_row / 2 + random.NextBelow(trial.mean_blocks_per_row + 1);
    // Each block gets a random position in its own column range, so that blocks cannot overlap.
    const int64_t positions_per_block = trial.cols / block_count / kernel.block_cols;
    const Random block_row_random(random.Next(), 0);
    for (int row = 0; row < kernel.block_rows; ++row) {
      Random row_random = block_row_random;  // All rows of a block row have the same columns.
      for (int64_t block = 0; block < block_count; ++block) {
        const int64_t position =
            block * positions_per_block + row_random.NextBelow(positions_per_block);
        for (int i = 0; i < kernel.block_cols; ++i) {
          columns.push_back(static_cast<int32_t>(position * kernel.block_cols + i));
        }
      }
      offsets.push_back(std::ssize(columns));
    }
  }
  ASSIGN_OR_RETURN(const CsrMatrix pattern,
                   CsrMatrix::Copy({std::ssize(offsets) - 1, trial.cols, offsets, columns}));
  return pattern.As(trial.type);
}

// The layout of a trial's matrix, and a Y for it. It runs on the calling thread.
class PreparedTrial {
 public:
  absl::Status Prepare(const Trial& trial, const SpMMKernelDescriptor& descriptor,
                       const MachineProfile& profile);

  absl::Status Multiply(const std::byte* x) { return runner_->Multiply(x, y_); }
  const WorkEstimate& work() const { return work_; }

 private:
  Context context_;
  WorkEstimate work_;
  std::optional<Layout> layout_;
  std::optional<SpMMRunner> runner_;
  ScratchBuffer y_buffer_;
  std::byte* y_ = nullptr;
};

absl::Status PreparedTrial::Prepare(const Trial& trial, const SpMMKernelDescriptor& descriptor,
                                    const MachineProfile& profile) {
  const kernels::spmm::Kernel& kernel = *descriptor.kernel;
  ASSIGN_OR_RETURN(const CsrMatrix a, GenerateTrialMatrix(trial, kernel));
  const SpMMLayoutOptions options{.backend = descriptor.backend,
                                  .policy = kernel.policy,
                                  .block_rows = kernel.block_rows,
                                  .block_cols = kernel.block_cols,
                                  .tile_width = trial.cols};
  auto [config, work] = ListCandidates(a, trial.vectors, options, profile).front();
  if (trial.force_prefetch) {
    config.tile_fits_l1 = false;
    work = WorkEstimator(a, profile.tile_bytes).EstimateWork(config);
  }
  work_ = work;
  ASSIGN_OR_RETURN(layout_, Layout::Build(a, config, context_));
  ASSIGN_OR_RETURN(y_, y_buffer_.GetOrAllocate(context_, a.rows() * trial.GetRowBytes()));
  runner_.emplace(*layout_, context_, SpMMRunOptions{.threads = 1});
  return absl::OkStatus();
}

// Returns the time of `measured` while each other thread of `thread_group` multiplies a similar
// matrix of its own by the same X, as in a parallel SpMM.
absl::StatusOr<double> TimeUnderLoad(PreparedTrial& measured, const std::byte* x, Trial trial,
                                     const SpMMKernelDescriptor& descriptor,
                                     const MachineProfile& profile,
                                     const ThreadGroup& thread_group) {
  trial.entry_count = std::min(trial.entry_count, kMaxLoadEntries);
  std::vector<PreparedTrial> loads(thread_group.threads() - 1);
  for (PreparedTrial& load : loads) {
    ++trial.seed;
    RETURN_IF_ERROR(thread_group.ReportProgress(1));
    RETURN_IF_ERROR(load.Prepare(trial, descriptor, profile));
    RETURN_IF_ERROR(load.Multiply(x));  // Allocates its buffers, after which it cannot fail.
  }
  double nanoseconds = 0;
  const auto measure = [&] {
    const double start = GetThreadNanoseconds();
    measured.Multiply(x).IgnoreError();
    nanoseconds = GetThreadNanoseconds() - start;
  };
  RETURN_IF_ERROR(RunUnderLoad(thread_group, measure, [&](int thread_index, int64_t) {
    loads[thread_index - 1].Multiply(x).IgnoreError();
  }));
  return nanoseconds;
}

struct TrialResult {
  WorkEstimate work;
  double nanoseconds;
};

// With several threads, the time is the mean of those with one core busy and with all, as in the
// SpGEMM rows of a profile.
absl::StatusOr<TrialResult> RunTrial(const Trial& trial, const SpMMKernelDescriptor& descriptor,
                                     const MachineProfile& profile,
                                     const ThreadGroup& thread_group) {
  PreparedTrial prepared;
  RETURN_IF_ERROR(prepared.Prepare(trial, descriptor, profile));
  const int64_t x_bytes = trial.cols * trial.GetRowBytes();
  ScratchBuffer x_buffer;
  ASSIGN_OR_RETURN(std::byte* const x, x_buffer.GetOrAllocate({}, x_bytes));
  std::fill_n(x, x_bytes, std::byte{0});
  ASSIGN_OR_RETURN(const double nanoseconds,
                   MeasureMinNanoseconds(kTrialRepetitions, [&] { return prepared.Multiply(x); }));
  if (thread_group.threads() == 1) return TrialResult{prepared.work(), nanoseconds};
  ASSIGN_OR_RETURN(const double loaded_nanoseconds,
                   TimeUnderLoad(prepared, x, trial, descriptor, profile, thread_group));
  return TrialResult{prepared.work(), std::midpoint(nanoseconds, loaded_nanoseconds)};
}

// Times short and long rows, each with at least two lane counts, while X is in the L1 cache.
absl::StatusOr<kernels::CostFeatures> FitInstructionCosts(const SpMMKernelDescriptor& descriptor,
                                                          const MachineProfile& profile) {
  const bool uses_panels = descriptor.kernel->lane_mapping == LaneMapping::kPanels;
  // A panel kernel's widest X, with 128 bytes per row, fills one tile. A single vector is much
  // smaller, so that the stream of A evicts few of its lines.
  const int64_t cols = uses_panels ? std::max<int64_t>(profile.tile_bytes / 128, 128) : 256;
  std::vector<Trial> trials;
  for (const int64_t blocks_per_row : {4, uses_panels ? 32 : 48}) {
    if (uses_panels) {
      for (const int64_t vectors : {4, 16, 32}) {
        // Below one cache line, scalar instructions hide the cost of the RVV ones, which would
        // distort the fit.
        if (vectors < 16 && descriptor.backend == Backend::kRvv) continue;
        trials.push_back({kPanelTrialEntries, cols, blocks_per_row, ValueType::kF32, vectors});
      }
    } else {
      trials.push_back({kSliceTrialEntries, cols, blocks_per_row, ValueType::kF32});
      trials.push_back({kSliceTrialEntries, cols, blocks_per_row, ValueType::kF64});
    }
  }
  if (uses_panels) {
    trials.push_back({kPanelTrialEntries, cols, 32, ValueType::kF32, 16, /*force_prefetch=*/true});
  }
  // A load would evict A and Y, and so add traffic to these trials.
  const Context context;
  const ThreadGroup one_thread(context, 1);
  std::vector<Timing> timings;
  for (const Trial& trial : trials) {
    ASSIGN_OR_RETURN(const TrialResult result, RunTrial(trial, descriptor, profile, one_thread));
    timings.push_back({result.work.instructions, result.nanoseconds});
  }
  return FitCostCoefficients(timings);
}

// Times an A that exceeds the L2 cache, with an X that fits the L1 cache, the L2 cache or neither.
// `profile` must already have the kernel's instruction row.
absl::StatusOr<kernels::CostFeatures> FitTrafficCosts(const SpMMKernelDescriptor& descriptor,
                                                      const MachineProfile& profile,
                                                      const ThreadGroup& thread_group) {
  // If instructions explain nearly all of a time, the remainder is mostly noise.
  constexpr double kMinTrafficFraction = 0.25;
  const int64_t vectors = descriptor.kernel->lane_mapping == LaneMapping::kPanels ? 16 : 1;
  const int64_t l2_bytes = kTilesInL2Cache * profile.tile_bytes;
  std::vector<Timing> timings;
  // The smallest X is a whole tile for a panel kernel, and the active range of a banded matrix for
  // a single vector.
  const int64_t min_x_bytes = profile.tile_bytes / (vectors > 1 ? 1 : 4);
  for (const int64_t x_bytes : {min_x_bytes, l2_bytes / 2, l2_bytes * 4}) {
    const Trial trial{.entry_count = std::max(l2_bytes / 2, kSliceTrialEntries),
                      .cols = std::max<int64_t>(x_bytes / (vectors * int64_t{sizeof(float)}), 64),
                      .mean_blocks_per_row = 16,
                      .vectors = vectors};
    ASSIGN_OR_RETURN(const TrialResult result, RunTrial(trial, descriptor, profile, thread_group));
    const double instruction_fraction =
        EstimateSpMMRowNanoseconds(profile, descriptor.backend, GetInstructionRowName(descriptor),
                                   result.work.instructions) /
        result.nanoseconds;
    // Inverts the Euclidean norm in EstimateNanoseconds().
    const double traffic_fraction =
        std::sqrt(std::max(1 - instruction_fraction * instruction_fraction, 0.0));
    timings.push_back({result.work.traffic,
                       std::max(traffic_fraction, kMinTrafficFraction) * result.nanoseconds});
  }
  return FitCostCoefficients(timings);
}

}  // namespace

absl::Status MeasureCostModels(const Context& context, MachineProfile& profile) {
  const ThreadGroup thread_group(context, 0);
  for (const SpMMKernelDescriptor& descriptor : GetSpMMKernels()) {
    RETURN_IF_ERROR(thread_group.ReportProgress(1));
    const kernels::spmm::Kernel& kernel = *descriptor.kernel;
    if (kernel.lane_mapping == LaneMapping::kCsr) continue;
    ASSIGN_OR_RETURN(kernels::CostFeatures coefficients, FitInstructionCosts(descriptor, profile));
    profile.kernels.push_back(
        {descriptor.backend, GetInstructionRowName(descriptor), coefficients});
    // Each shared traffic row is measured once, with `sliced` or `gustavson`.
    if (kernel.lane_mapping == LaneMapping::kInnerProduct || kernel.block_rows > 1) continue;
    ASSIGN_OR_RETURN(coefficients, FitTrafficCosts(descriptor, profile, thread_group));
    profile.kernels.push_back({descriptor.backend, GetTrafficRowName(descriptor), coefficients});
  }
  return absl::OkStatus();
}

}  // namespace sparsewire::spmm
