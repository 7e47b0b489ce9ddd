// Sets a field of an options struct by name, so that Python can define a benchmark's C++ call.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "sparsewire/field_list.h"
#include "sparsewire/names.h"

namespace sparsewire::bench {

// `text` is a number, 0 or 1 for a bool, or the name of an enumerator.
template <typename T>
void ParseOption(const std::string& text, T& value) {
  if constexpr (std::is_enum_v<T>) {
    value = ParseEnum<T>(text).value();
  } else if constexpr (std::is_arithmetic_v<T>) {
    value = static_cast<T>(std::stod(text));
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = text;
  } else {
    ParseOption(text, value.emplace());
  }
}

template <HasFields Options>
void SetOption(std::string_view name, const std::string& text, Options& options) {
  bool is_found = false;
  ForEachField(options, [&](const auto& field, auto& value) {
    if (field.name != name) return;
    ParseOption(text, value);
    is_found = true;
  });
  if (!is_found) throw std::invalid_argument("unknown option " + std::string(name));
}

}  // namespace sparsewire::bench
