// Validation of dense matrices, and conversion to and from CSR.
#include "sparsewire/dense_matrix.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/matrix/convert.h"
#include "sparsewire/buffer.h"

namespace sparsewire {

DenseValues::DenseValues(ValueType type, int64_t size) : size_(size) {
  constexpr int64_t kCacheLineBytes = 64;
  buffer_ = ValueBuffer(type, size + kCacheLineBytes);
  padding_bytes_ = GetAlignmentPadding(buffer_.view().data, kCacheLineBytes);
}

DenseValues& DenseValues::operator=(ValueBuffer values) {
  buffer_ = std::move(values);
  padding_bytes_ = 0;
  size_ = buffer_.view().size;
  return *this;
}

absl::Status CheckShape(const DenseShape& shape, absl::string_view name) {
  if (shape.type == ValueType::kPattern) {
    return InvalidArgument(name, " is dense, so it must have values");
  }
  // Larger than any memory, and small enough that sums of byte counts fit in int64.
  constexpr int64_t kMaxValueCount = int64_t{1} << 48;
  if (shape.rows < 0 || shape.cols < 0 || shape.rows > kMaxCols || shape.cols > kMaxCols ||
      shape.size() > kMaxValueCount) {
    return InvalidArgument(name, " is ", shape.rows, "×", shape.cols,
                           ", but rows and cols must be from 0 to ", kMaxCols,
                           ", and their product at most 2^48");
  }
  return absl::OkStatus();
}

absl::Status CheckView(const DenseView& view, absl::string_view name) {
  RETURN_IF_ERROR(CheckShape(view.shape(), name));
  if (view.values.size == view.shape().size()) return absl::OkStatus();
  return InvalidArgument(name, " is ", view.rows, "×", view.cols, ", but has ", view.values.size,
                         " values");
}

absl::StatusOr<DenseMatrix> ToDense(const CsrMatrix& matrix, absl::string_view name) try {
  const DenseShape shape{matrix.rows(), matrix.cols(), matrix.type()};
  RETURN_IF_ERROR(CheckShape(shape, name));
  DenseMatrix dense(shape);
  WithType(shape.type, [&]<typename T>(T) {
    const std::span<T> output = dense.values.mutable_view().as<T>();
    std::ranges::fill(output, T{0});
    for (int64_t row = 0; row < shape.rows; ++row) {
      for (int64_t i = matrix.row_offsets()[row]; i < matrix.row_offsets()[row + 1]; ++i) {
        output[row * shape.cols + matrix.columns()[i]] = matrix.values().as<T>()[i];
      }
    }
  });
  return dense;
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError(absl::StrCat(name, " is ", matrix.rows(), "×", matrix.cols(),
                                                   ", and its dense form cannot be allocated"));
}

absl::StatusOr<CsrMatrix> ToCsr(const DenseView& view, absl::string_view name) {
  RETURN_IF_ERROR(CheckView(view, name));
  const Shape shape{view.rows, view.cols, view.values.size, view.values.type};
  RETURN_IF_ERROR(CheckShape(shape, name));
  CsrArrays arrays(shape);
  arrays.row_offsets[0] = 0;
  for (int64_t row = 0; row < view.rows; ++row) {
    std::iota(arrays.columns.data() + row * view.cols,
              arrays.columns.data() + (row + 1) * view.cols, 0);
    arrays.row_offsets[row + 1] = (row + 1) * view.cols;
  }
  CopyValues(view.values, arrays.values.mutable_view());
  return CsrMatrix::AdoptCanonical(std::move(arrays));
}

}  // namespace sparsewire
