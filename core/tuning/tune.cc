// Builds a machine profile: first the SpGEMM part, with the tile size on which SpMM depends.
#include "sparsewire/tune.h"

#include <utility>

#include "core/base/status.h"
#include "core/runtime/memory.h"
#include "core/tuning/prefetch.h"
#include "core/tuning/spgemm.h"
#include "core/tuning/spmm.h"
#include "kernels/cpu.h"

namespace sparsewire {

absl::StatusOr<std::shared_ptr<const MachineProfile>> Tune(const Context& context) {
  constexpr double kSpGEMMEnd = 0.9;  // A progress fraction.
  return CatchBadAlloc([&]() -> absl::StatusOr<std::shared_ptr<const MachineProfile>> {
    ASSIGN_OR_RETURN(const SpGEMMMeasurements measurements,
                     MeasureSpGEMM(context, {0, kSpGEMMEnd}));
    MachineProfile profile = FitSpGEMMProfile(measurements);
    RETURN_IF_ERROR(spmm::MeasureCostModels(WithFixedProgress(context, kSpGEMMEnd), profile));
    if (kernels::HasZicbop()) {
      RETURN_IF_ERROR(SelectPrefetchMethods(WithFixedProgress(context, 1), profile));
    }
    return std::make_shared<const MachineProfile>(std::move(profile));
  });
}

}  // namespace sparsewire
