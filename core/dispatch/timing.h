// Times kernel runs, for tuning and for speedup measurements.
#pragma once

#include <algorithm>
#include <limits>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/base/status.h"
#include "core/runtime/phase_timer.h"

namespace sparsewire {

// A measurement is repeated until both minimums are reached.
struct Repetitions {
  int min_runs = 1;
  double min_total_seconds = 0;
};

// Returns the shortest wall-clock time of repeated calls of `run`, or its first error. The time is
// at least 1 ns, so callers can divide by it.
inline absl::StatusOr<double> MeasureMinNanoseconds(const Repetitions& repetitions,
                                                    absl::FunctionRef<absl::Status()> run) {
  double min_seconds = std::numeric_limits<double>::infinity();
  double total_seconds = 0;
  for (int i = 0; i < repetitions.min_runs || total_seconds < repetitions.min_total_seconds; ++i) {
    double seconds = 0;
    {
      const PhaseTimer timer(seconds);
      RETURN_IF_ERROR(run());
    }
    min_seconds = std::min(min_seconds, seconds);
    total_seconds += seconds;
  }
  return std::max(min_seconds * 1e9, 1.0);
}

}  // namespace sparsewire
