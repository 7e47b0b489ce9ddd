// Measurements that need no transfer of data: memory microbenchmarks, and the time of an SpMM.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sparsewire/context.h"
#include "sparsewire/spmm.h"

namespace sparsewire {

inline constexpr int64_t kMinMicrobenchmarkTableBytes = int64_t{1} << 20;
inline constexpr int64_t kMaxMicrobenchmarkTableBytes = int64_t{1} << 30;

struct MicrobenchmarkOptions {
  // The working set that measures main memory, rounded down to a power of two. It should be several
  // times the size of the largest cache.
  int64_t table_bytes = int64_t{128} << 20;
  int threads = 0;  // For the parallel bandwidth. 0 selects Executor::concurrency().
};

struct Microbenchmark {
  std::string name;  // docs/bench.md lists the names.
  Backend backend = Backend::kScalar;
  int threads = 1;
  int64_t table_bytes = 0;
  double value = 0;  // From the fastest repetition.
  std::string unit;  // "ns" for each access, or "GB/s".
  double spread_percent = 0;
};

struct MicrobenchmarkReport {
  std::vector<Microbenchmark> results;
};

// Measures gathers, scatters, load latency, prefetching and bandwidth, in a few seconds on a board.
// Reserves options.table_bytes through context.admit.
absl::StatusOr<MicrobenchmarkReport> RunMicrobenchmarks(const MicrobenchmarkOptions& options = {},
                                                        const Context& context = {});

// Returns X with X(i, j) = 1 + (i + j) % 4. Every value type represents these values exactly, and
// adjacent rows and columns differ.
absl::StatusOr<DenseMatrix> GenerateVectors(const DenseShape& shape, const Context& context = {});

// Multiplies by GenerateVectors() twice, and returns the report of the second run, which has warm
// caches and no page faults. Reserves X and Y through context.admit.
absl::StatusOr<SpMMReport> TimeSpMM(const SpMMPlan& plan, const SpMMRunOptions& options = {},
                                    const Context& context = {});

}  // namespace sparsewire
