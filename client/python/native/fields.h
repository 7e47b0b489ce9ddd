// Derives Python's keyword arguments and record classes from the field lists of the C++ structs.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>

#include "sparsewire/client_fields.h"

namespace sparsewire::python {

namespace nb = nanobind;

inline bool IsKeyword(nb::handle name, const char* expected) {
  return PyUnicode_CompareWithASCIIString(name.ptr(), expected) == 0;
}

// These convert the `value` of the keyword `name`. A value of the wrong type raises TypeError.
void ReadValue(const char* name, nb::handle value, bool& result);
void ReadValue(const char* name, nb::handle value, int& result);
void ReadValue(const char* name, nb::handle value, int64_t& result);
void ReadValue(const char* name, nb::handle value, double& result);
void ReadValue(const char* name, nb::handle value, std::string& result);

template <typename Enum>
  requires std::is_enum_v<Enum>
void ReadValue(const char* name, nb::handle value, Enum& result) {
  std::string text;
  ReadValue(name, value, text);
  const absl::StatusOr<Enum> parsed = ParseEnum<Enum>(text);
  if (!parsed.ok()) throw nb::value_error(std::string(parsed.status().message()).c_str());
  result = *parsed;
}

template <typename T>
void ReadValue(const char* name, nb::handle value, std::optional<T>& result) {
  ReadValue(name, value, result.emplace());
}

// Assigns `value` to the field `name` of one of the `options` structs. None keeps the default.
// Raises TypeError if no struct has that field.
template <typename... Options>
void ReadKeyword(nb::handle name, nb::handle value, Options&... options) {
  bool found = false;
  [[maybe_unused]] const auto read_field = [&]<typename T>(const auto& field, T& member) {
    if (found || !IsKeyword(name, field.python_name())) return;
    found = true;
    if (value.is_none()) return;
    ReadValue(field.python_name(), value, member);
    if constexpr (std::is_same_v<T, bool>) member ^= field.aliases.python_negation != nullptr;
  };
  (ForEachField(options, read_field), ...);
  if (!found) nb::raise_type_error("unexpected option %s", nb::repr(name).c_str());
}

// These return an instance of the Python class with the same name.
nb::object ToRecord(const ServerInfo& info);
nb::object ToRecord(const TunedProfile& profile);

// Defines Report and SpMMReport, which are converted to records only on request, get_machine_info()
// and the functions that describe the field lists and validate keywords.
void BindRecords(nb::module_& module);

}  // namespace sparsewire::python
