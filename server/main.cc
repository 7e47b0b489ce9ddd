// sparsewire-server: parses flags and environment variables, then runs the server or a health
// check.
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "server/config.h"
#include "server/rpc/health.h"
#include "server/server.h"
#include "server/telemetry/log.h"
#include "sparsewire/executor.h"
#include "sparsewire/machine.h"

namespace sparsewire::server {
namespace {

constexpr int kMaxCount = 4096;
constexpr double kMaxSeconds = 1e9;
constexpr int64_t kMinMemoryLimit = int64_t{4} << 20;
constexpr int64_t kMaxMemoryLimit = int64_t{1} << 50;

// The default --memory-limit, as a percentage of the machine's memory. The remainder is for the
// process's code and stacks, gRPC's buffers and the operating system.
constexpr int64_t kDefaultMemoryPercent = 75;

// Converts a size with a unit to a byte count. CLI11 parses the unit, but not a fractional amount
// such as 1.5GiB.
std::string ConvertSizeToBytes(const std::string& size) {
  const size_t amount_length = std::min(size.find_first_not_of("0123456789."), size.size());
  std::string unit = "1" + size.substr(amount_length);
  double amount = 0;
  if (!absl::SimpleAtod(size.substr(0, amount_length), &amount) ||
      !CLI::AsSizeValue(/*kb_is_1000=*/true)(unit).empty()) {
    throw CLI::ValidationError(size + " is not a size, such as 2GiB");
  }
  return absl::StrFormat("%.0f", amount * std::stod(unit));
}

// Adds flags to a CLI11 application, each with its type name and range check.
class FlagBuilder {
 public:
  explicit FlagBuilder(CLI::App& app) : app_(app) {}

  template <typename T>
  CLI::Option* Add(const std::string& name, T& value, const char* type, const char* help) {
    return app_.add_option("--" + name, value, help)->type_name(type)->capture_default_str();
  }

  // An empty path, as from an unset shell variable, would silently disable the feature.
  void AddFile(const std::string& name, std::string& path, const char* help,
               const char* type = "FILE") {
    Add(name, path, type, help)->check([](const std::string& text) {
      return text.empty() ? "the path is empty" : "";
    });
  }

  void AddSwitch(const std::string& name, bool& value, const char* help) {
    app_.add_flag("--" + name, value, help);
  }

  void AddCount(const std::string& name, int& value, int minimum, const char* help) {
    Add(name, value, "N", help)->check(CLI::Range(minimum, kMaxCount).description(""));
  }

  void AddSeconds(const std::string& name, double& value, double minimum, const char* help) {
    // CLI::Range accepts NaN.
    Add(name, value, "SECONDS", help)->check([minimum](const std::string& text) {
      double seconds = 0;
      const bool valid =
          absl::SimpleAtod(text, &seconds) && seconds >= minimum && seconds <= kMaxSeconds;
      return valid ? ""
                   : absl::StrFormat("%s is not in the range %g to %g", text, minimum, kMaxSeconds);
    });
  }

