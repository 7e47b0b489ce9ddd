// Converts machine profiles to and from JSON, and validates every field that it reads.
#include "sparsewire/profile_file.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/dispatch/cost_model.h"
#include "nlohmann/json.hpp"

namespace sparsewire {
namespace {

using Json = nlohmann::ordered_json;

// Older versions are converted on reading. A new cost term needs no new version, because a term
// that a row lacks has the coefficient 0.
constexpr int kFormatVersion = 2;

constexpr int64_t kMaxFileBytes = 1 << 20;  // `sparsewire tune` writes less than 40 KiB.
constexpr int kMaxNestingDepth = 8;         // A coefficient is at depth 4.
constexpr double kMaxNumber = 1e12;

constexpr std::array kProfileKeys = {"sparsewire_profile",
                                     "name",
                                     "tile_bytes",
                                     "l1_bytes",
                                     "l2_bytes",
                                     "pack_nanoseconds",
                                     "record_nanoseconds",
                                     "transpose_nanoseconds",
                                     "kernels"};
constexpr std::array kRowKeys = {"operation", "backend", "policy", "type", "nanoseconds"};

// Version 1 has no cache sizes, and a row has an array of eight coefficients and no `operation`.
constexpr std::array kVersion1ProfileKeys = {
    "sparsewire_profile",    "name",   "tile_bytes", "pack_nanoseconds",
    "transpose_nanoseconds", "kernels"};
constexpr std::array kVersion1RowKeys = {"backend", "policy", "type", "nanoseconds"};
constexpr size_t kVersion1TermCount = 8;

// KernelCostModel::policy of an SpMM row starts with this, as `policy` does in version 1.
constexpr absl::string_view kSpMMPrefix = "spmm/";

using TermNames = std::span<const char* const>;

// Optional keys, which are written only if they are true.
constexpr std::array kFlagFields = {
    std::pair{"spgemm_prefetch_hints", &MachineProfile::spgemm_prefetch_hints},
    std::pair{"spmm_prefetch_hints", &MachineProfile::spmm_prefetch_hints}};

// Returns `value` as printable ASCII for an error message, truncated if it is long.
std::string FormatJson(const Json& value) {
  constexpr size_t kMaxLength = 80;
  const std::string text = value.dump(-1, ' ', /*ensure_ascii=*/true);
  return text.size() <= kMaxLength ? text : text.substr(0, kMaxLength) + "...";
}

absl::Status MakeFieldError(absl::string_view field, const Json& value,
                            absl::string_view requirement) {
  return InvalidArgument(field, " is ", FormatJson(value), ", but must be ", requirement);
}

// Parses JSON. Unlike Json::parse(), rejects duplicate keys, deep nesting and text after a NUL.
absl::StatusOr<Json> ParseJson(const std::string& text) {
  if (const size_t offset = text.find('\0'); offset != std::string::npos) {
    return InvalidArgument("byte ", offset, " is NUL, but the file must be JSON in UTF-8");
  }
  std::vector<std::set<std::string>> keys_of_open_objects;
  std::string last_key;
  absl::Status status;
  const auto check_event = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > kMaxNestingDepth) {
      status.Update(InvalidArgument("values are nested deeper than ", kMaxNestingDepth, " levels"));
    }
    if (!status.ok()) return false;  // Discards the value.
    if (event == Json::parse_event_t::object_start) keys_of_open_objects.emplace_back();
    if (event == Json::parse_event_t::object_end) keys_of_open_objects.pop_back();
    if (event == Json::parse_event_t::key) {
      last_key = FormatJson(value);
      if (!keys_of_open_objects.back().insert(value.get<std::string>()).second) {
        status = InvalidArgument("the key ", last_key, " appears twice in one object");
      }
    }
    return true;
  };
  try {
    Json json = Json::parse(text, check_event);
    RETURN_IF_ERROR(status);
    return json;
  } catch (const Json::exception& error) {
    RETURN_IF_ERROR(status);
    // The parser quotes the input, which may be invalid UTF-8.
    std::string message = error.what();
    std::ranges::replace_if(message, [](unsigned char c) { return !absl::ascii_isprint(c); }, '?');
    return InvalidArgument("invalid JSON", last_key.empty() ? "" : " after the key ", last_key,
                           ": ", message);
  }
}

// Checks that `json` is an object with no other keys than these.
absl::Status CheckKnownKeys(const Json& json, absl::string_view field,
                            std::span<const char* const> keys) {
  if (!json.is_object()) return MakeFieldError(field, json, "an object");
  for (const auto& item : json.items()) {
    if (std::ranges::contains(keys, item.key())) continue;
    return InvalidArgument(field, " has the unknown key ", FormatJson(item.key()),
                           "; its keys must be ", absl::StrJoin(keys, ", "));
  }
  return absl::OkStatus();
}

