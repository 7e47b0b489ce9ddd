// Times every kernel on a set of matrices, in this process or on a server. A run is a JSON object,
// whose format docs/bench.md describes.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sparsewire/bench_options.h"
#include "sparsewire/engine.h"

namespace sparsewire {

using Json = nlohmann::ordered_json;

struct BenchMatrix {
  std::string name;                                 // Unique within a run.
  std::function<absl::StatusOr<CsrMatrix>()> load;  // Called once, when the matrix is needed.
};

// Runs the built-in suite if `matrices` is empty. A matrix that cannot be loaded or multiplied is
// listed in the run as skipped. call.timeout_seconds applies to each multiplication separately.
absl::StatusOr<Json> Bench(const Engine& engine, const std::vector<BenchMatrix>& matrices = {},
                           const BenchOptions& options = {}, const CallOptions& call = {});

// Reads a run, without any comparison that it contains. Returns INVALID_ARGUMENT, naming the field,
// if a field is unknown, repeated, missing or invalid.
absl::StatusOr<Json> ReadBenchRun(const std::string& path);

inline constexpr double kDefaultTolerancePercent = 10;

// Adds the times of `baseline` to `run`, and the key "baseline". If both runs are from the same
// kind of machine, that lists each time that changed by over `tolerance_percent` beyond its spread.
// Returns FAILED_PRECONDITION, and leaves `run` unchanged, if the runs are not comparable.
absl::Status CompareWithBaseline(Json& run, const Json& baseline,
                                 double tolerance_percent = kDefaultTolerancePercent);

// Returns a self-contained HTML page with the charts of `run`.
std::string FormatBenchHtml(const Json& run);

}  // namespace sparsewire
