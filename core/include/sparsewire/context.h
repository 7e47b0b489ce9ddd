// The execution context of an operation: thread pool, profile, cancellation and memory admission.
#pragma once

#include <cstdint>
#include <functional>

#include "absl/status/status.h"

namespace sparsewire {

class EventCounters;
class Executor;
class SpeedupSampler;
struct MachineProfile;

// The callbacks run on the calling thread. The objects that the pointers refer to must outlive the
// operation.
struct Context {
  const MachineProfile* profile = nullptr;  // If null, the built-in profile is used.
  Executor* executor = nullptr;             // If null, GetDefaultExecutor() is used.
  SpeedupSampler* sampler = nullptr;        // If null, no speedup is sampled or estimated.
  EventCounters* counters = nullptr;        // If null, no hardware events are counted.

  // Called between row blocks and during long passes over the operands, with the completed fraction
  // in [0, 1]. A non-OK status cancels the operation and is returned to the caller.
  std::function<absl::Status(double progress_fraction)> on_progress;

  // Called before allocating memory that WorkingBytes() cannot bound: a complete result, the
  // intermediate product B·third, or a plan. Reservations are cumulative. If the upper bound of a
  // result is rejected, its exact size is requested; if that is rejected too, the operation fails.
  // If unset, each request is checked against the machine's memory size.
  std::function<absl::Status(int64_t bytes)> admit;

  // Called instead of `admit` for optional memory, such as that upper bound or a speedup sample. It
  // should fail rather than block. If unset, `admit` is called.
  std::function<absl::Status(int64_t bytes)> admit_spare;
};

}  // namespace sparsewire
