// Implements the elementwise operations on top of MapEntries() and TransformRows().
#include "core/arrays/elementwise.h"

#include <complex>
#include <optional>
#include <utility>

#include "core/arrays/map_entries.h"
#include "core/arrays/selections.h"
#include "core/arrays/transform_rows.h"
#include "core/matrix/convert.h"
#include "core/matrix/type_rules.h"

namespace sparsewire {
namespace {

using kernels::ArrayFunction;

// Returns the value of a view that is_scalar().
std::complex<double> GetScalarValue(const ArrayView& scalar) {
  std::complex<double> value;
  ConvertValues(scalar.values, {ValueType::kC128, &value, 1});
  return value;
}

bool CanBroadcast(const ArrayView& from, const ArrayView& to) {
  return (from.rows == 1 || from.rows == to.rows) && (from.cols == 1 || from.cols == to.cols);
}

ValueType InferBinaryType(ArrayFunction function, const Array& x, const Array& y) {
  using enum ValueType;
  const ValueType x_type = ArrayView::FromArray(x).type();
  const ValueType y_type = ArrayView::FromArray(y).type();
  const bool is_x_weak = std::holds_alternative<Scalar>(x);
  ValueType type = PromoteTypes(x_type, y_type);
  if (is_x_weak != std::holds_alternative<Scalar>(y)) {
    type =
        is_x_weak ? PromoteWithWeakScalar(y_type, x_type) : PromoteWithWeakScalar(x_type, y_type);
  }
  if (type == kPattern || (function == ArrayFunction::kDivide && IsIntegerType(type))) return kF64;
  return function == ArrayFunction::kPower && type == kBool ? kI8 : type;
}

class BinaryOperation {
 public:
  BinaryOperation(ArrayFunction function, const char* name, ValueType type,
                  const ThreadGroup& threads)
      : function_(function), name_(name), type_(type), threads_(threads) {}

  absl::StatusOr<Array> Apply(const Array& x, const Array& y) const {
    if (GetLoop(function_) == nullptr) {
      return InvalidArgument(name_, " requires ordered values, but the type is ", Name(type_));
    }
    ASSIGN_OR_RETURN(const Array typed_x, ConvertIfWeak(x));
    ASSIGN_OR_RETURN(const Array typed_y, ConvertIfWeak(y));
    const ArrayView x_view = ArrayView::FromArray(typed_x);
    const ArrayView y_view = ArrayView::FromArray(typed_y);
    if (x_view.sparse && y_view.sparse) return ApplyToSparse(x, y);
    if (x_view.sparse || y_view.sparse) return ApplyToMixed(x_view, y_view);
    const auto are_compatible = [](int64_t a, int64_t b) { return a == b || a == 1 || b == 1; };
    if (!are_compatible(x_view.rows, y_view.rows) || !are_compatible(x_view.cols, y_view.cols)) {
      return MakeShapeError(x_view, y_view);
    }
    if (function_ == ArrayFunction::kSubtract && type_ == ValueType::kBool) {
      return InvalidArgument("subtract is not defined for dense bool arrays; convert one to i8");
    }
    return Map(x_view, y_view);
  }

 private:
  kernels::ArrayLoop GetLoop(ArrayFunction function) const {
    return kernels::GetArrayLoops().get_loop(function, type_);
  }

  absl::Status MakeShapeError(const ArrayView& x, const ArrayView& y) const {
    return InvalidArgument("dimension mismatch in ", name_, ": x is ", x.FormatShape(),
                           " and y is ", y.FormatShape());
  }

  absl::Status MakeDenseResultError(const char* operands) const {
    return InvalidArgument(name_, " of ", operands, " is not supported, because the result would ",
                           "be dense");
  }

  absl::StatusOr<Array> ConvertIfWeak(const Array& operand) const {
    if (!std::holds_alternative<Scalar>(operand)) return operand;
    absl::StatusOr<Array> converted = ConvertArray(operand, type_, threads_);
    if (!absl::IsOutOfRange(converted.status())) return converted;
    return absl::OutOfRangeError(absl::StrCat(
        "the scalar ", FormatValue(ArrayView::FromArray(operand).values, 0),
        " is outside the range of ", Name(type_), "; convert the other operand to a wider type"));
  }

  absl::StatusOr<Array> Map(ArrayFunction function, const ArrayView& x,
                            const std::optional<ArrayView>& y) const {
    const kernels::ArrayLoop scalar_loop =
        y && x.is_scalar() != y->is_scalar()
            ? kernels::GetArrayLoops().get_scalar_loop(function, type_, x.is_scalar())
            : nullptr;
    return MapEntries({.loop = scalar_loop ? scalar_loop : GetLoop(function),
                       .operand_type = type_,
                       .result_type = type_,
                       .is_scalar_loop = scalar_loop != nullptr,
                       .is_vectorized = function != ArrayFunction::kPower},
                      x, y, threads_);
  }

  absl::StatusOr<Array> Map(const ArrayView& x, const ArrayView& y) const {
    if (function_ != ArrayFunction::kPower || !y.is_scalar()) return Map(function_, x, y);
    const std::complex<double> exponent = GetScalarValue(y);
    if (IsIntegerType(type_) && exponent.real() < 0) {
      return InvalidArgument("power of ", Name(type_), " values requires a non-negative exponent, ",
                             "but it is ", exponent.real(), "; convert x to f64");
    }
    if (exponent == 2.0) return Map(ArrayFunction::kMultiply, x, x);
    if (exponent == 1.0) return CastEntries(x, type_, threads_);
    if (exponent == 0.5) return Map(ArrayFunction::kSqrt, x, std::nullopt);
    if (exponent != -1.0) return Map(function_, x, y);
    ASSIGN_OR_RETURN(const Array one, ConvertIfWeak(Scalar(int64_t{1})));
    return Map(ArrayFunction::kDivide, ArrayView::FromArray(one), x);
  }