// Checks that `json` is an object with exactly these keys.
absl::Status CheckKeys(const Json& json, absl::string_view field,
                       std::span<const char* const> keys) {
  RETURN_IF_ERROR(CheckKnownKeys(json, field, keys));
  for (const char* key : keys) {
    if (!json.contains(key)) return InvalidArgument(field, " lacks the key \"", key, "\"");
  }
  return absl::OkStatus();
}

absl::StatusOr<double> ParseNanoseconds(const Json& json, absl::string_view field) {
  if (json.is_number() && json >= 0 && json < kMaxNumber) return json.get<double>();
  return MakeFieldError(field, json, "a number of at least 0 and below 1e12");
}

absl::StatusOr<int64_t> ParseBytes(const Json& json, absl::string_view field) {
  const double bytes = json.is_number() ? json.get<double>() : 0;
  if (bytes >= sizeof(double) && bytes < kMaxNumber && bytes == std::floor(bytes)) {
    return static_cast<int64_t>(bytes);
  }
  return MakeFieldError(field, json, "an integer of at least 8 and below 1e12");
}

// The name is printed in reports, so it must not contain control characters.
absl::StatusOr<std::string> ParseName(const Json& json) {
  if (json.is_string() && std::ranges::none_of(json.get<std::string>(), absl::ascii_iscntrl)) {
    return json.get<std::string>();
  }
  return MakeFieldError("name", json, "a string without control characters");
}

// Returns the element of `choices` that `json` spells, according to `get_name`.
template <typename T>
absl::StatusOr<T> ParseChoice(const Json& json, absl::string_view field,
                              const std::vector<T>& choices, const auto& get_name) {
  std::vector<std::string> names;
  for (const T& choice : choices) {
    if (json == names.emplace_back(get_name(choice))) return choice;
  }
  return MakeFieldError(field, json, absl::StrCat("one of ", absl::StrJoin(names, ", ")));
}

// Includes the backends that this processor lacks, since a profile may come from another machine.
std::vector<Backend> ListBackends() {
  std::vector<Backend> backends;
  for (size_t i = 0; i < Names<Backend>::kNames.size(); ++i) {
    backends.push_back(static_cast<Backend>(i));
  }
  std::erase(backends, Backend::kAuto);
  std::erase(backends, Backend::kCuda);  // Its costs are measured at each startup.
  return backends;
}

// Maps each valid KernelCostModel::policy to the names of its cost terms. They are the same for
// every backend and processor.
using RowTerms = std::map<std::string, TermNames>;

RowTerms ListRowTerms() {
  RowTerms terms;
  for (const KernelDescriptor& descriptor : GetSpGEMMKernels()) {
    terms[descriptor.kernel->policy] = descriptor.kernel->cost_terms;
  }
  for (const SpMMKernelDescriptor& descriptor : GetSpMMKernels()) {
    if (descriptor.kernel->lane_mapping == kernels::spmm::LaneMapping::kCsr) continue;
    terms[GetInstructionRowName(descriptor)] = kSpMMInstructionTerms;
    terms[GetTrafficRowName(descriptor)] = kSpMMTrafficTerms;
  }
  return terms;
}

std::string GetOperationName(absl::string_view row_name) {
  return absl::StartsWith(row_name, kSpMMPrefix) ? "spmm" : "spgemm";
}

std::string GetPolicyName(absl::string_view row_name) {
  return std::string(absl::StripPrefix(row_name, kSpMMPrefix));
}

// Returns the KernelCostModel::policy of the row `json`.
absl::StatusOr<std::string> ParseRowName(const Json& json, const std::string& field,
                                         const RowTerms& row_terms) {
  std::vector<std::string> names;
  for (const auto& [name, terms] : row_terms) names.push_back(name);
  if (!json.contains("operation")) {
    return ParseChoice(json["policy"], field + ".policy", names, std::identity());
  }
  ASSIGN_OR_RETURN(const std::string operation,
                   ParseChoice<std::string>(json["operation"], field + ".operation",
                                            {"spgemm", "spmm"}, std::identity()));
  std::erase_if(names,
                [&](const std::string& name) { return GetOperationName(name) != operation; });
  return ParseChoice(json["policy"], field + ".policy", names, GetPolicyName);
}

absl::StatusOr<kernels::CostFeatures> ParseCoefficients(const Json& json, const std::string& field,
                                                        TermNames terms) {
  RETURN_IF_ERROR(CheckKnownKeys(json, field, terms));
  kernels::CostFeatures coefficients{};
  for (size_t i = 0; i < terms.size(); ++i) {
    if (!json.contains(terms[i])) continue;
    ASSIGN_OR_RETURN(coefficients[i],
                     ParseNanoseconds(json[terms[i]], absl::StrCat(field, ".", terms[i])));
  }
  return coefficients;
}

