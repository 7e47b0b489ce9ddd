// The elementwise array operations: their type rules, and the choice of a driver for each
// combination of sparse, dense and scalar operands.
#pragma once

#include "absl/status/statusor.h"
#include "core/runtime/thread_group.h"
#include "kernels/array/loops.h"
#include "sparsewire/array_operations.h"

namespace sparsewire {

// `function` is from kAdd to kMinimum, and `name` identifies it in errors.
absl::StatusOr<Array> ApplyBinaryFunction(kernels::ArrayFunction function, const char* name,
                                          const Array& x, const Array& y,
                                          const ThreadGroup& threads);

// `function` is kNegative, kAbs or kConj, and `x` must not be a Scalar.
absl::StatusOr<Array> ApplyUnaryFunction(kernels::ArrayFunction function, const Array& x,
                                         const ThreadGroup& threads);

}  // namespace sparsewire
