// The operands and results of array operations: sparse matrices, dense arrays and scalars.
#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <utility>
#include <variant>

#include "sparsewire/csr_matrix.h"
#include "sparsewire/dense_matrix.h"

namespace sparsewire {

// An immutable row-major dense matrix. A vector has one row or one column. Copies share their
// values, so copying is cheap.
class DenseArray {
 public:
  // Constructs a 0×0 array.
  DenseArray() : DenseArray(DenseMatrix()) {}

  explicit DenseArray(DenseMatrix matrix) {
    auto owner = std::make_shared<const DenseMatrix>(std::move(matrix));
    view_ = owner->view();
    owner_ = std::move(owner);
  }

  // Borrows `view`, whose values must remain unchanged for the lifetime of the array, its copies
  // and the results that share them. They all keep `owner` alive.
  explicit DenseArray(const DenseView& view, std::shared_ptr<const void> owner = nullptr)
      : view_(view), owner_(std::move(owner)) {}

  int64_t rows() const { return view_.rows; }
  int64_t cols() const { return view_.cols; }
  ValueType type() const { return view_.values.type; }
  DenseShape shape() const { return view_.shape(); }
  Values values() const { return view_.values; }
  const DenseView& view() const { return view_; }
  const std::shared_ptr<const void>& owner() const { return owner_; }

 private:
  DenseView view_;
  std::shared_ptr<const void> owner_;
};

// A number without a precision of its own, like a Python scalar in NumPy 2: it takes the type of
// the other operand if that is of the same or a higher kind. A typed scalar is a 1×1 DenseArray.
using Scalar = std::variant<int64_t, double, std::complex<double>>;

using Array = std::variant<CsrMatrix, DenseArray, Scalar>;

}  // namespace sparsewire
