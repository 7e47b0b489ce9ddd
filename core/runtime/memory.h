// Memory reservation through Context, and conversion of std::bad_alloc to RESOURCE_EXHAUSTED.
#pragma once

#include <cstdint>
#include <new>

#include "absl/status/status.h"
#include "sparsewire/context.h"

namespace sparsewire {

struct Shape;

// Reserves `bytes` through context.admit. If that is unset, checks `bytes` against the system's
// memory limit.
absl::Status ReserveMemory(const Context& context, int64_t bytes);

// Returns a copy of `context` that reserves through admit_spare, for optional allocations.
Context WithNonBlockingReservation(Context context);

// Adds the size of `result` to a RESOURCE_EXHAUSTED error. Other errors are returned unchanged.
absl::Status AddResultSizeToError(const absl::Status& error, const Shape& result);

// Returns whether `bytes` more can be mapped under the current resource limits, such as RLIMIT_AS.
bool CanMapMemory(int64_t bytes);

// Calls `function`, and converts std::bad_alloc to RESOURCE_EXHAUSTED.
template <typename Function>
auto CatchBadAlloc(const Function& function) -> decltype(function()) {
  try {
    return function();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory: an allocation failed");
  }
}

}  // namespace sparsewire
