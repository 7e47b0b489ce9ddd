// Implements Flag and Flags with CLI11.
#include "client/cli/flags/flags.h"

#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <memory>

#include "absl/strings/numbers.h"
#include "core/formats/messages.h"

namespace sparsewire::cli {
namespace {

constexpr int kUsageErrorExitStatus = 2;

// An unset shell variable must not be treated as an omitted argument.
constexpr const char* kEmptyValueMessage = "the value is empty";

// Replaces CLI11's conversion, which reads 010 as octal and -1 as a large unsigned number.
template <typename T>
absl::Status ParseNumber(const std::string& text, T& value) {
  if constexpr (std::is_integral_v<T>) {
    if (absl::SimpleAtoi(text, &value)) return absl::OkStatus();
    return InvalidArgument("\"", text, "\" is not ", std::is_signed_v<T> ? "a " : "an unsigned ",
                           8 * sizeof(T), "-bit integer");
  } else {
    if (absl::SimpleAtod(text, &value) && std::isfinite(value)) return absl::OkStatus();
    return InvalidArgument("\"", text, "\" is not a finite number");
  }
}

// Omits from --help the flags that each flag requires and excludes; usage errors name them.
class HelpFormatter : public CLI::Formatter {
 public:
  std::string make_option_opts(const CLI::Option* option) const override {
    if (option->get_expected_max() == 0) return "";
    const std::string default_text = option->get_default_str();
    return absl::StrCat(" ", option->get_type_name(), default_text.empty() ? "" : "=",
                        default_text);
  }
};

// For a misspelled subcommand, CLI11 reports only that a subcommand is required, so this function
// lists the valid names instead.
std::string FormatUsageError(const CLI::App* app, const CLI::Error& error) {
  std::string command = app->get_name();
  while (!app->get_subcommands().empty()) {
    app = app->get_subcommands().front();
    absl::StrAppend(&command, " ", app->get_name());
  }
  std::vector<std::string> subcommand_names;
  for (const CLI::App* subcommand : app->get_subcommands({})) {
    subcommand_names.push_back(subcommand->get_name());
  }
  const std::string message = subcommand_names.empty()
                                  ? error.what()
                                  : "expected one of " + absl::StrJoin(subcommand_names, ", ");
  return absl::StrCat("sparsewire: ", formats::EscapeTerminalControls(message), "\nSee \"", command,
                      " --help\".\n");
}

}  // namespace

Flag Flag::SetRequired() const { return Flag(option_->required()); }

Flag Flag::SetMinimum(int minimum) const {
  return Flag(option_->check([minimum](const std::string& text) -> std::string {
    // ParseNumber() reports text that is not a number.
    if (double value = 0; !absl::SimpleAtod(text, &value) || !(value < minimum)) return "";
    return absl::StrCat("the value must be at least ", minimum, ", but is ", text);
  }));
}

Flag Flag::SetGroup(const std::string& heading) const { return Flag(option_->group(heading)); }
Flag Flag::RequireFlag(Flag other) const { return Flag(option_->needs(other.option_)); }
Flag Flag::ExcludeFlag(Flag other) const { return Flag(option_->excludes(other.option_)); }
bool Flag::is_given() const { return option_->count() > 0; }

void Flags::AddSubcommand(const std::string& name, const char* summary,
                          std::function<void(const Flags& subcommand)> declare) const {
  app_->require_subcommand(1);
  CLI::App* command = app_->add_subcommand(name, summary);
  command->group("Commands")->require_subcommand(0, 0);
  command->preparse_callback([command, declare = std::move(declare)](size_t /*argument_count*/) {
    declare(Flags(*command));
  });
}

Flag Flags::AddSwitch(const std::string& name, bool& value, const char* help) const {
  return Flag(app_->add_flag(name, value, std::string(help))->group(heading_));
}

Flag Flags::AddString(const std::string& name, std::string& value, const char* value_name,
                      const char* help) const {
  return AddOption(name, value_name, value, help, [&value](const std::string& text) {
    value = text;
    return text.empty() ? InvalidArgument(kEmptyValueMessage) : absl::OkStatus();
  });
}

Flag Flags::AddStringList(const std::string& name, std::vector<std::string>& values,
                          const char* value_name, const char* help) const {
  CLI::Option* option = app_->add_option(name, values, help)->check([](const std::string& text) {
    return std::string(text.empty() ? kEmptyValueMessage : "");
  });
  return Flag(option->type_name(value_name)->group(heading_));
}

template <typename T>
Flag Flags::AddNumber(const std::string& name, T& value, const char* help) const {
  return AddOption(name, std::is_integral_v<T> ? "N" : "X", value == 0 ? "" : absl::StrCat(value),
                   help, [&value](const std::string& text) { return ParseNumber(text, value); });
}

template Flag Flags::AddNumber(const std::string&, int&, const char*) const;
template Flag Flags::AddNumber(const std::string&, int64_t&, const char*) const;
template Flag Flags::AddNumber(const std::string&, uint64_t&, const char*) const;
template Flag Flags::AddNumber(const std::string&, double&, const char*) const;

Flag Flags::GetFlag(const std::string& name) const { return Flag(app_->get_option(name)); }

Flag Flags::AddOption(const std::string& name, const char* value_name,
                      const std::string& default_text, const std::string& help,
                      std::function<absl::Status(const std::string&)> parse) const {
  const CLI::callback_t callback = [name, parse = std::move(parse)](const CLI::results_t& texts) {
    const absl::Status status = parse(texts.front());
    if (!status.ok()) throw CLI::ValidationError(name, std::string(status.message()));
    return true;
  };
  CLI::Option* option = app_->add_option(name, callback, help);
  return Flag(option->type_name(value_name)->default_str(default_text)->group(heading_));
}

int ParseAndRun(int argc, char** argv, const std::function<void(const Flags& program)>& declare,
                const std::function<int()>& run) {
  CLI::App app("Multiplies sparse matrices, locally or on a sparsewire server.", "sparsewire");
  app.set_version_flag("--version", "sparsewire " SPARSEWIRE_VERSION);
  app.formatter(std::make_shared<HelpFormatter>());
  app.failure_message(FormatUsageError);
  declare(Flags(app));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (app.exit(error) != 0) return kUsageErrorExitStatus;
    if (std::cout.flush()) return EXIT_SUCCESS;
    std::perror("sparsewire: cannot write standard output");
    return EXIT_FAILURE;
  }
  return run();
}

}  // namespace sparsewire::cli
