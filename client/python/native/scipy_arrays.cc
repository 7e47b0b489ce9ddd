// Converts SciPy's indices to the widths that the library uses.
#include "client/python/native/scipy_arrays.h"

#include <nanobind/stl/array.h>

#include <algorithm>
#include <utility>

#include "core/base/status.h"

namespace sparsewire::python {

absl::StatusOr<std::span<const int64_t>> IndexArray::ToInt64() {
  if (const auto wide = GetVector<int64_t>()) return *wide;
  const auto narrow = GetVector<int32_t>();
  if (!narrow) return InvalidArgument(kUnsupportedArrayMessage);
  wide_copy_.resize(std::ssize(*narrow));
  std::ranges::copy(*narrow, wide_copy_.begin());
  return wide_copy_;
}

absl::StatusOr<std::span<const int32_t>> IndexArray::ToInt32(absl::string_view matrix_name,
                                                             const char* array_name,
                                                             int64_t limit) {
  if (const auto narrow = GetVector<int32_t>()) return *narrow;
  const auto source = GetVector<int64_t>();
  if (!source) return InvalidArgument(kUnsupportedArrayMessage);
  const std::span<const int64_t> wide = *source;
  narrow_copy_.resize(std::ssize(wide));
  int32_t* narrow = narrow_copy_.data();
  uint64_t all_bits = 0;  // Accumulated without a branch, so that the loop vectorizes.
  for (size_t i = 0; i < wide.size(); ++i) {
    narrow[i] = static_cast<int32_t>(wide[i]);
    all_bits |= wide[i];
  }
  if (all_bits <= INT32_MAX) return narrow_copy_;
  const auto invalid =
      std::ranges::find_if(wide, [&](int64_t index) { return index < 0 || index >= limit; });
  return InvalidArgument(matrix_name, ": ", array_name, "[", invalid - wide.begin(), "] is ",
                         *invalid, ", outside [0, ", limit, ")");
}

CompressedArrays CompressedArrays::FromScipy(nb::handle matrix, bool is_pattern) {
  static const nb::handle indptr = PyUnicode_InternFromString("indptr");
  static const nb::handle indices = PyUnicode_InternFromString("indices");
  static const nb::handle data = PyUnicode_InternFromString("data");
  return {IndexArray(nb::getattr(matrix, indptr)), IndexArray(nb::getattr(matrix, indices)),
          ArrayView(is_pattern ? nb::none() : nb::getattr(matrix, data))};
}

absl::StatusOr<CsrView> CompressedArrays::ToPatternView(int64_t rows, int64_t cols,
                                                        absl::string_view name) {
  RETURN_IF_ERROR(CheckShape(Shape{rows, cols}, name));
  CsrView view{rows, cols};
  ASSIGN_OR_RETURN(view.row_offsets, row_offsets.ToInt64());
  ASSIGN_OR_RETURN(view.columns, columns.ToInt32(name, "columns", cols));
  return view;
}

absl::StatusOr<CsrView> CompressedArrays::ToView(int64_t rows, int64_t cols,
                                                 absl::string_view name) {
  const std::optional<Values> entry_values = values.GetEntryValues();
  if (!entry_values) return InvalidArgument(kUnsupportedArrayMessage);
  ASSIGN_OR_RETURN(CsrView view, ToPatternView(rows, cols, name));
  view.values = *entry_values;
  return view;
}

std::optional<std::array<int64_t, 2>> ReadScipyShape(nb::handle matrix, bool transposes) {
  static const nb::handle attribute = PyUnicode_InternFromString("shape");
  std::array<int64_t, 2> shape{};
  if (!nb::try_cast(nb::getattr(matrix, attribute), shape)) return std::nullopt;
  if (transposes) std::swap(shape[0], shape[1]);
  return shape;
}

}  // namespace sparsewire::python
