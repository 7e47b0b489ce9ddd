// Transposition and COO-to-CSR conversion, both by a stable counting sort of entries by row.
#pragma once

#include <utility>

#include "core/runtime/cancellation.h"
#include "sparsewire/csr_matrix.h"

namespace sparsewire {

// Returns `shape`, with rows and cols exchanged if `transpose` is true.
inline Shape TransposeIf(Shape shape, bool transpose) {
  if (transpose) std::swap(shape.rows, shape.cols);
  return shape;
}

// Returns the transpose, or INVALID_ARGUMENT if `matrix` has more than kMaxRows columns.
absl::StatusOr<CsrMatrix> Transpose(const CsrMatrix& matrix, CancellationPoller& poller);

// Converts validated `triplets` to CSR arrays. Rows keep their input order and any duplicates.
CsrArrays GroupByRow(const Triplets& triplets);

}  // namespace sparsewire
