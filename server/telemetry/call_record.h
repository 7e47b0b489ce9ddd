// The data about a finished call that the log and the metrics record.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "sparsewire/array_operations.h"
#include "sparsewire/report.h"

namespace sparsewire::server {

// An SpGEMM or SpMM that a call computed.
struct OperationRecord {
  const char* name;  // The `operation` label, such as "spgemm".
  Report report;
  bool is_forced = false;  // The request restricted the kernel selection, as benchmarks do.
  std::optional<double> prepare_seconds;  // Set if this call prepared an SpMM layout.
};

struct ArrayOperationRecord {
  ArrayOperation operation;
  double compute_seconds = 0;
};

struct CallRecord {
  const char* method;
  absl::Status status;
  double seconds = 0;
  int64_t received_bytes = 0;
  int64_t sent_bytes = 0;
  std::optional<OperationRecord> operation;  // Set once the result has been sent or stored.
  std::optional<ArrayOperationRecord> array_operation;  // Likewise.
};

}  // namespace sparsewire::server
