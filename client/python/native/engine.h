// Python bindings of Engine, which runs operations in this process or on a server.
#pragma once

#include <nanobind/nanobind.h>

namespace sparsewire::python {

// Defines Engine, its plans and stored matrices, and the functions that run only locally.
void BindEngine(nanobind::module_& module);

}  // namespace sparsewire::python
