// The index and value arrays of SciPy's sparse matrices, and their conversion to a CsrView.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/python/native/arrays.h"

namespace sparsewire::python {

// An array of int32 or int64 indices. A conversion returns the caller's array or a copy that this
// object owns, and does not need the GIL. It fails if ArrayView does not support the array.
class IndexArray : public ArrayView {
 public:
  using ArrayView::ArrayView;

  absl::StatusOr<std::span<const int64_t>> ToInt64();

  // Rejects an index that does not fit in int32. CsrMatrix checks the others against `limit`.
  absl::StatusOr<std::span<const int32_t>> ToInt32(absl::string_view matrix_name,
                                                   const char* array_name, int64_t limit);

 private:
  Buffer<int64_t> wide_copy_;
  Buffer<int32_t> narrow_copy_;
};

// The arrays of a matrix in CSR, CSC or BSR format.
struct CompressedArrays {
  // Reads the attributes `indptr` and `indices` of `matrix`, and `data` unless `is_pattern`.
  static CompressedArrays FromScipy(nb::handle matrix, bool is_pattern = false);

  // Returns the unvalidated pattern of a `rows`×`cols` matrix. Does not need the GIL.
  absl::StatusOr<CsrView> ToPatternView(int64_t rows, int64_t cols, absl::string_view name);

  // The same, with the values.
  absl::StatusOr<CsrView> ToView(int64_t rows, int64_t cols, absl::string_view name);

  IndexArray row_offsets;
  IndexArray columns;
  ArrayView values;  // None for a pattern.
};

// Returns the rows and columns of SciPy's `matrix`, or with `transposes` those of its transpose.
// Returns nullopt unless it has two dimensions.
std::optional<std::array<int64_t, 2>> ReadScipyShape(nb::handle matrix, bool transposes = false);

}  // namespace sparsewire::python
