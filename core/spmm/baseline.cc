// Times the selected SpMM configuration and the best scalar one, on A or on a sample of its rows.
#include "core/spmm/baseline.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "core/arrays/transform_rows.h"
#include "core/base/status.h"
#include "core/dispatch/speedup.h"
#include "core/dispatch/timing.h"
#include "core/spmm/runner.h"
#include "core/spmm/selection.h"

namespace sparsewire::spmm {
namespace {

// The layout of this many entries exceeds the L2 cache, as that of a larger A does.
constexpr int64_t kSampledEntries = 131072;

// Returns whole chunks from the middle of the matrix, with at least kSampledEntries entries.
absl::StatusOr<CsrMatrix> SampleRows(const Layout& layout, const Context& context) {
  const CsrMatrix& a = layout.a;
  const auto offsets = a.row_offsets();
  const auto find_chunk_boundary = [&](int64_t entry) {  // The first at or after `entry`.
    return std::ranges::lower_bound(layout.chunk_rows, entry, {},
                                    [&](int64_t row) { return offsets[row]; });
  };
  const int64_t first_row = *std::prev(find_chunk_boundary((a.nnz() - kSampledEntries) / 2 + 1));
  const int64_t end_row = *find_chunk_boundary((a.nnz() + kSampledEntries) / 2);
  return TransformRows({.x = a.view(), .rows = {first_row, end_row}}, ThreadGroup(context, 1));
}

// Returns the time of the best scalar configuration divided by that of `layout`, on one thread.
absl::StatusOr<double> CompareWithScalar(const Layout& layout, const std::byte* x, bool is_sampled,
                                         const Context& context) {
  const int64_t vectors = layout.config.vectors;
  std::optional<Layout> sample;
  if (is_sampled && layout.a.nnz() > 2 * kSampledEntries) {
    ASSIGN_OR_RETURN(const CsrMatrix rows, SampleRows(layout, context));
    ASSIGN_OR_RETURN(sample, Layout::Build(rows, layout.config, context));
  }
  const Layout& selected = sample ? *sample : layout;
  const CsrMatrix& a = selected.a;
  const SpMMLayoutOptions scalar_options{.backend = Backend::kScalar,
                                         .policy = layout.config.needs_layout() ? "auto" : "csr",
                                         .semiring = layout.config.semiring};
  ASSIGN_OR_RETURN(const Selection selection,
                   SelectConfig(a, vectors, scalar_options, GetProfile(context)));
  const SpMMConfig& scalar_config = selection.config;
  ASSIGN_OR_RETURN(const Layout scalar, Layout::Build(a, scalar_config, context));
  ScratchBuffer y_buffer;
  const int64_t y_bytes = a.rows() * vectors * scalar_config.y_value_bytes();
  ASSIGN_OR_RETURN(std::byte* const y, y_buffer.GetOrAllocate(context, y_bytes));

  // The better of two runs counts, so that neither side is timed with a cold cache.
  const auto time_layout = [&](const Layout& timed_layout) {
    SpMMRunner runner(timed_layout, context, {.threads = 1});
    return MeasureMinNanoseconds({.min_runs = 2}, [&] { return runner.Multiply(x, y); });
  };
  ASSIGN_OR_RETURN(const double scalar_nanoseconds, time_layout(scalar));
  ASSIGN_OR_RETURN(const double selected_nanoseconds, time_layout(selected));
  return scalar_nanoseconds / selected_nanoseconds;
}

}  // namespace

double ComputeModelledSpeedup(const Layout& layout, const MachineProfile& profile) {
  const SpMMConfig& config = layout.config;
  if (!config.needs_layout()) return 1;
  double scalar_nanoseconds = std::numeric_limits<double>::infinity();
  for (const auto& [scalar, work] :
       ListCandidates(layout.a, config.vectors, {.backend = Backend::kScalar}, profile)) {
    scalar_nanoseconds =
        std::min(scalar_nanoseconds, EstimateNanoseconds(scalar.descriptor, work, profile));
  }
  const WorkEstimate work = WorkEstimator(layout.a, profile.tile_bytes).EstimateWork(config);
  return scalar_nanoseconds / EstimateNanoseconds(config.descriptor, work, profile);
}

absl::Status MeasureSpeedup(const Layout& layout, const std::byte* x, Baseline baseline,
                            const Context& context, Report& report) {
  const auto measure_speedup = [&](const Context& baseline_context) {
    return CompareWithScalar(layout, x, baseline == Baseline::kSampled, baseline_context);
  };
  return RecordSpeedup("spmm", baseline, context, measure_speedup, report);
}

}  // namespace sparsewire::spmm
