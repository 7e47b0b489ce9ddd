// The array operations that select or rearrange values without changing them.
#pragma once

#include "absl/status/statusor.h"
#include "core/runtime/thread_group.h"
#include "sparsewire/array_operations.h"

namespace sparsewire {

// `x` must not be a Scalar.
absl::StatusOr<Array> TransposeArray(const Array& x, const ThreadGroup& threads);
absl::StatusOr<Array> SliceRows(const Array& x, const ArrayOptions& options,
                                const ThreadGroup& threads);

absl::StatusOr<Array> ReshapeArray(const DenseArray& x, const ArrayOptions& options);

absl::StatusOr<Array> ExtractDiagonal(const CsrMatrix& x, int64_t offset,
                                      const ThreadGroup& threads);
absl::StatusOr<Array> ExtractTriangle(const CsrMatrix& x, const ArrayOptions& options,
                                      const ThreadGroup& threads);
absl::StatusOr<Array> PruneMatrix(const CsrMatrix& x, const ArrayOptions& options,
                                  const ThreadGroup& threads);

// Returns `x` itself if it stores no zero.
absl::StatusOr<Array> DropZeros(const CsrMatrix& x, const ThreadGroup& threads);

}  // namespace sparsewire
