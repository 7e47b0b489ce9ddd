// The schemas of saved runs, and their validation.
#include "client/bench/saved_run.h"

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <fstream>
#include <set>
#include <span>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"

namespace sparsewire {
namespace internal {
namespace {

// Saved runs nest far less. The limit prevents a stack overflow on a malformed file.
constexpr int kMaxJsonDepth = 8;

struct ValueRule {
  const char* description;
  bool (*is_valid)(const Json&);
};

constexpr ValueRule kString{"a string", [](const Json& value) { return value.is_string(); }};
constexpr ValueRule kBool{"true or false", [](const Json& value) { return value.is_boolean(); }};
constexpr ValueRule kArray{"an array", [](const Json& value) { return value.is_array(); }};
constexpr ValueRule kObject{"an object", [](const Json& value) { return value.is_object(); }};
constexpr ValueRule kCount{"a non-negative integer", [](const Json& value) {
                             return value.is_number_integer() && value >= 0;
                           }};
constexpr ValueRule kPositive{"a positive number",
                              [](const Json& value) { return value.is_number() && value > 0; }};
constexpr ValueRule kNonNegative{"a non-negative number",
                                 [](const Json& value) { return value.is_number() && value >= 0; }};
constexpr ValueRule kNumber{"a number", [](const Json& value) {
                              return value.is_number() || value == "inf" || value == "-inf" ||
                                     value == "nan";
                            }};

// A setting must be equal in two `compare` runs for their times to be comparable.
enum class Role : uint8_t { kRequired, kOptional, kRequiredSetting, kOptionalSetting };

struct KeyRule {
  const char* key;
  ValueRule value;
  Role role = Role::kRequired;
  std::span<const KeyRule> element_rules = {};  // For an array of objects.
};

using enum Role;

constexpr KeyRule kKernelRules[] = {
    {"backend", kString},
    {"policy", kString},
    {"refused", kString, kOptional},
    {"compute_seconds", kPositive, kOptional},
    {"spread_percent", kNonNegative, kOptional},
    {"prepare_seconds", kPositive, kOptional},
    {"baseline_seconds", kPositive, kOptional},
    {"gflops", kNumber, kOptional},
    {"speedup", kNumber, kOptional},
    {"difference", kNumber, kOptional},
    {"change_percent", kNumber, kOptional},
};

// Version 0.1.0 did not write the optional keys. Both formats have these.
constexpr KeyRule kMachineRules[] = {
    {"label", kString, kOptional},         {"date", kString, kOptional},
    {"cpu_model", kString, kOptional},     {"isa", kString, kRequiredSetting},
    {"vlen", kCount, kOptionalSetting},    {"emulated", kBool, kRequiredSetting},
    {"threads", kCount, kRequiredSetting}, {"version", kString, kOptional},
    {"profile", kString, kOptional},       {"server", kString, kOptional},
};

constexpr KeyRule kCompareRules[] = {
    {"dtype", kString, kRequiredSetting},
    {"semiring", kString, kRequiredSetting},
    {"reuse_plan", kBool, kRequiredSetting},
    {"options", kObject, kOptionalSetting},
    {"matrices", kObject, kOptionalSetting},
    {"products", kCount, kRequiredSetting},
    {"nnz", kCount, kRequiredSetting},
    {"kernels", kArray, kRequired, kKernelRules},
    {"auto", kString, kOptional},
    {"reason", kString, kOptional},
    {"unverified_settings", kString, kOptional},
};

constexpr KeyRule kMatrixRules[] = {
    {"name", kString}, {"rows", kCount},         {"cols", kCount},
    {"nnz", kCount},   {"fingerprint", kString},
};

constexpr KeyRule kCaseRules[] = {
    {"operation", kString},
    {"matrix", kString},
    {"dtype", kString},
    {"threads", kCount},
    {"vectors", kCount, kOptional},
    {"traffic_bytes", kCount},
    {"bandwidth_percent", kNonNegative, kOptional},
    {"products", kCount},
    {"nnz", kCount},
    {"auto", kString},
    {"reason", kString},
    {"kernels", kArray, kRequired, kKernelRules},
};

constexpr KeyRule kSkippedRules[] = {
    {"operation", kString, kOptional},
    {"matrix", kString, kOptional},
    {"dtype", kString, kOptional},
    {"reason", kString},
};

constexpr KeyRule kMicrobenchmarkRules[] = {
    {"name", kString},
    {"backend", kString},
    {"threads", kCount},
    {"table_bytes", kCount},
    {"unit", kString},
    {"value", kPositive},
    {"spread_percent", kNonNegative},
    {"modelled_x60", kPositive, kOptional},
    {"baseline_value", kPositive, kOptional},
};

constexpr KeyRule kBenchRules[] = {
    {"format", kString},
    {"format_version", kCount},
    {"repeat", kCount},
    {"scale", kPositive},
    {"matrices", kArray, kRequired, kMatrixRules},
    {"cases", kArray, kRequired, kCaseRules},
    {"skipped", kArray, kRequired, kSkippedRules},
    {"microbenchmarks", kArray, kRequired, kMicrobenchmarkRules},
    {"baseline", kObject, kOptional},
};

std::vector<KeyRule> AddMachineRules(std::span<const KeyRule> rules) {
  std::vector<KeyRule> all_rules(std::begin(kMachineRules), std::end(kMachineRules));
  all_rules.insert(all_rules.end(), rules.begin(), rules.end());
  return all_rules;
}

// Checks what kKernelRules cannot express. `path` is that of `table`, such as "cases[2].kernels".
absl::Status ValidateKernelTable(const Json& table, const std::string& path) {
  std::set<std::string> kernel_names;
  bool has_time = false;
  for (size_t index = 0; const Json& row : table) {
    const std::string row_path = absl::StrCat(path, "[", index++, "]");
    if (row.contains("compute_seconds") == row.contains("refused")) {
      return InvalidArgument(row_path, " must have exactly one of compute_seconds and refused");
    }
    const std::string kernel = GetKernelName(row);
    if (!kernel_names.insert(kernel).second) return InvalidArgument(row_path, " repeats ", kernel);
    has_time |= row.contains("compute_seconds");
  }
  return has_time ? absl::OkStatus() : InvalidArgument(path, " has no compute_seconds");
}

// `path` is that of `object` in the file, such as "kernels[2]", and empty at the top level.
absl::Status ValidateObject(const Json& object, std::span<const KeyRule> rules,
                            const std::string& path = "") {
  if (!object.is_object()) {
    return InvalidArgument(path.empty() ? "the top-level value" : path, " is not an object");
  }
  const std::string prefix = path.empty() ? "" : path + ".";
  for (const auto& [key, value] : object.items()) {
    const auto rule = std::ranges::find(rules, key, &KeyRule::key);
    if (rule == rules.end()) return InvalidArgument("unknown field ", prefix, key);
    if (!rule->value.is_valid(value)) {
      return InvalidArgument(prefix, key, " is ", DumpJson(value), ", but must be ",
                             rule->value.description);
    }
    for (size_t i = 0; !rule->element_rules.empty() && i < value.size(); ++i) {
      RETURN_IF_ERROR(
          ValidateObject(value[i], rule->element_rules, absl::StrCat(prefix, key, "[", i, "]")));
    }
    if (key == "kernels") RETURN_IF_ERROR(ValidateKernelTable(value, prefix + key));
  }
  for (const KeyRule& rule : rules) {
    if ((rule.role == kRequired || rule.role == kRequiredSetting) && !object.contains(rule.key)) {
      return InvalidArgument(prefix, rule.key, " is missing");
    }
  }
  return absl::OkStatus();
}

// Throws for malformed JSON, and for a repeated key, which the library would silently overwrite.
Json ParseJson(std::istream& input) {
  std::vector<std::set<std::string>> keys_by_depth(kMaxJsonDepth + 2);
  return Json::parse(input, [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > kMaxJsonDepth) throw std::invalid_argument("the JSON is nested too deeply");
    if (event == Json::parse_event_t::object_start) keys_by_depth[depth + 1].clear();
    if (event == Json::parse_event_t::key &&
        !keys_by_depth[depth].insert(value.get<std::string>()).second) {
      throw std::invalid_argument("the field " + value.get<std::string>() + " is repeated");
    }
    return true;
  });
}

absl::StatusOr<Json> ReadRun(const std::string& path, const char* command,
                             absl::Status (*validate)(const Json&)) {
  std::ifstream file(path);
  if (!file) return absl::ErrnoToStatus(errno, path);
  Json run;
  try {
    run = ParseJson(file);
  } catch (const std::exception& error) {  // Malformed JSON, or a read error.
    return InvalidArgument(path, ": ", error.what());
  }
  const absl::Status status = validate(run);
  if (status.ok()) return run;
  return InvalidArgument(path, " is not the output of \"sparsewire ", command,
                         " --json\": ", status.message());
}

}  // namespace

absl::StatusOr<Json> ReadCompareRun(const std::string& path) {
  return ReadRun(path, "compare", [](const Json& run) {
    return ValidateObject(run, AddMachineRules(kCompareRules));
  });
}

absl::Status ValidateBenchRun(const Json& run) {
  if (!run.is_object() || run.value("format", Json()) != kBenchFormat) {
    return InvalidArgument("format is not \"", kBenchFormat, "\"");
  }
  if (const Json version = run.value("format_version", Json()); version != kBenchFormatVersion) {
    return InvalidArgument("format_version is ", DumpJson(version),
                           ", but this program reads only version ", kBenchFormatVersion);
  }
  RETURN_IF_ERROR(ValidateObject(run, AddMachineRules(kBenchRules)));
  for (size_t index = 0; const Json& bench_case : run["cases"]) {
    const Json& first_row = bench_case["kernels"][0];
    if (GetKernelName(first_row) != "auto auto" || first_row.contains("refused")) {
      return InvalidArgument("cases[", index, "].kernels[0] must be the time of auto");
    }
    ++index;
  }
  return absl::OkStatus();
}

std::vector<std::string> GetCompareSettings() {
  std::vector<std::string> keys;
  for (const KeyRule& rule : AddMachineRules(kCompareRules)) {
    if (rule.role == kRequiredSetting || rule.role == kOptionalSetting) keys.emplace_back(rule.key);
  }
  return keys;
}

std::vector<std::string> GetMachineKeys() {
  std::vector<std::string> keys;
  for (const KeyRule& rule : kMachineRules) keys.emplace_back(rule.key);
  return keys;
}

void RemoveComparison(Json& run) {
  run.erase("baseline");
  for (Json& microbenchmark : run["microbenchmarks"]) microbenchmark.erase("baseline_value");
  for (Json& bench_case : run["cases"]) {
    for (Json& row : bench_case["kernels"]) {
      row.erase("baseline_seconds");
      row.erase("change_percent");
    }
  }
}

std::string GetKernelName(const Json& row) {
  return row["backend"].get<std::string>() + " " + row["policy"].get<std::string>();
}

std::string DumpJson(const Json& value) {
  return value.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace internal

absl::StatusOr<Json> ReadBenchRun(const std::string& path) {
  ASSIGN_OR_RETURN(Json run, internal::ReadRun(path, "bench", internal::ValidateBenchRun));
  internal::RemoveComparison(run);
  return run;
}

}  // namespace sparsewire
