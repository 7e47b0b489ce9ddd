// Adds the processor events of the current thread to an operation's EventCounters.
#pragma once

#include <cstdint>

#include "sparsewire/context.h"
#include "sparsewire/event_counters.h"

namespace sparsewire {

// The values of a thread's counters at one time.
struct CounterReading {
  EventCounters::Counts counts;
  uint64_t unscheduled_nanoseconds = 0;  // The time in which other events occupied the hardware.
};

// Counts from its construction to its destruction, at the cost of one system call each.
class CountingScope {
 public:
  // Does nothing without context.counters, or if the whole operation has too few `products`.
  CountingScope(const Context& context, int64_t products)
      : counters_(products >= EventCounters::kMinProducts ? context.counters : nullptr) {
    if (counters_ != nullptr) Start();
  }
  CountingScope(const CountingScope&) = delete;
  CountingScope& operator=(const CountingScope&) = delete;
  ~CountingScope() {
    if (counters_ != nullptr) Stop();
  }

 private:
  void Start();
  void Stop();

  EventCounters* const counters_;
  CounterReading start_;
};

}  // namespace sparsewire
