// The Prometheus metrics. docs/metrics.md describes each.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/admission/memory_budget.h"
#include "server/config.h"
#include "server/telemetry/call_record.h"
#include "sparsewire/machine.h"

namespace sparsewire::server {

// The current values of the gauges.
struct GaugeSnapshot {
  MemoryBudget::Usage memory;
  int open_calls = 0;
  int stored_objects = 0;
};

// Thread-safe.
class Metrics {
 public:
  // `get_snapshot` is called at each scrape.
  Metrics(const Config& config, const MachineInfo& machine,
          std::function<GaugeSnapshot()> get_snapshot);
  ~Metrics();

  // Creates the method's counters at 0, so that rate() includes its first failure.
  void AddMethod(const std::string& method);

  void RecordCall(const CallRecord& record);

  // Starts the HTTP endpoint at `address`, and returns the port that was bound.
  absl::StatusOr<int> Listen(const std::string& address);

  // Returns all metrics in Prometheus's text format.
  std::string Serialize() const;

 private:
  class Collector;
  struct Endpoint;

  std::shared_ptr<Collector> collector_;
  std::unique_ptr<Endpoint> endpoint_;
};

}  // namespace sparsewire::server
