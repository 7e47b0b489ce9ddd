// Row-major dense matrices. In SpMM, each column is one vector.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sparsewire/csr_matrix.h"
#include "sparsewire/values.h"

namespace sparsewire {

struct DenseShape {
  int64_t rows = 0;
  int64_t cols = 0;
  ValueType type = ValueType::kF64;

  int64_t size() const { return rows * cols; }
  int64_t bytes() const { return size() * BytesPerValue(type); }
  bool operator==(const DenseShape&) const = default;
};

// Returns INVALID_ARGUMENT if the type is kPattern, or a size is negative or above its limit. For a
// valid shape, `bytes()` cannot overflow.
absl::Status CheckShape(const DenseShape& shape, absl::string_view name);

// A non-owning view of a dense matrix. Entry (i, j) is values[i * cols + j].
template <typename Void>
struct BasicDenseView {
  DenseShape shape() const { return {rows, cols, values.type}; }

  int64_t rows = 0;
  int64_t cols = 0;
  BasicValues<Void> values;
};

using DenseView = BasicDenseView<const void>;
using MutableDenseView = BasicDenseView<void>;

// Applies CheckShape(), and checks that `view` has rows × cols values.
absl::Status CheckView(const DenseView& view, absl::string_view name);

// An owning value array that is aligned to a cache line, so that kernels need no aligned copy.
class DenseValues {
 public:
  DenseValues(ValueType type, int64_t size);

  // Takes ownership of `values` without copying or aligning them.
  DenseValues& operator=(ValueBuffer values);

  Values view() const { return SkipPadding(buffer_.view()); }
  MutableValues mutable_view() { return SkipPadding(buffer_.mutable_view()); }

 private:
  template <typename Void>
  BasicValues<Void> SkipPadding(BasicValues<Void> padded) const {
    using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
    return {padded.type, static_cast<Byte*>(padded.data) + padding_bytes_, size_};
  }

  ValueBuffer buffer_;
  int64_t padding_bytes_ = 0;
  int64_t size_;
};

// A dense matrix that owns its values.
struct DenseMatrix {
  DenseMatrix() : DenseMatrix(DenseShape{}) {}
  // Allocates uninitialized values for `shape`.
  explicit DenseMatrix(const DenseShape& shape)
      : rows(shape.rows), cols(shape.cols), values(shape.type, shape.size()) {}

  DenseShape shape() const { return view().shape(); }
  DenseView view() const { return {rows, cols, values.view()}; }
  MutableDenseView mutable_view() { return {rows, cols, values.mutable_view()}; }

  int64_t rows = 0;
  int64_t cols = 0;
  DenseValues values;
};

// Converts `matrix`, which must not be a pattern, to dense. Absent entries become zeros.
absl::StatusOr<DenseMatrix> ToDense(const CsrMatrix& matrix, absl::string_view name = "matrix");

// Converts `view` to CSR. Every entry is stored, including zeros.
absl::StatusOr<CsrMatrix> ToCsr(const DenseView& view, absl::string_view name = "matrix");

}  // namespace sparsewire
