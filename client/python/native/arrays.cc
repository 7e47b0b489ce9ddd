// Reads NumPy arrays through the buffer protocol, and exposes CsrMatrix to Python.
#include "client/python/native/arrays.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <bit>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "client/python/native/call.h"
#include "client/python/native/scipy_arrays.h"
#include "core/base/status.h"
#include "core/matrix/bsr.h"

namespace sparsewire::python {
namespace {

// Shares ownership of array views with a CsrMatrix, which may be destroyed without the GIL.
template <typename Views>
std::shared_ptr<Views> ShareViews(Views* views) {
  return std::shared_ptr<Views>(views, [](Views* owned) {
    if (!nb::is_alive()) return;
    const nb::gil_scoped_acquire gil;
    delete owned;
  });
}

absl::StatusOr<CsrMatrix> BorrowArrays(const std::shared_ptr<CompressedArrays>& arrays,
                                       int64_t rows, int64_t cols, absl::string_view name) {
  return RunWithoutGil([&]() -> absl::StatusOr<CsrMatrix> {
    ASSIGN_OR_RETURN(const CsrView view, arrays->ToView(rows, cols, name));
    return CsrMatrix::Borrow(view, name, arrays);
  });
}

CsrMatrix CreateFromCsr(const std::string& name, int64_t rows, int64_t cols, nb::handle row_offsets,
                        nb::handle columns, nb::handle values) {
  const auto arrays = ShareViews(
      new CompressedArrays{IndexArray(row_offsets), IndexArray(columns), ArrayView(values)});
  return GetValueOrRaise(BorrowArrays(arrays, rows, cols, name));
}

// Returns SciPy's CSR `matrix`, or the transpose of its CSC `matrix`. Returns nullopt if `matrix`
// is invalid, or if the Python package must convert an array first, as it does for int32 values.
std::optional<CsrMatrix> TryCreateFromScipy(nb::handle matrix, bool is_csc, bool is_pattern) {
  const auto shape = ReadScipyShape(matrix, is_csc);
  const auto arrays = ShareViews(new auto(CompressedArrays::FromScipy(matrix, is_pattern)));
  if (!shape || arrays->values.GetVector<int32_t>()) return std::nullopt;
  absl::StatusOr<CsrMatrix> result = BorrowArrays(arrays, (*shape)[0], (*shape)[1], "");
  if (!result.ok()) return std::nullopt;
  return *std::move(result);
}

CsrMatrix CreateFromCoo(const std::string& name, int64_t rows, int64_t cols, nb::handle row_indices,
                        nb::handle columns, nb::handle values) {
  IndexArray row_array(row_indices);
  IndexArray column_array(columns);
  const ArrayView value_array(values);
  Triplets triplets{rows, cols, {}, {}, RequireSupported(value_array.GetEntryValues())};
  return GetValueOrRaise(RunWithoutGil([&]() -> absl::StatusOr<CsrMatrix> {
    RETURN_IF_ERROR(CheckShape(Shape{rows, cols}, name));
    ASSIGN_OR_RETURN(triplets.row_indices, row_array.ToInt32(name, "row_indices", rows));
    ASSIGN_OR_RETURN(triplets.columns, column_array.ToInt32(name, "columns", cols));
    return CsrMatrix::FromTriplets(triplets, name);
  }));
}

// `rows` and `cols` count blocks. `values` is the flattened array of blocks.
CsrMatrix CreateFromBsr(const std::string& name, int64_t block_rows, int64_t block_cols,
                        int64_t rows, int64_t cols, nb::handle row_offsets, nb::handle columns,
                        nb::handle values) {
  CompressedArrays arrays{IndexArray(row_offsets), IndexArray(columns), ArrayView(values)};
  const Values blocks = RequireSupported(arrays.values.GetEntryValues());
  return GetValueOrRaise(RunWithoutGil([&]() -> absl::StatusOr<CsrMatrix> {
    RETURN_IF_ERROR(CheckShape(Shape{rows * block_rows, cols * block_cols}, name));
    ASSIGN_OR_RETURN(const CsrView pattern, arrays.ToPatternView(rows, cols, name));
    return ConvertFromBsr(pattern, {block_rows, block_cols}, blocks, name);
  }));
}

// Returns (the pattern of the blocks, their values), or None unless all blocks are full.
nb::object TryGetBlocks(const CsrMatrix& matrix, int64_t block_rows, int64_t block_cols) {
  auto arrays = RunWithoutGil([&] { return TryConvertToBsr(matrix, {block_rows, block_cols}); });
  if (!arrays) return nb::none();
  return nb::make_tuple(std::move(arrays->pattern), ToNumpy(std::move(arrays->blocks)));
}

CsrMatrix ReplaceValues(const CsrMatrix& matrix, nb::handle values) {
  const auto array = ShareViews(new ArrayView(values));
  return GetValueOrRaise(
      matrix.WithBorrowedValues(RequireSupported(array->GetEntryValues()), array));
}

CsrMatrix ConvertValues(const CsrMatrix& matrix, const std::string& type_name,
                        const std::string& matrix_name) {
  const ValueType type = GetValueOrRaise(ParseEnum<ValueType>(type_name));
  return GetValueOrRaise(RunWithoutGil([&] { return matrix.As(type, matrix_name); }));
}

// Returns a writable array over `data` that keeps `owner` alive. It is writable because the arrays
// of a result, which nothing else shares, are handed to the caller.
template <typename T>
nb::object WrapInNumpy(const T* data, std::initializer_list<size_t> shape, nb::handle owner) {
  using Element = std::conditional_t<std::is_same_v<T, Boolean>, bool, T>;
  return nb::ndarray<nb::numpy>(const_cast<T*>(data), shape, owner, {}, nb::dtype<Element>())
      .cast();
}

nb::object WrapInNumpy(Values values, std::initializer_list<size_t> shape, nb::handle owner) {
  if (values.type == ValueType::kPattern) return nb::none();
  return WithType(values.type, [&]<typename T>(T) {
    return WrapInNumpy(static_cast<const T*>(values.data), shape, owner);
  });
}

// Returns (values, columns, row_offsets).
template <typename Matrix>
nb::tuple GetArrays(nb::pointer_and_handle<Matrix> self) {
  const CsrView& view = self.p->view();
  return nb::make_tuple(WrapInNumpy(view.values, {view.columns.size()}, self.h),
                        WrapInNumpy(view.columns.data(), {view.columns.size()}, self.h),
                        WrapInNumpy(view.row_offsets.data(), {view.row_offsets.size()}, self.h));
}

}  // namespace

ArrayView::ArrayView(nb::handle array) : is_none_(array.is_none()) {
  if (is_none_) return;
  if (PyObject_GetBuffer(array.ptr(), &buffer_, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    return;
  }
  // The format is that of Python's struct module: an optional byte order, then the element type.
  static_assert(std::endian::native == std::endian::little);
  std::string_view format = buffer_.format;
  if (format.starts_with('=') || format.starts_with('<')) format.remove_prefix(1);
  const bool is_complex = format.starts_with('Z');
  if (is_complex) format.remove_prefix(1);
  if (format.size() != 1) return;
  const Py_ssize_t alignment = buffer_.itemsize / (is_complex ? 2 : 1);
  if (buffer_.len > 0 && reinterpret_cast<uintptr_t>(buffer_.buf) % alignment != 0) return;
  if (std::string_view("fd").contains(format[0])) {
    kind_ = is_complex ? ElementKind::kComplex : ElementKind::kFloat;
  }
  if (format[0] == '?') kind_ = ElementKind::kBoolean;
  if (std::string_view("bhilq").contains(format[0])) kind_ = ElementKind::kSignedInteger;
}

std::optional<Values> ArrayView::GetValues() const {
  using enum ValueType;
  for (const ValueType type : {kF64, kF32, kI8, kI32, kI64, kC64, kC128, kBool}) {
    if (WithType(type, [this]<typename T>(T) { return HasElementType<T>(); })) {
      return Values(type, buffer_.buf, buffer_.len / buffer_.itemsize);
    }
  }
  return std::nullopt;
}

std::optional<Values> ArrayView::GetEntryValues() const {
  if (is_none_) return Values();
  return ndim() == 1 ? GetValues() : std::nullopt;
}

std::optional<DenseView> ArrayView::GetDenseView() const {
  const std::optional<Values> values = GetValues();
  if (!values || ndim() < 1 || ndim() > 2) return std::nullopt;
  return DenseView{extent(0), ndim() == 2 ? extent(1) : 1, *values};
}

nb::object ToNumpy(DenseMatrix matrix, int ndim) {
  const DenseView view = matrix.view();
  const nb::capsule owner(new DenseMatrix(std::move(matrix)),
                          [](void* owned) noexcept { delete static_cast<DenseMatrix*>(owned); });
  const auto rows = static_cast<size_t>(view.rows);
  if (ndim == 1) return WrapInNumpy(view.values, {rows}, owner);
  return WrapInNumpy(view.values, {rows, static_cast<size_t>(view.cols)}, owner);
}

void BindMatrix(nb::module_& module) {
  using nb::arg;
  BindShape(nb::class_<CsrMatrix>(module, "Matrix"),
            [](const CsrMatrix& self) { return self.shape(); })
      .def_static("from_csr", CreateFromCsr, arg(), arg(), arg(), arg(), arg(), arg().none())
      .def_static("try_from_scipy", TryCreateFromScipy)
      .def_static("from_coo", CreateFromCoo, arg(), arg(), arg(), arg(), arg(), arg().none())
      .def_static("from_bsr", CreateFromBsr, arg(), arg(), arg(), arg(), arg(), arg(), arg(),
                  arg().none())
      .def("try_get_blocks", TryGetBlocks)
      .def("prepare", [](const CsrMatrix& self) { return self.Prepared(); })
      .def("get_arrays", GetArrays<CsrMatrix>)
      .def("with_values", ReplaceValues)
      .def("astype", ConvertValues)
      .def("copy",
           [](const CsrMatrix& self) {
             return GetValueOrRaise(RunWithoutGil([&] { return CsrMatrix::Copy(self.view()); }));
           })
      .def("transpose", [](const CsrMatrix& self) {
        return GetValueOrRaise(RunWithoutGil([&] { return self.Transposed(); }));
      });
  BindShape(nb::class_<CsrArrays>(module, "UnsortedArrays"), [](const CsrArrays& self) {
    return self.view().shape();
  }).def("get_arrays", GetArrays<CsrArrays>);
}

}  // namespace sparsewire::python
