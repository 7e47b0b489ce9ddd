// Times each kernel on one operation, and describes the result. `bench` and `compare` share this.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/runtime/cancellation.h"
#include "sparsewire/bench.h"

namespace sparsewire::internal {

// The measurements of one kernel, or of automatic selection, at one thread count.
struct KernelResult {
  // Returns `options` with this kernel and thread count.
  SpGEMMOptions ApplyTo(SpGEMMOptions options) const;

  Backend backend = Backend::kAuto;
  std::string policy = "auto";
  int threads = 0;

  absl::Status rejection;       // Not OK if the kernel does not support the operation.
  std::vector<double> seconds;  // The compute time of each run.
  Report fastest_report;

  // A KernelRunner may set these.
  double prepare_seconds = 0;
  std::optional<double> difference;  // Relative to the result of automatic selection.
};

// Runs the kernel that its first argument names, once.
using KernelRunner = absl::FunctionRef<absl::StatusOr<Report>(KernelResult&, const CallOptions&)>;

// Returns whether `status` can mean that an operation is unsupported, and not that the engine
// failed.
bool IsRejection(const absl::Status& status);

// Returns `call` with its progress mapped to `range`. The result refers to `call`.
CallOptions MapProgress(const CallOptions& call, ProgressRange range);

// The same for one of `step_count` equal steps.
CallOptions MakeStepOptions(const CallOptions& call, int64_t step_index, int64_t step_count);

// The result of automatic selection, followed by one for each kernel.
using KernelTable = std::vector<KernelResult>;

// Returns a table without times for each of `thread_counts`.
std::vector<KernelTable> MakeKernelTables(std::span<const KernelInfo> kernels,
                                          std::span<const int> thread_counts);

// Adds one time to each result that has no rejection. Repeated rounds alternate the kernels, so
// that transient load affects them equally. Appends rows for the automatically selected policy if
// `tables` lack it. Fails if automatic selection does.
absl::Status TimeKernelRound(std::span<KernelTable> tables, const CallOptions& call,
                             KernelRunner run);

// Returns the keys "products", "nnz", "auto", "reason" and "kernels" for a table with times.
Json DescribeKernelResults(const KernelTable& results);

// Returns the current date, and the keys that identify the machine and its software.
Json DescribeMachine(const Engine& engine, const ServerInfo& info);

}  // namespace sparsewire::internal