absl::StatusOr<kernels::CostFeatures> ParseVersion1Coefficients(const Json& json,
                                                                const std::string& field) {
  if (!json.is_array() || json.size() != kVersion1TermCount) {
    return MakeFieldError(field, json,
                          absl::StrCat("an array of ", kVersion1TermCount, " numbers"));
  }
  kernels::CostFeatures coefficients{};
  for (size_t i = 0; i < kVersion1TermCount; ++i) {
    ASSIGN_OR_RETURN(coefficients[i], ParseNanoseconds(json[i], absl::StrCat(field, "[", i, "]")));
  }
  return coefficients;
}

// Version 1 assumes that `expand` sorts every product by the network or by ranking. A coefficient
// of 0 for the other methods would make their products free.
void DeriveExpandCoefficients(TermNames terms, kernels::CostFeatures& coefficients) {
  const auto get_coefficient = [&](absl::string_view term) -> double& {
    return coefficients[std::ranges::find(terms, term) - terms.begin()];
  };
  // Enumeration sort takes about as long as one pass of the network.
  get_coefficient("enumerated_products") = get_coefficient("network_passes");
  get_coefficient("hashed_products") = 0.75 * get_coefficient("ranked_products");
}

absl::StatusOr<KernelCostModel> ParseRow(const Json& json, const std::string& field,
                                         bool is_version_1, const RowTerms& row_terms) {
  RETURN_IF_ERROR(is_version_1 ? CheckKeys(json, field, kVersion1RowKeys)
                               : CheckKeys(json, field, kRowKeys));
  const auto get_enum_name = [](auto value) { return Name(value); };
  KernelCostModel row;
  ASSIGN_OR_RETURN(row.backend,
                   ParseChoice(json["backend"], field + ".backend", ListBackends(), get_enum_name));
  ASSIGN_OR_RETURN(row.policy, ParseRowName(json, field, row_terms));
  std::vector<ValueType> types = {ValueType::kF32};
  if (GetOperationName(row.policy) == "spgemm") types.push_back(ValueType::kF64);
  ASSIGN_OR_RETURN(row.type, ParseChoice(json["type"], field + ".type", types, get_enum_name));
  const Json& coefficients = json["nanoseconds"];
  const std::string coefficients_field = field + ".nanoseconds";
  ASSIGN_OR_RETURN(
      row.nanoseconds,
      is_version_1 ? ParseVersion1Coefficients(coefficients, coefficients_field)
                   : ParseCoefficients(coefficients, coefficients_field, row_terms.at(row.policy)));
  if (is_version_1 && row.policy == "expand") {
    DeriveExpandCoefficients(row_terms.at(row.policy), row.nanoseconds);
  }
  return row;
}

// Returns whether `profile` has a row for an SpGEMM kernel that every processor can run without a
// mask. Without one, `auto` would have nothing to select.
bool HasGeneralScalarRow(const MachineProfile& profile) {
  return std::ranges::any_of(GetSpGEMMKernels(), [&](const KernelDescriptor& descriptor) {
    return descriptor.backend == Backend::kScalar && !descriptor.Requires(kernels::kMask) &&
           (profile.FindCoefficients(descriptor, ValueType::kF32) != nullptr ||
            profile.FindCoefficients(descriptor, ValueType::kF64) != nullptr);
  });
}

absl::Status ParseRows(const Json& json, bool is_version_1, MachineProfile& profile) {
  if (!json.is_array()) return MakeFieldError("kernels", json, "an array");
  const RowTerms row_terms = ListRowTerms();
  for (size_t i = 0; i < json.size(); ++i) {
    const std::string field = absl::StrCat("kernels[", i, "]");
    ASSIGN_OR_RETURN(KernelCostModel row, ParseRow(json[i], field, is_version_1, row_terms));
    if (const KernelCostModel* earlier = profile.FindRow(row.backend, row.policy, row.type)) {
      return InvalidArgument(field, " duplicates kernels[", earlier - profile.kernels.data(),
                             "]: both have backend ", Name(row.backend), ", policy ", row.policy,
                             " and type ", Name(row.type));
    }
    profile.kernels.push_back(std::move(row));
  }
  if (HasGeneralScalarRow(profile)) return absl::OkStatus();
  return InvalidArgument(
      "kernels must have at least one row with backend scalar and an SpGEMM policy that needs no "
      "mask, such as adaptive");
}

