// Builds a machine profile by timing the kernels on this machine.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "sparsewire/context.h"

namespace sparsewire {

// Times every kernel and returns the fitted profile. Kernels are timed on the calling
// thread alone, and again while all threads of context.executor are busy. It takes well under a
// minute on a board, and reports progress to context.on_progress, which can cancel it.
absl::StatusOr<std::shared_ptr<const MachineProfile>> Tune(const Context& context = {});

}  // namespace sparsewire
