// Converts keyword values to C++, and structs with field lists to Python records. The build passes
// DescribeRecords() to generate_records.py, which writes the record classes.
#include "client/python/native/fields.h"

#include <cxxabi.h>
#include <nanobind/stl/string.h>

#include <cstdlib>
#include <memory>
#include <optional>
#include <typeinfo>
#include <vector>

#include "sparsewire/bench_options.h"

namespace sparsewire::python {
namespace {

template <typename T>
void CastValue(const char* name, nb::handle value, const char* expected, T& result) {
  if (nb::try_cast(value, result)) return;
  nb::raise_type_error("%s must be %s, not %s", name, expected, nb::repr(value).c_str());
}

template <typename T>
constexpr bool kIsOptional = false;
template <typename T>
constexpr bool kIsOptional<std::optional<T>> = true;

template <typename T>
constexpr bool kIsVector = false;
template <typename T>
constexpr bool kIsVector<std::vector<T>> = true;

// Returns the name of the Python class for `Struct`: its C++ name without the namespace.
template <typename Struct>
std::string GetClassName() {
  if (std::is_same_v<Struct, KernelInfo>) return "Kernel";
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(typeid(Struct).name(), nullptr, nullptr, nullptr), std::free);
  const std::string name = demangled.get();
  return name.substr(name.rfind(':') + 1);
}

// Calls `visitor(name, help, value)` for each listed field, with flattened structs expanded.
template <typename Struct, typename Visitor>
void ForEachListedAttribute(const Struct& object, const Visitor& visitor) {
  ForEachField(object, [&]<typename T>(const auto& field, const T& value) {
    if constexpr (std::is_same_v<T, std::optional<Speedup>>) {
      // Python shows a speedup as a number, and its baseline as a separate attribute.
      visitor(field.name, field.help, value.transform([](const Speedup& s) { return s.ratio; }));
      visitor("baseline", "How the speedup was measured: sampled, full or none",
              value ? value->baseline : Baseline::kNone);
    } else {
      if constexpr (HasFields<T>) {
        if (field.aliases.flatten) return ForEachListedAttribute(value, visitor);
      }
      visitor(field.name, field.help, value);
    }
  });
}

// The same for all attributes of the Python record.
template <typename Struct, typename Visitor>
void ForEachAttribute(const Struct& object, const Visitor& visitor) {
  ForEachListedAttribute(object, visitor);
  if constexpr (std::is_same_v<Struct, MachineInfo>) {
    visitor("spmm_kernels", "The SpMM kernels that the processor supports", GetSpMMKernelInfo());
    visitor("profile", "The name of the active machine profile", GetProfileName(nullptr));
    visitor("device", "The GPU of the backend cuda, or why it is disabled", GetDeviceDescription());
  }
}

template <typename T>
nb::object ToPython(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return nb::str(Name(value));
  } else if constexpr (kIsOptional<T>) {
    return value ? ToPython(*value) : nb::none();
  } else if constexpr (kIsVector<T>) {
    nb::list list;
    for (const auto& element : value) list.append(ToPython(element));
    return list;
  } else if constexpr (std::is_same_v<T, PhaseSeconds>) {
    nb::dict seconds;
    for (size_t i = 0; i < value.size(); ++i) seconds[Names<Phase>::kNames[i]] = value[i];
    return seconds;
  } else if constexpr (HasFields<T>) {
    static const std::string class_name = GetClassName<T>();
    nb::dict attributes;
    ForEachAttribute(value, [&](const char* name, const char* /*help*/, const auto& attribute) {
      attributes[name] = ToPython(attribute);
    });
    return nb::module_::import_("sparsewire._records").attr(class_name.c_str())(**attributes);
  } else {
    return nb::cast(value);
  }
}

// Returns the name of the base class of the record for `Struct`, or "" if it has none.
template <typename Struct>
std::string GetBaseClassName() {
  if constexpr (HasBaseFields<Struct>) return GetClassName<typename Fields<Struct>::Base>();
  return std::is_same_v<Struct, ServerInfo> ? GetClassName<MachineInfo>() : "";
}

