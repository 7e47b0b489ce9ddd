// An SpMM that checks each chunk of rows just before it multiplies them, while they are in the
// cache. For a matrix that is used once with few vectors, validating, converting or transposing
// whole arrays takes about as long as the multiplication.
#pragma once

#include "absl/status/statusor.h"
#include "client/python/native/scipy_arrays.h"
#include "core/runtime/thread_group.h"

namespace sparsewire::python {

// Returns whether TryOnePassSpMM() is faster than SpMM() for these operands.
bool PrefersOnePass(const Shape& a, const DenseShape& x, bool transposes);

// Computes Y = A·X, or with `transposes` Y = Aᵀ·X, in plus-times, or for booleans in or-and. A has
// `arrays` and the shape `a`, for which PrefersOnePass() must hold, and `y` has the shape of
// GetSpMMResultShape(). Rows may be unsorted, and duplicate entries are multiplied separately.
//
// Returns false, with `y` unspecified, if the arrays are invalid or unsupported, or if an integer
// overflows. Does not need the GIL.
absl::StatusOr<bool> TryOnePassSpMM(CompressedArrays& arrays, const Shape& a, bool transposes,
                                    const DenseView& x, const MutableDenseView& y,
                                    const ThreadGroup& thread_group);

}  // namespace sparsewire::python
