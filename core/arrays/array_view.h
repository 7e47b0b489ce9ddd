// A uniform view of the stored entries of a sparse matrix, a dense array or a scalar.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/runtime/memory.h"
#include "sparsewire/array.h"

namespace sparsewire {

// Does not own anything. Entries are indexed in row-major order.
struct ArrayView {
  // A scalar is 1×1, with its widest type.
  static ArrayView FromArray(const Array& array) {
    if (const auto* matrix = std::get_if<CsrMatrix>(&array)) {
      return {matrix->rows(), matrix->cols(), matrix->values(), matrix};
    }
    if (const auto* dense = std::get_if<DenseArray>(&array)) return FromDense(dense->view());
    return std::visit(
        []<typename T>(const T& value) { return ArrayView{1, 1, {kTypeOf<T>, &value, 1}}; },
        std::get<Scalar>(array));
  }
  static ArrayView FromDense(const DenseView& view) { return {view.rows, view.cols, view.values}; }

  ValueType type() const { return values.type; }
  int64_t size() const { return GetRowOffset(rows); }
  bool is_scalar() const { return sparse == nullptr && rows == 1 && cols == 1; }
  std::string FormatShape() const { return absl::StrCat(rows, "×", cols); }

  // Returns the index of the first entry of `row`.
  int64_t GetRowOffset(int64_t row) const {
    return sparse ? sparse->row_offsets()[row] : row * cols;
  }

  // Return the coordinates of the entry at `index`.
  int64_t FindRow(int64_t index) const {
    if (sparse == nullptr) return index / cols;
    const auto row_ends = sparse->row_offsets().subspan(1);
    return std::ranges::upper_bound(row_ends, index) - row_ends.begin();
  }
  int64_t GetColumn(int64_t index) const {
    return sparse ? sparse->columns()[index] : index % cols;
  }

  int64_t rows;
  int64_t cols;
  Values values;
  const CsrMatrix* sparse = nullptr;  // Null if every entry is stored.
};

// Returns the address of values[index].
template <typename Void>
Void* GetValueAddress(BasicValues<Void> values, int64_t index) {
  return values.slice(index, index).data;
}

// Returns the OUT_OF_RANGE error for an `entry` from DescribeEntry().
inline absl::Status MakeUnrepresentableError(const std::string& entry, ValueType result_type) {
  return absl::OutOfRangeError(absl::StrCat("the result entry at ", entry,
                                            " cannot be represented as ", Name(result_type),
                                            "; use a wider or floating-point type"));
}

// Reserves and allocates an uninitialized matrix.
inline absl::StatusOr<DenseMatrix> AllocateDense(const DenseShape& shape, const Context& context) {
  RETURN_IF_ERROR(CheckShape(shape, "the result"));
  RETURN_IF_ERROR(ReserveMemory(context, shape.bytes()));
  return DenseMatrix(shape);
}

}  // namespace sparsewire
