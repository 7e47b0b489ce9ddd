// Counts the processor events of an operation's kernels on all its threads, with perf_event_open.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <optional>

#include "sparsewire/report.h"

namespace sparsewire {

// The totals of one operation, which adds to them through Context::counters. They exclude the
// analysis and the speedup measurement. Thread-safe.
class EventCounters {
 public:
  // A smaller operation is not counted, because it would not amortize the system calls.
  static constexpr int64_t kMinProducts = int64_t{1} << 18;

  // The `type` and `config` of a perf_event_attr.
  struct Event {
    bool operator==(const Event&) const = default;

    uint32_t type = 0;
    uint64_t config = 0;
  };

  // These are indexed in the order cycles, instructions, cache misses.
  using Events = std::array<Event, 3>;
  using Counts = std::array<std::optional<int64_t>, 3>;

  // Counts the generic hardware events.
  EventCounters();
  explicit EventCounters(const Events& events) : events_(events) {}

  const Events& events() const { return events_; }

  // Adds the counts of one interval on one thread. An empty count makes its total empty.
  void Add(const Counts& counts);

  // Sets the counters of `report`. An event that any thread could not count is left empty.
  void AddToReport(Report& report) const;

 private:
  const Events events_;
  mutable std::mutex mutex_;
  std::optional<Counts> totals_;  // Empty before the first interval.
};

}  // namespace sparsewire
