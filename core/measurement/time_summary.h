// Summarizes the times of repeated runs.
#pragma once

#include <algorithm>
#include <vector>

namespace sparsewire {

struct TimeSummary {
  double min_seconds;  // At least 1 ns, so callers can divide by it.

  // The excess of the upper quartile over the minimum. Slower runs are ignored, because the first
  // run is often one of them.
  double spread_percent;
};

// `seconds` must not be empty.
inline TimeSummary SummarizeTimes(std::vector<double> seconds) {
  std::ranges::sort(seconds);
  const double minimum = std::max(seconds.front(), 1e-9);
  const double upper_quartile = std::max(seconds[seconds.size() * 3 / 4], minimum);
  return {minimum, 100 * (upper_quartile / minimum - 1)};
}

}  // namespace sparsewire
