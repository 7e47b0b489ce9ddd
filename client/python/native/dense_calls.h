// Binds the calls whose operands may be dense: SpMM and the array operations.
#pragma once

#include "client/python/native/handles.h"

namespace sparsewire::python {

// Defines the class SpMMPlan, and adds those calls to the class `engine`.
void BindDenseCalls(nb::module_& module, nb::class_<EngineHandle>& engine);

}  // namespace sparsewire::python
