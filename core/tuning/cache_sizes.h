// Measures the data cache sizes. The operating system's figures are not used: they do not say what
// fraction of a shared cache a busy core has, and under an emulator they are those of the host.
#pragma once

#include "absl/status/statusor.h"
#include "core/runtime/thread_group.h"
#include "kernels/kernel_table.h"

namespace sparsewire {

// Returns the capacities, rounded to powers of two, that the calling thread has while all threads
// of `thread_group` use as much.
absl::StatusOr<kernels::CacheSizes> MeasureCacheSizes(const ThreadGroup& thread_group);

}  // namespace sparsewire
