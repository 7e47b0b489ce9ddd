// The driver of the operations that change a pattern: it loads each block of rows, applies row
// operators to it, and appends it to the result.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "core/ops/row_operator.h"
#include "core/runtime/thread_group.h"
#include "kernels/array/loops.h"
#include "sparsewire/csr_matrix.h"

namespace sparsewire {

struct RowTransform {
  CsrView x;
  std::vector<RowOperator> operators;  // None may add entries.
  kernels::RowRange rows = {0, x.rows};

  // If set, blocks are loaded with combine(x, y). `y` must have the shape and type of `x`.
  kernels::CombineLoop combine = nullptr;
  CsrView y;
};

// The result has the type of transform.x. If an upper bound on its size is not admitted, a first
// pass counts its entries.
absl::StatusOr<CsrMatrix> TransformRows(const RowTransform& transform, const ThreadGroup& threads);

}  // namespace sparsewire
