// Compares a run of `compare` or `bench` with a saved one.
#include "client/bench/baseline.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/bench/saved_run.h"
#include "core/base/status.h"

namespace sparsewire {
namespace internal {
namespace {

// One interrupt or thread wake-up changes a time by this much.
constexpr double kMinBenchChangeSeconds = 20e-6;

struct NoiseLimits {
  double tolerance_percent;
  double min_change_seconds = 0;
};

// Returns whether even the fastest run of `row` exceeds the upper quartile of `reference` by more
// than the limits.
bool IsSlower(const Json& row, const Json& reference, const NoiseLimits& limits) {
  const double upper_quartile = reference["compute_seconds"].get<double>() *
                                (1 + reference.value("spread_percent", 0.0) / 100);
  const double excess_seconds = row["compute_seconds"].get<double>() - upper_quartile;
  return excess_seconds >
         std::max(upper_quartile * limits.tolerance_percent / 100, limits.min_change_seconds);
}

// Adds the saved times to the rows of `table`. Returns an object for each kernel whose "change" is
// "slower", "faster" or "removed".
std::vector<Json> CompareKernelTables(Json& table, const Json& saved_table,
                                      const NoiseLimits& limits) {
  std::vector<Json> changes;
  for (const Json& saved : saved_table) {
    if (!saved.contains("compute_seconds")) continue;
    const std::string kernel = GetKernelName(saved);
    const auto row = std::find_if(table.begin(), table.end(), [&](const Json& candidate) {
      return GetKernelName(candidate) == kernel && candidate.contains("compute_seconds");
    });
    if (row == table.end()) {
      changes.push_back({{"kernel", kernel}, {"change", "removed"}});
      continue;
    }
    const double saved_seconds = saved["compute_seconds"];
    const double percent = 100 * ((*row)["compute_seconds"].get<double>() / saved_seconds - 1);
    (*row)["baseline_seconds"] = saved_seconds;
    (*row)["change_percent"] = percent;
    if (IsSlower(*row, saved, limits) || IsSlower(saved, *row, limits)) {
      const char* change = percent > 0 ? "slower" : "faster";
      changes.push_back({{"kernel", kernel}, {"change", change}, {"change_percent", percent}});
    }
  }
  return changes;
}

// Appends a description of each difference between the two values of the setting `name`. Objects
// are compared member by member, and an absent member is null.
void FindDifferences(const std::string& name, const Json& saved, const Json& current,
                     std::vector<std::string>& differences) {
  if (saved.is_object() && current.is_object()) {
    Json all_members = current;
    all_members.update(saved);
    for (const auto& [key, unused] : all_members.items()) {
      FindDifferences(absl::StrCat(name, ".", key), saved.value(key, Json()),
                      current.value(key, Json()), differences);
    }
  } else if (saved != current) {
    const auto format = [](const Json& value) {
      return value.is_null() ? "not set" : DumpJson(value);
    };
    differences.push_back(absl::StrCat(name, " is ", format(saved), " in the baseline, but ",
                                       format(current), " in this run"));
  }
}

// Returns the members of `object` that `keys` names.
Json SelectKeys(const Json& object, const std::vector<std::string>& keys) {
  Json selection = Json::object();
  for (const std::string& key : keys) {
    if (object.contains(key)) selection[key] = object[key];
  }
  return selection;
}

// Returns the first of `candidates` that equals `object` in `keys`, or null.
const Json* FindMatch(const Json& candidates, const Json& object,
                      const std::vector<std::string>& keys) {
  // A saved name has been through DumpJson(), which replaces invalid UTF-8.
  const std::string expected = DumpJson(SelectKeys(object, keys));
  for (const Json& candidate : candidates) {
    if (DumpJson(SelectKeys(candidate, keys)) == expected) return &candidate;
  }
  return nullptr;
}

absl::Status CheckComparable(const Json& run, const Json& baseline, bool is_same_machine) {
  for (const Json& matrix : run["matrices"]) {
    const Json* saved = FindMatch(baseline["matrices"], matrix, {"name"});
    if (saved == nullptr || (*saved)["fingerprint"] == matrix["fingerprint"]) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        "the matrix ", DumpJson(matrix["name"]), " is ", DumpJson((*saved)["fingerprint"]),
        " in the baseline, but ", DumpJson(matrix["fingerprint"]), " in this run"));
  }
  if (!is_same_machine || std::min(run["repeat"], baseline["repeat"]) >= kMinBaselineRepeatCount) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(
      absl::StrCat("repeat is ", DumpJson(baseline["repeat"]), " in the baseline and ",
                   DumpJson(run["repeat"]), " in this run, but both must be at least ",
                   kMinBaselineRepeatCount, " to measure the noise"));
}

// Adds the baseline's times to `run`, and sets "matched_cases" and "changes" in `comparison`.
void CompareCases(Json& run, const Json& baseline, const NoiseLimits& limits, Json& comparison) {
  const std::vector<std::string> keys = {"operation", "matrix", "dtype", "threads", "vectors"};
  std::map<std::string, Json*> cases_by_key;
  for (Json& bench_case : run["cases"]) {
    cases_by_key[DumpJson(SelectKeys(bench_case, keys))] = &bench_case;
  }
  Json changes = Json::array();
  int matched_count = 0;
  for (const Json& saved : baseline["cases"]) {
    const Json key = SelectKeys(saved, keys);
    std::vector<Json> kernel_changes;
    if (const auto found = cases_by_key.find(DumpJson(key)); found != cases_by_key.end()) {
      ++matched_count;
      kernel_changes = CompareKernelTables((*found->second)["kernels"], saved["kernels"], limits);
    } else if (FindMatch(run["skipped"], saved, {"operation", "matrix", "dtype"}) != nullptr) {
      kernel_changes.push_back({{"kernel", "auto auto"}, {"change", "removed"}});
    }
    for (const Json& change : kernel_changes) changes.emplace_back(key).update(change);
  }
  comparison["matched_cases"] = matched_count;
  comparison["changes"] = comparison["same_machine"] == true ? std::move(changes) : Json::array();
}

}  // namespace

