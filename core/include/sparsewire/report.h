// The statistics of one operation, used by the RPC reply, the log, the CLI and the metrics.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sparsewire/options.h"
#include "sparsewire/values.h"

namespace sparsewire {

enum class Phase : uint8_t {
  kQueue,      // Waiting for a server to admit the call.
  kReceive,    // Receiving and decoding the operands.
  kValidate,   // Validating and canonicalizing the operands.
  kTranspose,  // Transposing the operands.
  kAnalyze,    // Sampling statistics, selecting kernels and repacking B.
  kMultiply,   // Running the kernels and allocating the result.
  kSend,       // Encoding the result and waiting for the stream.
  kBaseline,   // Measuring the speedup.
};

template <>
struct Names<Phase> {
  static constexpr const char* kTypeName = "phase";
  static constexpr std::array kNames = {"queue",   "receive",  "validate", "transpose",
                                        "analyze", "multiply", "send",     "baseline"};
};

// The number of scalar multiplications that one kernel performed.
struct KernelShare {
  Backend backend = Backend::kScalar;
  std::string policy;
  int64_t products = 0;
};

// The time of the best scalar kernels divided by that of the selected ones, on the same rows.
struct Speedup {
  double ratio = 0;
  Baseline baseline = Baseline::kSampled;
};

struct Report {
  double& seconds(Phase phase) { return phase_seconds[static_cast<size_t>(phase)]; }
  double seconds(Phase phase) const { return phase_seconds[static_cast<size_t>(phase)]; }

  // The time from validated CSR operands to a CSR result.
  double compute_seconds() const { return seconds(Phase::kAnalyze) + seconds(Phase::kMultiply); }

  // Each scalar multiplication counts as two floating-point operations.
  double gflops() const {
    return compute_seconds() > 0 ? 2e-9 * static_cast<double>(products) / compute_seconds() : 0;
  }

  // The kernel that performed the most scalar multiplications, and why it was selected.
  Backend backend = Backend::kScalar;
  std::string policy;
  std::string reason;
  std::vector<KernelShare> kernels;  // Every kernel that ran, by decreasing `products`.

  ValueType type = ValueType::kF64;  // The operands' type after promotion.
  int threads = 1;
  int64_t products = 0;  // The number of scalar multiplications.
  int64_t nnz = 0;       // Entries in the result; with `sum`, the entries that were summed.
  std::array<double, Names<Phase>::kNames.size()> phase_seconds{};
  std::optional<Speedup> speedup;  // Empty if no speedup was measured.
  bool emulated = false;  // If true, the times come from an emulator and do not predict hardware.

  std::string profile;  // The name of the machine profile that the kernels were selected under.
  std::string server;   // HOST:PORT of the server that ran the operation; empty in process.

  // Set only if `speedup` is empty; see SpeedupSampler::EstimateSpeedup().
  std::optional<double> estimated_speedup;
  std::optional<double> estimated_speedup_error;

  // Hardware counters of the kernels, summed over threads; see EventCounters.
  std::optional<int64_t> cycles;
  std::optional<int64_t> instructions;
  std::optional<int64_t> cache_misses;

  // Set only by Backend::kCuda. compute_seconds() excludes the copies to and from the device.
  std::optional<std::string> device;
  std::optional<double> transfer_seconds;
};

}  // namespace sparsewire