  absl::StatusOr<Array> MapAndDropZeros(const ArrayView& x, const ArrayView& y) const {
    ASSIGN_OR_RETURN(const Array mapped, Map(x, y));
    return DropZeros(std::get<CsrMatrix>(mapped), threads_);
  }

  // Exactly one operand is sparse.
  absl::StatusOr<Array> ApplyToMixed(const ArrayView& x, const ArrayView& y) const {
    using enum ArrayFunction;
    const ArrayView& sparse = x.sparse ? x : y;
    const ArrayView& dense = x.sparse ? y : x;
    if (!CanBroadcast(dense, sparse)) return MakeShapeError(x, y);
    if (function_ == kMultiply || (function_ == kDivide && x.sparse)) return Map(x, y);
    if (!dense.is_scalar()) return MakeDenseResultError("a sparse matrix and a dense array");
    const std::complex<double> scalar = GetScalarValue(dense);
    if (function_ == kPower && x.sparse && scalar != 0.0) return Map(x, y);
    if ((function_ == kAdd || function_ == kSubtract) && scalar == 0.0) return Map(x, y);
    if ((function_ == kMaximum && scalar.real() <= 0) ||
        (function_ == kMinimum && scalar.real() >= 0)) {
      return MapAndDropZeros(x, y);
    }
    return MakeDenseResultError("a sparse matrix and this scalar");
  }

  absl::StatusOr<Array> ApplyToSparse(const Array& x, const Array& y) const {
    if (function_ == ArrayFunction::kDivide || function_ == ArrayFunction::kPower) {
      return MakeDenseResultError("two sparse matrices");
    }
    const ArrayView x_view = ArrayView::FromArray(x);
    const ArrayView y_view = ArrayView::FromArray(y);
    if (x_view.rows != y_view.rows || x_view.cols != y_view.cols) {
      if (function_ == ArrayFunction::kMultiply) {
        if (CanBroadcast(y_view, x_view)) return MultiplyBySparseVector(x_view, y);
        if (CanBroadcast(x_view, y_view)) return MultiplyBySparseVector(y_view, x);
      }
      return MakeShapeError(x_view, y_view);
    }
    if (HaveSamePattern(*x_view.sparse, *y_view.sparse)) return MapAndDropZeros(x_view, y_view);
    ASSIGN_OR_RETURN(const Array typed_x, ConvertArray(x, type_, threads_));
    ASSIGN_OR_RETURN(const Array typed_y, ConvertArray(y, type_, threads_));
    return TransformRows({.x = std::get<CsrMatrix>(typed_x).view(),
                          .combine = kernels::GetArrayLoops().get_combine_loop(function_, type_),
                          .y = std::get<CsrMatrix>(typed_y).view()},
                         threads_);
  }

  absl::StatusOr<Array> MultiplyBySparseVector(const ArrayView& matrix, const Array& vector) const {
    ASSIGN_OR_RETURN(const Array typed, ConvertArray(vector, type_, threads_));
    const auto& sparse = std::get<CsrMatrix>(typed);
    RETURN_IF_ERROR(
        ReserveMemory(threads_.context(), DenseShape{sparse.rows(), sparse.cols(), type_}.bytes()));
    ASSIGN_OR_RETURN(const DenseMatrix dense, ToDense(sparse, "the vector"));
    return MapAndDropZeros(matrix, ArrayView::FromDense(dense.view()));
  }

  const ArrayFunction function_;
  const char* const name_;
  const ValueType type_;
  const ThreadGroup& threads_;
};

}  // namespace

absl::StatusOr<Array> ApplyBinaryFunction(ArrayFunction function, const char* name, const Array& x,
                                          const Array& y, const ThreadGroup& threads) {
  const ValueType type = InferBinaryType(function, x, y);
  if (function != ArrayFunction::kDivide || !std::holds_alternative<CsrMatrix>(x) ||
      !std::holds_alternative<Scalar>(y)) {
    return BinaryOperation(function, name, type, threads).Apply(x, y);
  }
  // SciPy converts a real matrix to f64, and multiplies it by the reciprocal.
  const std::complex<double> divisor = GetScalarValue(ArrayView::FromArray(y));
  if (divisor == 0.0) return InvalidArgument("divide of a sparse matrix requires a nonzero scalar");
  const bool is_real = !IsComplexType(std::get<CsrMatrix>(x).type());
  return BinaryOperation(ArrayFunction::kMultiply, name,
                         is_real ? PromoteTypes(type, ValueType::kF64) : type, threads)
      .Apply(x, divisor.imag() == 0 ? Scalar(1 / divisor.real()) : Scalar(1.0 / divisor));
}

absl::StatusOr<Array> ApplyUnaryFunction(ArrayFunction function, const Array& x,
                                         const ThreadGroup& threads) {
  const ArrayView view = ArrayView::FromArray(x);
  if (function == ArrayFunction::kConj && !IsComplexType(view.type())) return x;
  const ValueType type = view.type() == ValueType::kPattern ? ValueType::kF64 : view.type();
  const kernels::ArrayLoop loop = kernels::GetArrayLoops().get_loop(function, type);
  if (loop == nullptr) return InvalidArgument("negative is not defined for bool; convert x to i8");
  return MapEntries({loop, type, function == ArrayFunction::kAbs ? GetRealType(type) : type}, view,
                    std::nullopt, threads);
}

}  // namespace sparsewire
