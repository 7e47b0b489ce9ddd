// Measures the cost model's input for a range of rows: exact counts, and estimates from a sample of
// strips.
#pragma once

#include <cstdint>

#include "kernels/kernel_table.h"

namespace sparsewire {

// `products` is the number of scalar multiplications in `rows`. Strips are sampled at fixed
// quantiles of it, so the sample is weighted by work and not by rows.
kernels::Statistics MeasureStatistics(const kernels::SpGEMMArguments& args, kernels::RowRange rows,
                                      int64_t products);

}  // namespace sparsewire
