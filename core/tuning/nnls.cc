// Non-negative least squares by cyclic coordinate descent on the normal equations.
#include "core/tuning/nnls.h"

#include <algorithm>
#include <array>

namespace sparsewire {

kernels::CostFeatures FitCostCoefficients(std::span<const Timing> timings) {
  constexpr size_t kCount = std::tuple_size_v<kernels::CostFeatures>;
  constexpr int kMaxIterations = 1000;  // Nearly collinear features need this many to converge.
  constexpr double kMinErrorDecrease = 1e-9;
  std::array<kernels::CostFeatures, kCount> gram_matrix{};
  kernels::CostFeatures descent{};  // Minus half the gradient of the squared error.
  for (const auto& [features, nanoseconds, weight] : timings) {
    for (size_t i = 0; i < kCount; ++i) {
      const double slope = weight * features[i] / nanoseconds;
      descent[i] += slope;
      const double factor = slope / nanoseconds;
      for (size_t j = 0; j < kCount; ++j) gram_matrix[i][j] += factor * features[j];
    }
  }
  kernels::CostFeatures coefficients{};
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    double error_decrease = 0;
    for (size_t i = 0; i < kCount; ++i) {
      const double curvature = gram_matrix[i][i];
      if (curvature == 0) continue;
      // The exact minimizer along this coordinate, limited so that the coefficient stays ≥ 0.
      const double step = std::max(descent[i] / curvature, -coefficients[i]);
      if (step == 0) continue;
      coefficients[i] += step;
      error_decrease += step * (2 * descent[i] - step * curvature);
      for (size_t j = 0; j < kCount; ++j) descent[j] -= step * gram_matrix[i][j];
    }
    if (error_decrease < kMinErrorDecrease) break;
  }
  return coefficients;
}

}  // namespace sparsewire
