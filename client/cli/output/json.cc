// Builds JSON from field lists, and adapts it where the CLI's keys differ from a struct's layout.
#include "client/cli/output/json.h"

#include <cmath>
#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/bench/saved_run.h"
#include "client/cli/flags/server_flags.h"
#include "core/formats/messages.h"
#include "sparsewire/client_fields.h"

namespace sparsewire::cli {
namespace {

// Adds the fields of a struct to a JSON object.
class JsonWriter {
 public:
  template <HasFields Struct>
  static Json ConvertStruct(const Struct& object) {
    JsonWriter writer;
    ForEachField(object, [&](const auto& field, const auto& value) {
      if (field.aliases.flatten) {
        writer.json_.update(ConvertValue(value));
      } else {
        writer.AddField(field.cli_name(), value);
      }
    });
    return std::move(writer.json_);
  }

 private:
  template <typename T>
  static Json ConvertValue(const T& value) {
    if constexpr (HasFields<T>) {
      return ConvertStruct(value);
    } else if constexpr (std::is_enum_v<T>) {
      return Name(value);
    } else {
      return value;
    }
  }

  template <typename T>
  static Json ConvertValue(const std::optional<T>& value) {
    return value ? ConvertValue(*value) : Json::object();
  }

  template <typename T>
  static Json ConvertValue(const std::vector<T>& values) {
    Json array = Json::array();
    for (const T& value : values) array.push_back(ConvertValue(value));
    return array;
  }

  static Json ConvertValue(const PhaseSeconds& seconds) {
    Json phases;
    for (size_t phase = 0; phase < seconds.size(); ++phase) {
      phases[Names<Phase>::kNames[phase]] = seconds[phase];
    }
    return phases;
  }

  template <typename T>
  void AddField(const char* key, const T& value) {
    json_[key] = ConvertValue(value);
  }

  template <typename T>
  void AddField(const char* key, const std::optional<T>& value) {
    if (value) AddField(key, *value);
  }

  // A speedup is two keys, and not a nested object.
  void AddField(const char* key, const Speedup& speedup) {
    ForEachField(speedup, [&](const auto& field, const auto& value) {
      const std::string name = field.cli_name();
      json_[name == "ratio" ? key : absl::StrCat(key, "_", name)] = ConvertValue(value);
    });
  }

  Json json_ = Json::object();
};

// A local operation has no server, and a server of release 0.1 names no profile.
template <typename AnyReport>
Json ConvertReport(const AnyReport& report) {
  Json json = JsonWriter::ConvertStruct(report);
  if (report.server.empty()) json.erase("server");
  if (report.profile.empty()) json.erase("profile");
  return json;
}

// JSON has no literal for these numbers, and the library would print null.
void ReplaceNonFiniteNumbers(Json& value) {
  if (value.is_structured()) {
    for (Json& element : value) ReplaceNonFiniteNumbers(element);
  } else if (value.is_number_float()) {
    const double number = value;
    if (!std::isfinite(number)) value = std::isnan(number) ? "nan" : absl::StrCat(number);
  }
}

}  // namespace

Json ToJson(const Shape& shape) {
  return {{"rows", shape.rows},
          {"cols", shape.cols},
          {"nnz", shape.nnz},
          {"type", Name(shape.type)},
          {"size_bytes", shape.bytes()}};
}

Json ToJson(const RemoteObject& object, const Shape& shape) {
  Json json = {{"handle", FormatHandleArgument(object)}};
  json.update(ToJson(shape));
  return json;
}

Json GetNonDefaultOptionsJson(const SpGEMMOptions& options) {
  const Json defaults = JsonWriter::ConvertStruct(SpGEMMOptions());
  Json json = JsonWriter::ConvertStruct(options);
  for (const auto& [key, default_value] : defaults.items()) {
    if (json[key] == default_value) json.erase(key);
  }
  return json;
}

Json ToJson(const Report& report) { return ConvertReport(report); }

Json ToJson(const SpMMReport& report) {
  const Json fields = ConvertReport(report);
  Json json;
  for (const auto& [key, value] : fields.items()) {
    // The register block is one key, in the syntax of --block.
    if (key == "block_rows") {
      json["block"] = absl::StrCat(report.block_rows, "x", report.block_cols);
    } else if (key != "block_cols") {
      json[key] = value;
    }
  }
  return json;
}

Json ToJson(const ServerInfo& info, bool is_server) {
  const Json fields = JsonWriter::ConvertStruct(info);
  Json json;
  for (const auto& [key, value] : fields.items()) {
    const bool is_memory_usage = key == "reserved_bytes" || key == "stored_bytes";
    if (value == "" || (!is_server && (is_memory_usage || key == "limits"))) continue;
    // The limits are top-level keys, and the budget precedes its usage.
    if (is_memory_usage) json["budget_bytes"] = info.limits.memory_bytes;
    json.update(key == "limits" ? value : Json{{key, value}});
  }
  return json;
}

Json GetServerJson(const Engine& engine) {
  if (engine.client() == nullptr) return Json::object();
  return {{"server", engine.client()->GetPinnedAddress()}};
}

Json GetTrafficJson(const Engine& engine) {
  if (engine.client() == nullptr) return Json::object();
  const Traffic traffic = engine.client()->traffic();
  return {{"sent_bytes", traffic.sent_bytes}, {"received_bytes", traffic.received_bytes}};
}

std::string FormatJson(Json value) {
  ReplaceNonFiniteNumbers(value);
  // The library escapes the C0 control characters, but not DEL and C1.
  return formats::EscapeTerminalControls(internal::DumpJson(value));
}

}  // namespace sparsewire::cli