absl::Status CheckCompareRegressions(Json& run, const Json& baseline, const std::string& path,
                                     double tolerance_percent) {
  std::vector<std::string> differences;
  std::vector<std::string> unverified_settings;
  for (const std::string& key : GetCompareSettings()) {
    if (baseline.contains(key)) {
      FindDifferences(key, baseline[key], run[key], differences);
    } else if (run[key].is_object() && !run[key].empty()) {
      for (const auto& [member, unused] : run[key].items()) {
        unverified_settings.push_back(absl::StrCat(key, ".", member));
      }
    } else {
      unverified_settings.push_back(key);
    }
  }
  if (!differences.empty()) {
    return absl::FailedPreconditionError(absl::StrCat(
        path, " is from another product or machine: ", absl::StrJoin(differences, "; ")));
  }
  const std::string unverified = absl::StrJoin(unverified_settings, ", ");
  if (!unverified.empty()) run["unverified_settings"] = unverified;

  std::vector<std::string> regressions;
  for (const Json& change :
       CompareKernelTables(run["kernels"], baseline["kernels"], {tolerance_percent})) {
    const std::string kernel = change["kernel"];
    if (change["change"] == "removed") regressions.push_back(kernel + " no longer runs");
    if (change["change"] != "slower") continue;
    regressions.push_back(
        absl::StrFormat("%s takes %.1f%% longer", kernel, change["change_percent"].get<double>()));
  }
  if (regressions.empty()) return absl::OkStatus();
  if (!unverified.empty()) {
    regressions.push_back("these settings may differ, since the baseline omits them: " +
                          unverified);
  }
  return absl::AbortedError(
      absl::StrCat("worse than ", path, ": ", absl::StrJoin(regressions, "; ")));
}

}  // namespace internal

absl::Status CompareWithBaseline(Json& run, const Json& baseline, double tolerance_percent) {
  using internal::SelectKeys;
  if (!(tolerance_percent >= 0)) {
    return InvalidArgument("tolerance (", tolerance_percent, ") must not be negative");
  }
  RETURN_IF_ERROR(internal::ValidateBenchRun(run));
  RETURN_IF_ERROR(internal::ValidateBenchRun(baseline));
  std::vector<std::string> hardware_keys = {"isa", "vlen", "emulated", "threads"};
  if (run.contains("cpu_model") && baseline.contains("cpu_model"))
    hardware_keys.emplace_back("cpu_model");
  const bool is_same_machine =
      SelectKeys(run, hardware_keys) == SelectKeys(baseline, hardware_keys);
  RETURN_IF_ERROR(internal::CheckComparable(run, baseline, is_same_machine));

  Json result = run;
  internal::RemoveComparison(result);
  Json comparison = SelectKeys(baseline, internal::GetMachineKeys());
  comparison["same_machine"] = is_same_machine;
  comparison["tolerance_percent"] = tolerance_percent;
  internal::CompareCases(result, baseline, {tolerance_percent, internal::kMinBenchChangeSeconds},
                         comparison);
  bool has_match = comparison["matched_cases"] > 0;
  for (Json& row : result["microbenchmarks"]) {
    const Json* saved =
        internal::FindMatch(baseline["microbenchmarks"], row, {"name", "backend", "table_bytes"});
    if (saved != nullptr) row["baseline_value"] = (*saved)["value"];
    has_match |= saved != nullptr && run["cases"].empty();
  }
  if (!has_match) {
    return absl::FailedPreconditionError(
        "the baseline has none of this run's combinations of operation, matrix, dtype and threads");
  }
  result["baseline"] = std::move(comparison);
  run = std::move(result);
  return absl::OkStatus();
}

}  // namespace sparsewire
