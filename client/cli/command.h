// The interface and the registry of the CLI's commands. Each command is defined in a file under
// commands/, as a subclass of Command and a static CommandRegistration.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "client/cli/flags/flags.h"

namespace sparsewire::cli {

// The constructor of a subclass takes `const Flags&`, and binds its arguments to data members.
class Command {
 public:
  Command() = default;
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  virtual ~Command() = default;

  // Called after the command line is parsed.
  virtual absl::Status Run() = 0;

  // Called if Run() fails, in addition to printing the message on standard error.
  virtual void ReportError(const absl::Status& /*error*/) {}
};

struct CommandInfo {
  const char* summary;
  std::function<std::unique_ptr<Command>(const Flags&)> create;
};

// Returns the registered commands, keyed by name.
inline std::map<std::string, CommandInfo>& GetCommandRegistry() {
  static std::map<std::string, CommandInfo> commands;
  return commands;
}

template <typename CommandType>
struct CommandRegistration {
  CommandRegistration(const char* name, const char* summary) {
    GetCommandRegistry()[name] = {
        summary, [](const Flags& flags) { return std::make_unique<CommandType>(flags); }};
  }
};

}  // namespace sparsewire::cli
