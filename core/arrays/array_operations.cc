// Validates the operands and options of an array operation, and dispatches it.
#include "sparsewire/array_operations.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "core/arrays/elementwise.h"
#include "core/arrays/map_entries.h"
#include "core/arrays/reductions.h"
#include "core/arrays/selections.h"
#include "sparsewire/array_fields.h"

namespace sparsewire {
namespace {

enum class OperandKinds : uint8_t { kAny, kSparseOrDense, kSparse, kDense };

struct OperationSignature {
  OperandKinds kinds;
  bool has_y = false;
  std::array<std::string_view, 4> options = {};  // Besides the transposes and `threads`.
};

OperationSignature GetOperationSignature(ArrayOperation operation) {
  using enum ArrayOperation;
  using enum OperandKinds;
  switch (operation) {
    case kAdd:
    case kSubtract:
    case kMultiply:
    case kDivide:
    case kPower:
    case kMaximum:
    case kMinimum:
      return {kAny, true};
    case kNegative:
    case kAbs:
    case kConj:
      return {kSparseOrDense};
    case kAsType:
      return {kSparseOrDense, false, {"type"}};
    case kSliceRows:
      return {kSparseOrDense, false, {"row_begin", "row_end"}};
    case kSum:
    case kMax:
      return {kSparseOrDense, false, {"axis"}};
    case kDiagonal:
      return {kSparse, false, {"diagonal_offset"}};
    case kTriangle:
      return {kSparse, false, {"triangle", "diagonal_offset"}};
    case kPrune:
      return {kSparse, false, {"threshold", "drop_zeros", "top_k", "smallest"}};
    case kReshape:
      return {kDense, false, {"rows", "cols"}};
    case kDot:
    case kVdot:
      return {kDense, true};
    case kNorm:
      return {kDense, false, {"norm"}};
  }
  std::unreachable();
}

absl::Status CheckArrayOperand(ArrayOperation operation, const char* name, const Array& operand) {
  using enum OperandKinds;
  const OperandKinds kinds = GetOperationSignature(operation).kinds;
  const auto* dense = std::get_if<DenseArray>(&operand);
  const bool is_sparse = std::holds_alternative<CsrMatrix>(operand);
  if (kinds == kAny || (dense && kinds != kSparse) || (is_sparse && kinds != kDense)) {
    return dense ? CheckView(dense->view(), name) : absl::OkStatus();
  }
  return InvalidArgument(Name(operation), " does not accept ",
                         is_sparse ? "a sparse matrix"
                         : dense   ? "a dense array"
                                   : "a scalar",
                         " as ", name);
}

absl::Status CheckArrayOptions(ArrayOperation operation, const ArrayOptions& options) {
  static constexpr ArrayOptions kDefaults;
  const OperationSignature signature = GetOperationSignature(operation);
  absl::Status status;
  ForEachField(options, [&](const auto& field, const auto& value) {
    if (value == field.GetValue(kDefaults)) return;
    const std::string_view name = field.name;
    const bool is_used = name == "threads" || name == "transpose_x" ||
                         (name == "transpose_y" && signature.has_y) ||
                         std::ranges::contains(signature.options, name);
    if (!is_used) status.Update(InvalidArgument(Name(operation), " does not use ", field.name));
  });
  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(CheckNonNegative("threads", options.threads));
  if (options.axis && *options.axis != 0 && *options.axis != 1) {
    return InvalidArgument("axis is ", *options.axis, ", but it must be 0 or 1");
  }
  return absl::OkStatus();
}

absl::StatusOr<Array> ConvertToType(const Array& x, std::optional<ValueType> type,
                                    const ThreadGroup& threads) {
  if (!type) return InvalidArgument("astype requires type");
  if (*type != ValueType::kPattern) return ConvertArray(x, *type, threads);
  if (const auto* matrix = std::get_if<CsrMatrix>(&x)) return matrix->Pattern();
  return InvalidArgument("type is pattern, but a dense array must have values");
}

// The operands are already transposed. `y` is ignored unless the operation has two operands.
absl::StatusOr<Array> DispatchOperation(ArrayOperation operation, const Array& x, const Array& y,
                                        const ArrayOptions& options, const ThreadGroup& threads) {
  using enum ArrayOperation;
  using Function = kernels::ArrayFunction;
  const ArrayView view = ArrayView::FromArray(x);
  switch (operation) {
    case kAdd:
      return ApplyBinaryFunction(Function::kAdd, Name(operation), x, y, threads);
    case kSubtract:
      return ApplyBinaryFunction(Function::kSubtract, Name(operation), x, y, threads);
    case kMultiply:
      return ApplyBinaryFunction(Function::kMultiply, Name(operation), x, y, threads);
    case kDivide:
      return ApplyBinaryFunction(Function::kDivide, Name(operation), x, y, threads);
    case kPower:
      return ApplyBinaryFunction(Function::kPower, Name(operation), x, y, threads);
    case kMaximum:
      return ApplyBinaryFunction(Function::kMaximum, Name(operation), x, y, threads);
    case kMinimum:
      return ApplyBinaryFunction(Function::kMinimum, Name(operation), x, y, threads);
    case kNegative:
      return ApplyUnaryFunction(Function::kNegative, x, threads);
    case kAbs:
      return ApplyUnaryFunction(Function::kAbs, x, threads);
    case kConj:
      return ApplyUnaryFunction(Function::kConj, x, threads);
    case kAsType:
      return ConvertToType(x, options.type, threads);
    case kSliceRows:
      return SliceRows(x, options, threads);
    case kSum:
      return ReduceArray(kernels::Reduction::kSum, view, options.axis, threads);
    case kMax:
      return ReduceArray(kernels::Reduction::kMax, view, options.axis, threads);
    case kDiagonal:
      return ExtractDiagonal(std::get<CsrMatrix>(x), options.diagonal_offset, threads);
    case kTriangle:
      return ExtractTriangle(std::get<CsrMatrix>(x), options, threads);
    case kPrune:
      return PruneMatrix(std::get<CsrMatrix>(x), options, threads);
    case kReshape:
      return ReshapeArray(std::get<DenseArray>(x), options);
    case kDot:
    case kVdot:
      return ComputeDotProduct(view, ArrayView::FromArray(y), operation == kVdot, threads);
    case kNorm:
      return ComputeNorm(view, options.norm, threads);
  }
  std::unreachable();
}

absl::StatusOr<Array> TransposeAndDispatch(ArrayOperation operation, const Array& x, const Array& y,
                                           ArrayOptions options, const ThreadGroup& threads) {
  if (options.transpose_x &&
      (operation == ArrayOperation::kSum || operation == ArrayOperation::kMax)) {
    // Reducing the other axis saves the transpose of x.
    if (options.axis) options.axis = 1 - *options.axis;
    ASSIGN_OR_RETURN(const Array result, DispatchOperation(operation, x, y, options, threads));
    return TransposeArray(result, threads);
  }
  const auto transpose_if = [&](const Array& operand, bool transpose) -> absl::StatusOr<Array> {
    if (!transpose || std::holds_alternative<Scalar>(operand)) return operand;
    return TransposeArray(operand, threads);
  };
  ASSIGN_OR_RETURN(const Array oriented_x, transpose_if(x, options.transpose_x));
  ASSIGN_OR_RETURN(const Array oriented_y, transpose_if(y, options.transpose_y));
  return DispatchOperation(operation, oriented_x, oriented_y, options, threads);
}

}  // namespace

absl::StatusOr<Array> ApplyArrayOperation(ArrayOperation operation, const Array& x,
                                          const std::optional<Array>& y,
                                          const ArrayOptions& options, const Context& context) {
  if (y.has_value() != GetOperationSignature(operation).has_y) {
    return InvalidArgument(Name(operation), y ? " does not use" : " requires", " the operand y");
  }
  RETURN_IF_ERROR(CheckArrayOperand(operation, "x", x));
  if (y) RETURN_IF_ERROR(CheckArrayOperand(operation, "y", *y));
  RETURN_IF_ERROR(CheckArrayOptions(operation, options));
  return CatchBadAlloc([&] {
    return TransposeAndDispatch(operation, x, y ? *y : x, options,
                                ThreadGroup(context, options.threads));
  });
}

}  // namespace sparsewire
