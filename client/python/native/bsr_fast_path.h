// The in-process product of SciPy's BSR matrices, without conversion to CSR.
#pragma once

#include <nanobind/nanobind.h>

namespace sparsewire::python {

namespace nb = nanobind;

// Multiplies two or more BSR `factors`, and returns (the pattern of the blocks, their values).
// Returns None if a factor is invalid or TryMultiplyBsr() does not support it. `keywords` may hold
// `threads`.
nb::object TryFastBsrProduct(const nb::list& factors, const nb::dict& keywords);

}  // namespace sparsewire::python
