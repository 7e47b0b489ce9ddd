// Selects between Zicbop prefetch hints and early loads, by timing both.
#pragma once

#include "absl/status/status.h"
#include "core/dispatch/cost_model.h"

namespace sparsewire {

// Sets spgemm_prefetch_hints and spmm_prefetch_hints of `profile`, which must otherwise be
// complete.
absl::Status SelectPrefetchMethods(const Context& context, MachineProfile& profile);

}  // namespace sparsewire
