// The --repeat loop of the commands multiply and spmm.
#pragma once

#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "client/cli/output/progress.h"
#include "core/base/status.h"
#include "sparsewire/report.h"

namespace sparsewire::cli {

// Calls `run(on_progress)`, which returns a StatusOr<AnyProduct>, `repeat_count` times. Returns the
// matrix of the last run with the report of the fastest run.
template <typename AnyProduct, typename RunFunction>
absl::StatusOr<AnyProduct> RepeatProduct(int repeat_count, const RunFunction& run) {
  AnyProduct product;
  decltype(AnyProduct::report) fastest;
  Progress progress("multiplying");
  for (int step = 0; step < repeat_count; ++step) {
    product = AnyProduct();  // Frees the previous result, so that this run can reuse its memory.
    ASSIGN_OR_RETURN(product, run(progress.MakeCallback(step, repeat_count)));
    const auto& report = product.report;
    // Few runs sample the speedup, and those are rarely the fastest, so any run's speedup is kept.
    const std::optional<Speedup> speedup = report.speedup ? report.speedup : fastest.speedup;
    if (step == 0 || report.compute_seconds() < fastest.compute_seconds()) fastest = report;
    if (!fastest.speedup) fastest.speedup = speedup;
  }
  product.report = std::move(fastest);
  return product;
}

}  // namespace sparsewire::cli