 private:
  CLI::App& app_;
};

void AddServingFlags(FlagBuilder flags, Config& config) {
  flags.Add("listen", config.listen, "HOST:PORT", "RPC address; port 0 selects a free port");
  flags.Add("metrics-listen", config.metrics_listen, "HOST:PORT", "Prometheus address, or off");
  flags.AddCount("threads", config.threads, 1, "Maximum thread count of one call");
  flags
      .Add("memory-limit", config.memory_limit, "SIZE",
           "Memory budget for calls and stored objects, such as 2GiB")
      ->transform(ConvertSizeToBytes)
      ->check(CLI::Range(kMinMemoryLimit, kMaxMemoryLimit).description(""));
  flags.AddFile("profile", config.profile, "Machine profile written by `sparsewire tune`");
  flags.AddFile("state-dir", config.state_dir,
                "Keep this machine's profile here, and tune at startup if there is none",
                "DIRECTORY");
  flags.AddSwitch("no-counters", config.no_counters, "Do not read hardware performance counters");
  flags.AddSwitch("emulated", config.emulated,
                  "Label reports and metrics as measured under an emulator");
  flags.Add("log-format", config.log_format, "FORMAT", "Format of the log on standard error")
      ->check(CLI::IsMember({"text", "json"}));
  flags
      .Add("log-level", config.log_level, "LEVEL",
           "Minimum severity; warning logs only failed calls")
      ->check(CLI::IsMember({"info", "warning", "error", "off"}));
}

void AddSecurityFlags(FlagBuilder flags, Config& config) {
  flags.AddFile("tls-cert", config.tls_cert, "Serve TLS with this PEM certificate");
  flags.AddFile("tls-key", config.tls_key, "Private key of --tls-cert");
  flags.AddFile("tls-client-ca", config.tls_client_ca,
                "Require a client certificate signed by this CA");
  flags.AddFile("token-file", config.token_file, "Require the bearer token in this file");
  flags.AddSwitch("insecure", config.insecure,
                  "Allow a non-loopback --listen address without authentication");
}

void AddLimitFlags(FlagBuilder flags, Config& config) {
  constexpr double kMinTimeoutSeconds = 0.01;
  flags.AddCount("max-calls", config.max_calls, 1, "Maximum number of concurrent calls");
  flags.AddCount("max-queue", config.max_queue, 0, "Maximum number of calls that wait for memory");
  flags.AddSeconds("queue-timeout", config.queue_timeout, 0,
                   "Maximum time that a call waits for memory");
  flags.AddSeconds("stall-timeout", config.stall_timeout, kMinTimeoutSeconds,
                   "Cancel a call whose client neither sends nor reads for this long");
  flags.AddSeconds("store-timeout", config.store_timeout, kMinTimeoutSeconds,
                   "Expire a stored matrix or plan that is unused for this long");
  flags.AddSeconds("drain-timeout", config.drain_timeout, 0,
                   "Maximum time that active calls may continue after SIGTERM");
}

std::string GetVariableName(const CLI::Option& option) {
  return absl::AsciiStrToUpper(
      absl::StrReplaceAll("sparsewire-" + option.get_single_name(), {{"-", "_"}}));
}

// Returns the Levenshtein distance.
size_t ComputeEditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char a_char : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t substitution = diagonal + (a_char == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, substitution}));
    }
  }
  return row.back();
}

// Rejects an environment variable whose name is a misspelling of a flag's. Other SPARSEWIRE_*
// variables are allowed, because the CLI reads some and Kubernetes defines some for each Service.
void RejectMisspelledVariables(const std::vector<CLI::Option*>& options) {
  constexpr size_t kMaxEditDistance = 2;
  std::set<std::string> known_names;
  for (const CLI::Option* option : options) known_names.insert(GetVariableName(*option));
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (known_names.contains(name)) continue;
    for (const std::string& known_name : known_names) {
      if (ComputeEditDistance(absl::AsciiStrToUpper(name), known_name) > kMaxEditDistance) continue;
      throw CLI::ValidationError(name,
                                 "unknown environment variable; did you mean " + known_name + "?");
    }
  }
}

// Sets `option` from its SPARSEWIRE_* variable unless the flag was given. CLI11's envname() ignores
// an invalid value since version 2.4, which would leave a mistyped limit at its default.
void ReadFromEnvironment(CLI::Option& option) {
  const std::string variable = GetVariableName(option);
  const char* value = std::getenv(variable.c_str());
  if (option.count() > 0 || value == nullptr || *value == '\0') return;
  try {
    option.add_result(value)->run_callback();
  } catch (const CLI::ParseError& error) {
    throw CLI::ValidationError(variable, error.what());
  }
}

int Main(int argc, char** argv) {
  const MachineInfo& machine = GetMachineInfo();
  Config config{.threads = GetDefaultExecutor().max_concurrency(),
                .memory_limit = machine.memory_bytes / 100 * kDefaultMemoryPercent};
  bool check_health = false;

  CLI::App app("Serves sparse matrix products over gRPC.", "sparsewire-server");
  app.footer("Each flag has an environment variable: --memory-limit is SPARSEWIRE_MEMORY_LIMIT.");
  AddServingFlags(FlagBuilder(app), config);
  AddSecurityFlags(FlagBuilder(app), config);
  AddLimitFlags(FlagBuilder(app), config);
  const auto is_setting = [&](CLI::Option* option) { return option != app.get_help_ptr(); };
  app.callback([settings = app.get_options(is_setting)] {
    RejectMisspelledVariables(settings);
    for (CLI::Option* option : settings) ReadFromEnvironment(*option);
  });
  app.set_version_flag("--version", machine.version);
  app.add_flag("--check-health", check_health,
               "Exit 0 if the server that the other flags describe is serving");
  CLI11_PARSE(app, argc, argv);

  ConfigureLog(config);
  const absl::Status status = check_health ? CheckHealth(config) : RunServer(config);
  if (status.ok()) return EXIT_SUCCESS;
  LogLine("failed").AddText("error", status.message()).Write(Severity::kError);
  return EXIT_FAILURE;
}

}  // namespace
}  // namespace sparsewire::server

int main(int argc, char** argv) { return sparsewire::server::Main(argc, argv); }
