// Declaration and parsing of command-line arguments. This wrapper confines CLI11, which is slow to
// compile, to one source file.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/base/status.h"
#include "sparsewire/field_list.h"
#include "sparsewire/names.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace sparsewire::cli {

// A handle to one declared argument. The setters return the handle, for chaining.
class Flag {
 public:
  explicit Flag(CLI::Option* option = nullptr) : option_(option) {}

  Flag SetRequired() const;
  Flag SetMinimum(int minimum) const;

  // Lists the flag under `heading` in --help.
  Flag SetGroup(const std::string& heading) const;

  // Makes it a usage error to give this flag without `other`, or together with `other`.
  Flag RequireFlag(Flag other) const;
  Flag ExcludeFlag(Flag other) const;

  // Whether the parsed command line contains the flag.
  bool is_given() const;

 private:
  CLI::Option* option_;
};

// The arguments of one command. Each Add method binds an argument to a variable, whose current
// value is the default. A name without leading dashes declares a positional argument, and
// `value_name` is the placeholder for the value in --help.
class Flags {
 public:
  explicit Flags(CLI::App& app, std::string heading = "Options")
      : app_(&app), heading_(std::move(heading)) {}

  // Returns a view of the same command that lists new arguments under `heading` in --help.
  Flags WithGroup(std::string heading) const { return Flags(*app_, std::move(heading)); }

  // A command that has subcommands requires exactly one. `declare` adds the subcommand's arguments.
  // It runs only for the selected subcommand, because declaring all of them takes milliseconds.
  void AddSubcommand(const std::string& name, const char* summary,
                     std::function<void(const Flags& subcommand)> declare) const;

  Flag AddSwitch(const std::string& name, bool& value, const char* help) const;
  Flag AddString(const std::string& name, std::string& value, const char* value_name,
                 const char* help) const;
  Flag AddStringList(const std::string& name, std::vector<std::string>& values,
                     const char* value_name, const char* help) const;

  // Defined for int, int64_t, uint64_t and double.
  template <typename T>
  Flag AddNumber(const std::string& name, T& value, const char* help) const;

  // The argument is one of Names<Enum>::kNames.
  template <typename Enum>
  Flag AddEnum(const std::string& name, Enum& value, const char* help) const {
    return AddOption(name, "NAME", Name(value),
                     absl::StrCat(help, ": ", absl::StrJoin(Names<Enum>::kNames, ", ")),
                     [&value](const std::string& text) {
                       ASSIGN_OR_RETURN(value, ParseEnum<Enum>(text));
                       return absl::OkStatus();
                     });
  }

  // Adds a flag for each field in the field list of `options`, except for the fields named in
  // `omitted_fields`. The field top_k becomes --top-k. Returns the new flags.
  template <HasFields Options>
  std::vector<Flag> AddFields(Options& options,
                              const std::vector<std::string>& omitted_fields = {}) const {
    std::vector<Flag> added_flags;
    ForEachField(options, [&]<typename T>(const auto& field, T& value) {
      if (std::ranges::contains(omitted_fields, field.name)) return;
      const std::string name = "--" + absl::StrReplaceAll(field.cli_name(), {{"_", "-"}});
      if constexpr (std::same_as<T, bool>) {
        added_flags.push_back(AddSwitch(name, value, field.help));
      } else if constexpr (std::same_as<T, std::string>) {
        const char* value_name = std::string(field.name).ends_with("_file") ? "FILE" : "NAME";
        added_flags.push_back(AddString(name, value, value_name, field.help));
      } else if constexpr (std::is_enum_v<T>) {
        added_flags.push_back(AddEnum(name, value, field.help));
      } else {
        added_flags.push_back(AddNumber(name, value, field.help));
      }
    });
    return added_flags;
  }

  // Returns a flag that was already added, such as "--top-k".
  Flag GetFlag(const std::string& name) const;

 private:
  Flag AddOption(const std::string& name, const char* value_name, const std::string& default_text,
                 const std::string& help,
                 std::function<absl::Status(const std::string&)> parse) const;

  CLI::App* app_;
  std::string heading_;
};

// Parses the arguments that `declare` adds, calls `run` and returns its exit status. For --help or
// --version, prints the text and returns 0. For a usage error, prints the error and returns 2.
int ParseAndRun(int argc, char** argv, const std::function<void(const Flags& program)>& declare,
                const std::function<int()>& run);

}  // namespace sparsewire::cli
