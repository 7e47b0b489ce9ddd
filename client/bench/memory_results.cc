// Implements AddMemoryResults, and holds the results of the microbenchmarks under the X60 model.
#include "client/bench/memory_results.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <string_view>

namespace sparsewire::internal {
namespace {

struct ModelledValue {
  std::string_view name;
  Backend backend;
  double value;
};

// The results under toolchains/x60/run, which tests/deploy/test_bench_model.py reproduces. A
// parallel bandwidth is eight times that of one core under cores=8.
constexpr ModelledValue kModelledX60Values[] = {
    {"gather_l1", Backend::kScalar, 1.89},
    {"gather_memory", Backend::kScalar, 65.1},
    {"scatter_l1", Backend::kScalar, 1.41},
    {"scatter_memory", Backend::kScalar, 54.7},
    {"gather_l1", Backend::kRvv, 1.71},
    {"gather_memory", Backend::kRvv, 225},
    {"scatter_l1", Backend::kRvv, 2.11},
    {"scatter_memory", Backend::kRvv, 226},
    {"latency_l1", Backend::kScalar, 1.26},
    {"latency_l2", Backend::kScalar, 28.1},
    {"latency_memory", Backend::kScalar, 224},
    {"prefetch_none", Backend::kScalar, 242},
    {"prefetch_early_load", Backend::kScalar, 55.5},
    {"prefetch_instruction", Backend::kScalar, 244},
    {"bandwidth_read", Backend::kScalar, 6.83},
    {"bandwidth_copy", Backend::kScalar, 5.4},
    {"bandwidth_read_parallel", Backend::kScalar, 6.82},
    {"bandwidth_copy_parallel", Backend::kScalar, 7.02},
};

// A smaller table for main memory partly fits in the caches, so its results are not comparable.
constexpr int64_t kMinModelledTableBytes = int64_t{32} << 20;

}  // namespace

void AddMemoryResults(const MicrobenchmarkReport& report, Json& run) {
  std::map<int, double> gigabytes_per_second_by_threads;
  for (const Microbenchmark& result : report.results) {
    Json& row =
        run["microbenchmarks"].emplace_back(Json{{"name", result.name},
                                                 {"backend", Name(result.backend)},
                                                 {"threads", result.threads},
                                                 {"table_bytes", result.table_bytes},
                                                 {"unit", result.unit},
                                                 {"value", result.value},
                                                 {"spread_percent", result.spread_percent}});
    const bool is_cache_level = result.table_bytes < kMinMicrobenchmarkTableBytes;
    for (const auto& [name, backend, value] : kModelledX60Values) {
      if (name != result.name || backend != result.backend) continue;
      if (is_cache_level || result.table_bytes >= kMinModelledTableBytes)
        row["modelled_x60"] = value;
    }
    if (result.name.starts_with("bandwidth_")) {
      double& limit = gigabytes_per_second_by_threads[result.threads];
      limit = std::max(limit, result.value);
    }
  }
  for (Json& bench_case : run["cases"]) {
    const auto limit = gigabytes_per_second_by_threads.find(bench_case["threads"].get<int>());
    if (limit == gigabytes_per_second_by_threads.end()) continue;
    const double traffic_seconds = 1e-9 * bench_case["traffic_bytes"].get<double>() / limit->second;
    const double seconds = bench_case["kernels"][0]["compute_seconds"];
    bench_case["bandwidth_percent"] = 100 * traffic_seconds / seconds;
  }
}

}  // namespace sparsewire::internal
