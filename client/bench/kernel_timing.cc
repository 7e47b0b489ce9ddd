// Implements the loop that times kernels, and the JSON of its results.
#include "client/bench/kernel_timing.h"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/measurement/time_summary.h"

namespace sparsewire::internal {
namespace {

absl::Status RecordRun(KernelResult& result, KernelRunner run, const CallOptions& call) {
  ASSIGN_OR_RETURN(Report report, run(result, call));
  if (result.policy != "auto" && report.policy != result.policy) {
    return absl::FailedPreconditionError(report.reason);  // Another kernel ran instead.
  }
  result.seconds.push_back(report.compute_seconds());
  if (result.seconds.back() == std::ranges::min(result.seconds)) {
    result.fastest_report = std::move(report);
  }
  return absl::OkStatus();
}

// Does nothing for a kernel that has been rejected. Fails if automatic selection is rejected.
absl::Status TimeKernelOnce(KernelResult& result, KernelRunner run, const CallOptions& call) {
  if (!result.rejection.ok()) return absl::OkStatus();
  result.rejection = RecordRun(result, run, call);
  const bool is_refused = result.policy != "auto" && IsRejection(result.rejection);
  return is_refused ? absl::OkStatus() : result.rejection;
}

// Appends a row for `policy` on each backend of `table`, unless it already has that policy.
void AddPolicyRows(const std::string& policy, KernelTable& table) {
  if (std::ranges::contains(table, policy, &KernelResult::policy)) return;
  const size_t row_count = table.size();
  for (size_t row = 1; row < row_count; ++row) {
    if (table[row].backend == table[row - 1].backend) continue;
    table.push_back({table[row].backend, policy, table[row].threads});
  }
}

std::string FormatCurrentDate() {
  const std::time_t now = std::time(nullptr);
  std::tm fields{};
  char text[32];
  return {text, std::strftime(text, sizeof(text), "%FT%TZ", gmtime_r(&now, &fields))};
}

}  // namespace

SpGEMMOptions KernelResult::ApplyTo(SpGEMMOptions options) const {
  options.backend = backend;
  options.policy = policy;
  options.threads = threads;
  if (!options.UsesTileWidth()) options.tile_width = 0;
  return options;
}

bool IsRejection(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsFailedPrecondition(status) ||
         absl::IsUnimplemented(status) || absl::IsResourceExhausted(status);
}

CallOptions MapProgress(const CallOptions& call, ProgressRange range) {
  if (!call.on_progress) return call;
  CallOptions mapped_call = call;
  mapped_call.on_progress = [&call, range](double progress_fraction) {
    return call.on_progress(std::lerp(range.from, range.to, progress_fraction));
  };
  return mapped_call;
}

CallOptions MakeStepOptions(const CallOptions& call, int64_t step_index, int64_t step_count) {
  constexpr ProgressRange kAll{0, 1};
  return MapProgress(call, {kAll.Interpolate(step_index, step_count),
                            kAll.Interpolate(step_index + 1, step_count)});
}

std::vector<KernelTable> MakeKernelTables(std::span<const KernelInfo> kernels,
                                          std::span<const int> thread_counts) {
  std::vector<KernelTable> tables;
  for (const int threads : thread_counts) {
    tables.push_back({{.threads = threads}});
    for (const KernelInfo& kernel : kernels) {
      tables.back().push_back({kernel.backend, kernel.policy, threads});
    }
  }
  return tables;
}

absl::Status TimeKernelRound(std::span<KernelTable> tables, const CallOptions& call,
                             KernelRunner run) {
  // A kernel's thread counts are consecutive, so that a server prepares its layout once for all.
  const int64_t table_count = std::ssize(tables);
  const int64_t step_count = std::ssize(tables.front()) * table_count;
  for (int64_t step = 0; step < step_count; ++step) {
    RETURN_IF_ERROR(TimeKernelOnce(tables[step % table_count][step / table_count], run,
                                   MakeStepOptions(call, step, step_count)));
  }
  // MachineInfo::kernels omits the policy general, which is the only one for some types and
  // semirings. Without its scalar row, these would have no speedup.
  const std::string selected_policy = tables.front().front().fastest_report.policy;
  for (KernelTable& table : tables) {
    const size_t timed_row_count = table.size();
    AddPolicyRows(selected_policy, table);
    for (KernelResult& result : std::span(table).subspan(timed_row_count)) {
      RETURN_IF_ERROR(TimeKernelOnce(result, run, MapProgress(call, {1, 1})));
    }
  }
  return absl::OkStatus();
}

Json DescribeKernelResults(const KernelTable& results) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  double best_scalar_seconds = kInfinity;
  for (const KernelResult& result : results) {
    if (result.backend != Backend::kScalar || !result.rejection.ok()) continue;
    best_scalar_seconds = std::min(best_scalar_seconds, SummarizeTimes(result.seconds).min_seconds);
  }
  Json table = Json::array();
  for (const KernelResult& result : results) {
    Json& row =
        table.emplace_back(Json{{"backend", Name(result.backend)}, {"policy", result.policy}});
    if (!result.rejection.ok()) {
      row["refused"] = std::string(result.rejection.message());
      continue;
    }
    const auto [seconds, spread_percent] = SummarizeTimes(result.seconds);
    row["compute_seconds"] = seconds;
    row["spread_percent"] = spread_percent;
    row["gflops"] = result.fastest_report.gflops();
    if (best_scalar_seconds < kInfinity) row["speedup"] = best_scalar_seconds / seconds;
    if (result.prepare_seconds > 0) row["prepare_seconds"] = result.prepare_seconds;
    if (result.difference) row["difference"] = *result.difference;
  }
  const Report& report = results.front().fastest_report;
  return {{"products", report.products},
          {"nnz", report.nnz},
          {"auto", absl::StrCat(Name(report.backend), " ", report.policy)},
          {"reason", report.reason},
          {"kernels", std::move(table)}};
}

Json DescribeMachine(const Engine& engine, const ServerInfo& info) {
  Json json = {{"date", FormatCurrentDate()},     {"cpu_model", info.machine.cpu_model},
               {"isa", info.machine.isa},         {"vlen", info.machine.vlen},
               {"emulated", info.emulated},       {"threads", info.machine.threads},
               {"version", info.machine.version}, {"profile", info.profile}};
  // A server of release 0.1 reports neither of these.
  if (info.machine.cpu_model.empty()) json.erase("cpu_model");
  if (info.profile.empty()) json.erase("profile");
  if (engine.client() != nullptr) json["server"] = engine.client()->GetPinnedAddress();
  return json;
}

}  // namespace sparsewire::internal
