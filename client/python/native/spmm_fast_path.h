// Local SpMM for operands that need no conversion. For a few hundred rows, the general operand
// conversion in the Python package takes several times as long as the multiplication.
#pragma once

#include "client/python/native/handles.h"

namespace sparsewire::python {

// Returns Y for SciPy's CSR or CSC matrix `a`, a NumPy array `x`, and an `addend` that may be None.
// Returns None if an array needs conversion or `a` is invalid. The caller then takes the general
// path, which reports the cause.
nb::object TryFastSpMM(const EngineHandle& engine, nb::handle a, bool is_csc, nb::handle x,
                       nb::handle addend, const nb::dict& keywords);

// The same for a prepared A. Also returns None if `plan` was prepared for another shape of X, or
// if `keywords` set a timeout.
nb::object TryFastPlanMultiply(const EngineSpMMPlan& plan, nb::handle x, const nb::dict& keywords);

}  // namespace sparsewire::python
