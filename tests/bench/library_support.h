// Helpers for the benchmark programs that call sparsewire. They are separate from harness.h because
// the programs for the reference libraries do not link Abseil.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_split.h"
#include "tests/bench/harness.h"

namespace sparsewire::bench {

template <typename T>
T GetValueOrExit(absl::StatusOr<T> result) {
  if (!result.ok()) ExitWithError(result.status().ToString());
  return *std::move(result);
}

using Settings = std::map<std::string, std::string>;

// Parses a comma-separated list of NAME or NAME=VALUE. The variant "default" has no settings.
inline Settings ParseVariant(const std::string& variant) {
  Settings settings;
  for (const absl::string_view setting : absl::StrSplit(variant, ',')) {
    settings.insert(std::pair<std::string, std::string>(absl::StrSplit(setting, '=')));
  }
  settings.erase("default");
  return settings;
}

}  // namespace sparsewire::bench
