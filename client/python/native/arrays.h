// Conversion between NumPy arrays and the library's sparse and dense matrices.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>

#include "sparsewire/dense_matrix.h"

namespace sparsewire::python {

namespace nb = nanobind;

// A view of a Python array through the buffer protocol, which has a lower latency than the DLPack
// protocol of nb::ndarray. The accessors return nullopt unless the array is C-contiguous, aligned
// and in native byte order. Construction and destruction require the GIL.
class ArrayView {
 public:
  explicit ArrayView(nb::handle array);
  ArrayView(const ArrayView&) = delete;
  ArrayView& operator=(const ArrayView&) = delete;
  ~ArrayView() { PyBuffer_Release(&buffer_); }

  int ndim() const { return buffer_.ndim; }
  int64_t extent(int axis) const { return buffer_.shape[axis]; }

  // Returns the elements of a one-dimensional array of T.
  template <typename T>
  std::optional<std::span<const T>> GetVector() const {
    if (!HasElementType<T>() || ndim() != 1) return std::nullopt;
    return std::span(static_cast<const T*>(buffer_.buf), buffer_.shape[0]);
  }

  // Returns the elements of an array of any shape whose type is supported as an operand.
  std::optional<Values> GetValues() const;

  // The same for the values of a sparse matrix: one dimension, or None for a pattern.
  std::optional<Values> GetEntryValues() const;

  // The same for one or two dimensions. A one-dimensional array is a single column.
  std::optional<DenseView> GetDenseView() const;

 private:
  enum class ElementKind : uint8_t { kUnsupported, kBoolean, kSignedInteger, kFloat, kComplex };

  template <typename T>
  bool HasElementType() const {
    using enum ElementKind;
    constexpr ElementKind kIntegerKind = std::is_same_v<T, Boolean> ? kBoolean : kSignedInteger;
    constexpr ElementKind kRealKind = std::is_integral_v<T> ? kIntegerKind : kFloat;
    return kind_ == (kIsComplex<T> ? kComplex : kRealKind) && buffer_.itemsize == sizeof(T);
  }

  Py_buffer buffer_{};
  ElementKind kind_ = ElementKind::kUnsupported;
  bool is_none_;
};

inline constexpr const char* kUnsupportedArrayMessage =
    "the array has an unsupported dtype, shape or memory layout";

// Returns the contents of `optional`, which an accessor of ArrayView returned. Raises TypeError if
// it is empty, which means that the Python package did not convert the array.
template <typename T>
T RequireSupported(const std::optional<T>& optional) {
  if (!optional) throw nb::type_error(kUnsupportedArrayMessage);
  return *optional;
}

// Returns an array that owns `matrix`. If `ndim` is 1, `matrix` must have one column.
nb::object ToNumpy(DenseMatrix matrix, int ndim = 2);

// Defines the properties `shape`, `nnz` and `value_type` from `get_shape(self)`, a Shape.
template <typename Class, typename GetShape>
nb::class_<Class> BindShape(nb::class_<Class> binding, GetShape get_shape) {
  return binding
      .def_prop_ro("shape",
                   [=](const Class& self) {
                     const Shape shape = get_shape(self);
                     return nb::make_tuple(shape.rows, shape.cols);
                   })
      .def_prop_ro("nnz", [=](const Class& self) { return get_shape(self).nnz; })
      .def_prop_ro("value_type", [=](const Class& self) { return Name(get_shape(self).type); });
}

// Defines the Python classes Matrix and UnsortedArrays, which wrap CsrMatrix and CsrArrays.
void BindMatrix(nb::module_& module);

}  // namespace sparsewire::python