// Returns the Python annotation for T, and adds each record class that it uses to `records`.
template <typename T>
std::string DescribeType(nb::dict& records, bool is_list_element = false) {
  if constexpr (std::is_enum_v<T> || std::is_same_v<T, std::string>) {
    return "str";
  } else if constexpr (kIsOptional<T>) {
    return DescribeType<typename T::value_type>(records) + " | None";
  } else if constexpr (kIsVector<T>) {
    return "list[" + DescribeType<typename T::value_type>(records, true) + "]";
  } else if constexpr (std::is_same_v<T, PhaseSeconds>) {
    return "dict[str, float]";
  } else if constexpr (HasFields<T>) {
    nb::list attributes;
    ForEachAttribute(T{}, [&]<typename Value>(const char* name, const char* help, const Value&) {
      attributes.append(nb::make_tuple(name, DescribeType<Value>(records), help));
    });
    const std::string name = GetClassName<T>();
    records[name.c_str()] = nb::make_tuple(GetBaseClassName<T>(), is_list_element, attributes);
    return name;
  } else {
    static_assert(std::is_arithmetic_v<T>);
    if (std::is_same_v<T, bool>) return "bool";
    return std::is_integral_v<T> ? "int" : "float";
  }
}

// Returns {class name: (base class, is a list element, [(attribute, annotation, help)])}. Each
// class follows the classes that it uses.
nb::dict DescribeRecords() {
  nb::dict records;
  DescribeType<Report>(records);
  DescribeType<SpMMReport>(records);
  DescribeType<MachineInfo>(records);
  DescribeType<ServerInfo>(records);
  DescribeType<TunedProfile>(records);
  return records;
}

// Returns {struct name: [keyword]}.
template <typename... Options>
nb::dict ListKeywords() {
  const auto list_field_names = []<typename Struct>(const Struct&) {
    nb::list names;
    ForEachField<Struct>([&](const auto& field) { names.append(field.python_name()); });
    return names;
  };
  nb::dict keywords;
  ((keywords[GetClassName<Options>().c_str()] = list_field_names(Options{})), ...);
  return keywords;
}

}  // namespace

void ReadValue(const char* name, nb::handle value, bool& result) {
  // Comparison, unlike truth testing, accepts NumPy's booleans, 0 and 1, but not "false".
  for (const bool candidate : {true, false}) {
    const int is_equal = PyObject_RichCompareBool(value.ptr(), nb::bool_(candidate).ptr(), Py_EQ);
    if (is_equal < 0) PyErr_Clear();
    if (is_equal <= 0) continue;
    result = candidate;
    return;
  }
  nb::raise_type_error("%s must be True or False, not %s", name, nb::repr(value).c_str());
}

void ReadValue(const char* name, nb::handle value, int& result) {
  CastValue(name, value, "a 32-bit integer", result);
}

void ReadValue(const char* name, nb::handle value, int64_t& result) {
  CastValue(name, value, "a 64-bit integer", result);
}

void ReadValue(const char* name, nb::handle value, double& result) {
  CastValue(name, value, "a number", result);
}

void ReadValue(const char* name, nb::handle value, std::string& result) {
  CastValue(name, value, "a string", result);
}

nb::object ToRecord(const ServerInfo& info) { return ToPython(info); }
nb::object ToRecord(const TunedProfile& profile) { return ToPython(profile); }

void BindRecords(nb::module_& module) {
  nb::class_<Report>(module, "Report").def("to_record", ToPython<Report>);
  nb::class_<SpMMReport>(module, "SpMMReport").def("to_record", ToPython<SpMMReport>);
  module.def("get_machine_info", [] { return ToPython(GetMachineInfo()); });
  module.def("describe_records", DescribeRecords);
  module.def("read_flag", [](const char* name, nb::handle value) {
    bool flag = false;
    ReadValue(name, value, flag);
    return flag;
  });
  module.def("validate_layout_keywords", [](const nb::dict& keywords) {
    SpMMLayoutOptions options;
    for (const auto& [name, value] : keywords) ReadKeyword(name, value, options);
  });
  module.def(
      "list_keywords",
      ListKeywords<SpGEMMOptions, SpMMLayoutOptions, SpMMRunOptions, ClientOptions, BenchOptions>);
}

}  // namespace sparsewire::python
