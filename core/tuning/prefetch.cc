// Times SpGEMM, SpMV and SpMM with each prefetch method, on random matrices that miss the cache.
#include "core/tuning/prefetch.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/base/status.h"
#include "core/dispatch/timing.h"
#include "sparsewire/generate.h"
#include "sparsewire/spgemm.h"
#include "sparsewire/spmm.h"

namespace sparsewire {
namespace {

// Early loads are the default, so hints must be faster by more than the noise of a measurement.
constexpr double kMinHintSpeedup = 1.03;

// Returns the time of `run` with early loads, divided by its time with `hint_flag` set.
absl::StatusOr<double> MeasureHintSpeedup(Context context, MachineProfile profile,
                                          bool MachineProfile::* hint_flag,
                                          absl::FunctionRef<absl::Status(const Context&)> run) {
  context.profile = &profile;
  const auto measure = [&](bool uses_hints) {
    profile.*hint_flag = uses_hints;
    return MeasureMinNanoseconds({.min_runs = 3}, [&] { return run(context); });
  };
  ASSIGN_OR_RETURN(const double load_nanoseconds, measure(false));
  ASSIGN_OR_RETURN(const double hint_nanoseconds, measure(true));
  return load_nanoseconds / hint_nanoseconds;
}

absl::StatusOr<double> MeasureSpMMHintSpeedup(const CsrMatrix& a, int64_t vectors,
                                              const Context& context,
                                              const MachineProfile& profile) {
  DenseMatrix x({a.cols(), vectors, a.type()});
  std::memset(x.values.mutable_view().data, 0, x.shape().bytes());
  ASSIGN_OR_RETURN(const SpMMPlan plan,
                   SpMMPlan::Prepare(a, x.shape(), {.tile_width = a.cols()}, context));
  DenseMatrix y(plan.result_shape());
  const auto multiply = [&](const Context& run_context) {
    const SpMMRunOptions options{.threads = 1, .baseline = Baseline::kNone};
    return plan.Multiply(x.view(), y.mutable_view(), options, run_context).status();
  };
  return MeasureHintSpeedup(context, profile, &MachineProfile::spmm_prefetch_hints, multiply);
}

}  // namespace

absl::Status SelectPrefetchMethods(const Context& context, MachineProfile& profile) {
  // A row of B, or of an X with 16 vectors, is one cache line.
  const int64_t size = std::clamp<int64_t>(4 * profile.tile_bytes, 1024, 131072);
  const GeneratorOptions generator_options{.type = ValueType::kF32};
  ASSIGN_OR_RETURN(const CsrMatrix a, Generate(Uniform{size / 16, size, 8}, generator_options));
  ASSIGN_OR_RETURN(const CsrMatrix b, Generate(Uniform{size, size, 8}, generator_options));
  SpGEMMOptions options;
  options.threads = 1;
  options.baseline = Baseline::kNone;
  const auto multiply = [&](const Context& run_context) {
    return SpGEMM(a, b, options, run_context).status();
  };
  ASSIGN_OR_RETURN(
      const double spgemm_speedup,
      MeasureHintSpeedup(context, profile, &MachineProfile::spgemm_prefetch_hints, multiply));
  ASSIGN_OR_RETURN(const double spmv_speedup, MeasureSpMMHintSpeedup(a, 1, context, profile));
  ASSIGN_OR_RETURN(const double spmm_speedup, MeasureSpMMHintSpeedup(a, 16, context, profile));
  profile.spgemm_prefetch_hints = spgemm_speedup > kMinHintSpeedup;
  profile.spmm_prefetch_hints = std::sqrt(spmv_speedup * spmm_speedup) > kMinHintSpeedup;
  return absl::OkStatus();
}

}  // namespace sparsewire
