// Sparse matrices in compressed sparse row (CSR) format.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sparsewire/buffer.h"
#include "sparsewire/values.h"

namespace sparsewire {

// Each row has an 8-byte offset, so this limits a matrix with no entries to 2 GiB.
inline constexpr int64_t kMaxRows = int64_t{1} << 28;
inline constexpr int64_t kMaxCols = std::numeric_limits<int32_t>::max();

// The dimensions, entry count and value type of a sparse matrix.
struct Shape {
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t nnz = 0;
  ValueType type = ValueType::kF64;

  // The total size of row_offsets, columns and values.
  int64_t bytes() const { return (rows + 1) * 8 + nnz * (4 + BytesPerValue(type)); }
  bool operator==(const Shape&) const = default;
};

// Returns INVALID_ARGUMENT if a size is negative or above its limit. For a valid shape, `bytes()`
// cannot overflow. `name` identifies the matrix in the error message.
absl::Status CheckShape(const Shape& shape, absl::string_view name);

// A non-owning view of unvalidated CSR arrays. Columns may be unsorted or repeated within a row.
struct CsrView {
  int64_t rows = 0;
  int64_t cols = 0;
  std::span<const int64_t> row_offsets;
  std::span<const int32_t> columns;
  Values values;

  Shape shape() const { return {rows, cols, std::ssize(columns), values.type}; }
};

// Unvalidated CSR arrays that own their memory.
struct CsrArrays {
  CsrArrays() = default;
  // Allocates uninitialized arrays for `shape`.
  explicit CsrArrays(const Shape& shape);

  CsrView view() const { return {rows, cols, row_offsets, columns, values.view()}; }

  int64_t rows = 0;
  int64_t cols = 0;
  Buffer<int64_t> row_offsets;
  Buffer<int32_t> columns;
  ValueBuffer values;
};

// Entries in coordinate (COO) format, in any order and possibly with duplicates.
struct Triplets {
  int64_t rows = 0;
  int64_t cols = 0;
  std::span<const int32_t> row_indices;
  std::span<const int32_t> columns;
  Values values;
};

class FormCache;

// Reserves `bytes` for a cached form of a prepared matrix, until the returned object is destroyed.
// If it returns null, the form is not cached. Several threads may call it concurrently.
using CacheReserver = std::function<std::shared_ptr<const void>(int64_t bytes)>;

// An immutable, valid matrix in canonical form: the columns of each row are strictly increasing.
// Copies share their arrays, so copying is cheap.
//
// The factories validate their input, then sort rows and sum duplicate entries if necessary. Their
// error messages give `name`, the invalid array and the index in it.
class CsrMatrix {
 public:
  // Constructs a 0×0 matrix.
  CsrMatrix();

  static absl::StatusOr<CsrMatrix> Copy(const CsrView& view, absl::string_view name = "matrix");
  static absl::StatusOr<CsrMatrix> Adopt(CsrArrays arrays, absl::string_view name = "matrix");
  static absl::StatusOr<CsrMatrix> FromTriplets(const Triplets& triplets,
                                                absl::string_view name = "matrix");

  // Does not copy if `view` is canonical. Its arrays must then remain unchanged for the lifetime of
  // the matrix and its copies, which keep `owner` alive.
  static absl::StatusOr<CsrMatrix> Borrow(const CsrView& view, absl::string_view name = "matrix",
                                          std::shared_ptr<const void> owner = nullptr);

  // Skips validation. `arrays` must be valid and canonical.
  static CsrMatrix AdoptCanonical(CsrArrays arrays);

  int64_t rows() const { return view_.rows; }
  int64_t cols() const { return view_.cols; }
  int64_t nnz() const { return std::ssize(view_.columns); }
  ValueType type() const { return view_.values.type; }
  Shape shape() const { return view_.shape(); }
  std::span<const int64_t> row_offsets() const { return view_.row_offsets; }
  std::span<const int32_t> columns() const { return view_.columns; }
  std::span<const int32_t> columns_of(int64_t row) const {
    return columns().subspan(row_offsets()[row], row_offsets()[row + 1] - row_offsets()[row]);
  }
  Values values() const { return view_.values; }
  const CsrView& view() const { return view_; }

  // Returns a matrix that shares this sparsity pattern and has no values.
  CsrMatrix Pattern() const;

  // Returns a matrix that shares this sparsity pattern and owns `values`, which must have nnz()
  // elements.
  absl::StatusOr<CsrMatrix> WithValues(ValueBuffer values) const;

  // Like WithValues(), but borrows `values` under the lifetime rules of Borrow().
  absl::StatusOr<CsrMatrix> WithBorrowedValues(Values values,
                                               std::shared_ptr<const void> owner = nullptr) const;

  // Converts the values to `type`. Floats round to nearest, and a pattern converts to ones. A value
  // that `type` cannot represent is an error that names the entry.
  absl::StatusOr<CsrMatrix> As(ValueType type, absl::string_view name = "matrix") const;

  // Returns the transpose, or INVALID_ARGUMENT if cols() exceeds kMaxRows.
  absl::StatusOr<CsrMatrix> Transposed() const;

  // Returns an equal matrix that caches the forms that SpGEMM derives from it, such as its
  // transpose and converted values. Copies share the cache, which is thread-safe. Results are
  // bitwise identical to those of the unprepared matrix.
  CsrMatrix Prepared(CacheReserver reserver = nullptr) const;

  // Frees the cached forms, and returns their size in bytes. Running calls keep those in use.
  int64_t EvictCachedForms() const;

 private:
  friend class FormCache;

  CsrMatrix(const CsrView& view, std::shared_ptr<const void> owner)
      : view_(view), owner_(std::move(owner)) {}

  CsrView view_;
  std::shared_ptr<const void> owner_;
  std::shared_ptr<FormCache> cache_;  // Null unless this is a prepared matrix or one of its forms.
  uint64_t form_key_ = 0;             // The key of this matrix in `cache_`.
};

bool HaveSamePattern(const CsrMatrix& a, const CsrMatrix& b);

// Returns whether the patterns, value types and bit patterns of all values are equal.
bool IsBitwiseEqual(const CsrMatrix& a, const CsrMatrix& b);

}  // namespace sparsewire
