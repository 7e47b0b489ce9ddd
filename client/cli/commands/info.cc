// The command `info`: prints the processor and kernels of this machine or of a server.
#include <memory>

#include "client/cli/command.h"
#include "client/cli/flags/engine_flags.h"
#include "client/cli/output/printer.h"
#include "core/base/status.h"

namespace sparsewire::cli {
namespace {

class InfoCommand : public ReportingCommand {
 public:
  explicit InfoCommand(const Flags& flags) : ReportingCommand(flags), engine_flags_(flags) {}

  absl::Status Run() override {
    ASSIGN_OR_RETURN(const std::unique_ptr<Engine> engine, engine_flags_.CreateEngine());
    ASSIGN_OR_RETURN(const ServerInfo info, engine->GetInfo(engine_flags_.MakeCallOptions()));
    Json report = ToJson(info, /*is_server=*/engine->client() != nullptr);
    report.update(GetServerJson(*engine));
    return printer_.PrintReport(report);
  }

 private:
  EngineFlags engine_flags_;
};

const CommandRegistration<InfoCommand> kInfo(
    "info", "Show the processor, kernels and limits of this machine or a server");

}  // namespace
}  // namespace sparsewire::cli
