// Decides whether to measure an operation's speedup over the scalar baseline, and records it.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sparsewire/context.h"
#include "sparsewire/report.h"

namespace sparsewire {

// Whether Baseline::kSampled measures calls on `backend`. Sampling monitors the vector units of
// boards, and is not worth its time and memory on a workstation.
constexpr bool IsSpeedupSampled(Backend backend) { return backend == Backend::kRvv; }

// If `baseline` is kFull, or is kSampled and context.sampler selects this call, calls
// `measure_speedup` and stores its result in report.speedup. `measure_speedup` returns the time of
// the best scalar code divided by the time of the selected kernels. `operation`, such as
// "spgemm", keeps the sampler's policies of different operations apart.
absl::Status RecordSpeedup(
    absl::string_view operation, Baseline baseline, const Context& context,
    absl::FunctionRef<absl::StatusOr<double>(const Context&)> measure_speedup, Report& report);

// Follows RecordSpeedup(), and does nothing without context.sampler. If report.speedup is set, the
// sampler learns the error of `modelled_speedup` from it. Otherwise sets report.estimated_speedup.
void RecordSpeedupEstimate(absl::string_view operation, double modelled_speedup,
                           const Context& context, Report& report);

}  // namespace sparsewire
