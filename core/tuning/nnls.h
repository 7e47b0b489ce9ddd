// Fits cost coefficients to measured times by non-negative least squares (NNLS).
#pragma once

#include <span>

#include "kernels/kernel_table.h"

namespace sparsewire {

struct Timing {
  kernels::CostFeatures features{};
  double nanoseconds = 0;  // Must be positive.
  double weight = 1;
};

// Returns the non-negative coefficients that minimize the weighted sum of squared relative errors
// of the predicted times. A feature that is zero in every timing gets the coefficient 0.
kernels::CostFeatures FitCostCoefficients(std::span<const Timing> timings);

}  // namespace sparsewire