// Moves the kFlagFields of `json` to `profile`.
absl::Status ExtractFlags(Json& json, MachineProfile& profile) {
  for (const auto& [key, member] : kFlagFields) {
    if (!json.contains(key)) continue;
    if (!json[key].is_boolean()) return MakeFieldError(key, json[key], "true or false");
    profile.*member = json[key].get<bool>();
    json.erase(key);
  }
  return absl::OkStatus();
}

absl::StatusOr<MachineProfile> ParseProfile(const std::string& text) {
  if (std::ssize(text) > kMaxFileBytes) {
    return InvalidArgument("the file is larger than ", kMaxFileBytes, " bytes");
  }
  ASSIGN_OR_RETURN(Json json, ParseJson(text));
  MachineProfile profile;
  RETURN_IF_ERROR(ExtractFlags(json, profile));
  // The version is checked first, because another version may have other keys.
  const Json version = json.contains("sparsewire_profile") ? json["sparsewire_profile"] : Json();
  const bool is_version_1 = version == 1;
  if (json.contains("sparsewire_profile") && !is_version_1 && version != kFormatVersion) {
    return InvalidArgument("sparsewire_profile is ", FormatJson(version),
                           ", but this release reads versions 1 to ", kFormatVersion);
  }
  RETURN_IF_ERROR(is_version_1 ? CheckKeys(json, "the profile", kVersion1ProfileKeys)
                               : CheckKeys(json, "the profile", kProfileKeys));
  ASSIGN_OR_RETURN(profile.name, ParseName(json["name"]));
  ASSIGN_OR_RETURN(profile.tile_bytes, ParseBytes(json["tile_bytes"], "tile_bytes"));
  ASSIGN_OR_RETURN(profile.pack_nanoseconds,
                   ParseNanoseconds(json["pack_nanoseconds"], "pack_nanoseconds"));
  ASSIGN_OR_RETURN(profile.transpose_nanoseconds,
                   ParseNanoseconds(json["transpose_nanoseconds"], "transpose_nanoseconds"));
  if (is_version_1) {
    // The cost model of release 0.1 assumed these ratios.
    profile.cache_sizes = {2 * profile.tile_bytes, 8 * profile.tile_bytes};
    profile.record_nanoseconds = 2 * profile.pack_nanoseconds;
  } else {
    ASSIGN_OR_RETURN(profile.cache_sizes.l1_bytes, ParseBytes(json["l1_bytes"], "l1_bytes"));
    ASSIGN_OR_RETURN(profile.cache_sizes.l2_bytes, ParseBytes(json["l2_bytes"], "l2_bytes"));
    ASSIGN_OR_RETURN(profile.record_nanoseconds,
                     ParseNanoseconds(json["record_nanoseconds"], "record_nanoseconds"));
  }
  RETURN_IF_ERROR(ParseRows(json["kernels"], is_version_1, profile));
  return profile;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const MachineProfile>> ReadProfile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, absl::StrCat("cannot open the profile ", path));
  std::string text(kMaxFileBytes + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (file.bad()) return absl::ErrnoToStatus(errno, absl::StrCat("cannot read the profile ", path));
  text.resize(file.gcount());
  absl::StatusOr<MachineProfile> profile = ParseProfile(text);
  if (profile.ok()) return std::make_shared<const MachineProfile>(*std::move(profile));
  return InvalidArgument(path, " is not a valid profile: ", profile.status().message());
}

std::string FormatProfile(const MachineProfile& profile) {
  const RowTerms row_terms = ListRowTerms();
  Json rows = Json::array();
  for (const KernelCostModel& row : profile.kernels) {
    const TermNames terms = row_terms.at(row.policy);
    Json coefficients = Json::object();
    for (size_t i = 0; i < terms.size(); ++i) coefficients[terms[i]] = row.nanoseconds[i];
    rows.push_back({{"operation", GetOperationName(row.policy)},
                    {"backend", Name(row.backend)},
                    {"policy", GetPolicyName(row.policy)},
                    {"type", Name(row.type)},
                    {"nanoseconds", coefficients}});
  }
  Json json = {{"sparsewire_profile", kFormatVersion},
               {"name", profile.name},
               {"tile_bytes", profile.tile_bytes},
               {"l1_bytes", profile.cache_sizes.l1_bytes},
               {"l2_bytes", profile.cache_sizes.l2_bytes},
               {"pack_nanoseconds", profile.pack_nanoseconds},
               {"record_nanoseconds", profile.record_nanoseconds},
               {"transpose_nanoseconds", profile.transpose_nanoseconds},
               {"kernels", rows}};
  for (const auto& [key, member] : kFlagFields) {
    if (profile.*member) json[key] = true;
  }
  return json.dump(2) + "\n";
}

}  // namespace sparsewire
