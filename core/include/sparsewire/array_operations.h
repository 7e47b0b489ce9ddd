// Elementwise operations, reductions and selections on sparse matrices and dense arrays. Results
// follow SciPy and NumPy, with the differences that docs/semantics.md lists.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "sparsewire/array.h"
#include "sparsewire/context.h"
#include "sparsewire/options.h"

namespace sparsewire {

// Each comment gives the operands, and the options besides the transposes and `threads`.
enum class ArrayOperation : uint8_t {
  // Two sparse matrices of one shape give a sparse matrix. Dense arrays and scalars, in any order,
  // give a dense array; a dimension of size 1 is broadcast.
  kAdd,
  kSubtract,
  kMultiply,  // Also a sparse matrix with a scalar or a broadcast dense array, in any order.
  kDivide,    // A sparse x requires a scalar or a broadcast dense y.
  kPower,     // A sparse x requires a nonzero scalar y. Only its stored entries change.
  kMaximum,   // Also a sparse matrix with a scalar that leaves absent entries zero.
  kMinimum,   // Likewise.

  // A sparse or dense x gives a result of the same kind.
  kNegative,
  kAbs,
  kConj,
  kAsType,     // `type`
  kSliceRows,  // `row_begin`, `row_end`

  // A sparse or dense x gives a dense result: 1×1 without `axis`, 1×cols for axis 0, and rows×1 for
  // axis 1. Absent entries count as zeros.
  kSum,
  kMax,

  // Sparse x only.
  kDiagonal,  // `diagonal_offset`. Gives a dense column.
  kTriangle,  // `triangle`, `diagonal_offset`
  kPrune,     // `threshold`, `drop_zeros`, `top_k`, `smallest`

  // Dense only. The last three treat each operand as one vector, and give a dense 1×1 result.
  kReshape,  // `rows`, `cols`
  kDot,      // Σ x·y, for operands of equal size.
  kVdot,     // Σ conj(x)·y
  kNorm,     // `norm`
};

template <>
struct Names<ArrayOperation> {
  static constexpr const char* kTypeName = "operation";
  static constexpr std::array kNames = {
      "add",      "subtract", "multiply", "divide",  "power",      "maximum", "minimum",
      "negative", "abs",      "conj",     "astype",  "slice-rows", "sum",     "max",
      "diagonal", "triangle", "prune",    "reshape", "dot",        "vdot",    "norm"};
};

// The vector norms of order 2, 1 and ∞.
enum class Norm : uint8_t { kTwo, kOne, kInfinity };

template <>
struct Names<Norm> {
  static constexpr const char* kTypeName = "norm";
  static constexpr std::array kNames = {"two", "one", "infinity"};
};

// An option that differs from its default is rejected by name if the operation does not use it.
struct ArrayOptions {
  // Applied first. Transposing a dense vector copies nothing, and a prepared matrix caches its
  // transpose.
  bool transpose_x = false;
  bool transpose_y = false;
  std::optional<int> axis;         // 0 or 1: the dimension that is reduced.
  std::optional<ValueType> type;   // Required by kAsType.
  int64_t row_begin = 0;           // 0 ≤ row_begin ≤ row_end ≤ x.rows.
  std::optional<int64_t> row_end;  // Exclusive. The default is x.rows.
  std::optional<int64_t> rows;     // The new shape. One of the two may be left to be inferred.
  std::optional<int64_t> cols;
  // These six have the meaning that they have in SpGEMMOptions.
  Triangle triangle = Triangle::kFull;
  int64_t diagonal_offset = 0;
  double threshold = 0;
  bool drop_zeros = false;
  int64_t top_k = 0;
  bool smallest = false;
  Norm norm = Norm::kTwo;
  int threads = 0;  // 0 selects Executor::concurrency(); 1 uses only the calling thread.
};

// Returns whether the result is always a dense 1×1 array, which NumPy would return as a scalar.
constexpr bool ReturnsScalar(ArrayOperation operation, const ArrayOptions& options) {
  using enum ArrayOperation;
  return operation == kDot || operation == kVdot || operation == kNorm ||
         ((operation == kSum || operation == kMax) && !options.axis);
}

// Returns a CsrMatrix or a DenseArray, never a Scalar. `y` is given exactly if the operation has
// two operands. The result is bitwise identical at any thread count.
//
// Every large allocation, of the result or of a temporary, is first passed to Context::admit. The
// result may share an operand's pattern or values, which are not admitted again. It retains no
// other array of an operand that owns its memory, so its shape().bytes() bounds the memory that it
// keeps alive, and a store can charge each result that size regardless of sharing.
absl::StatusOr<Array> ApplyArrayOperation(ArrayOperation operation, const Array& x,
                                          const std::optional<Array>& y = std::nullopt,
                                          const ArrayOptions& options = {},
                                          const Context& context = {});

}  // namespace sparsewire
