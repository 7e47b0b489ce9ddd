// Starts, signals and waits for child processes, and reads a server's log and metrics.
#include "tests/support/server_process.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace sparsewire {
namespace {

constexpr std::chrono::seconds kWaitTimeout{300};
constexpr std::chrono::milliseconds kPollInterval{5};
constexpr int kSignalExitBase = 128;
constexpr int kNotFoundExitCode = 127;

std::string ReadFile(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::vector<std::string> AddDefaultPorts(std::vector<std::string> flags) {
  for (const char* flag : {"--listen", "--metrics-listen"}) {
    if (std::ranges::count(flags, flag) == 0) flags.insert(flags.end(), {flag, "127.0.0.1:0"});
  }
  return flags;
}

// Returns the value of `key` in the text or JSON "listening" line, or "" until that is logged.
std::string ParseListeningField(const std::string& log, const std::string& key) {
  const size_t line = log.find("listening");
  if (line == std::string::npos || log.find('\n', line) == std::string::npos) return "";
  const size_t begin = log.find_first_not_of("=\":", log.find(key, line) + key.size());
  return log.substr(begin, log.find_first_of(" \"", begin) - begin);
}

}  // namespace

bool WaitUntil(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kWaitTimeout;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(kPollInterval);
  }
  return true;
}

Process::Process(const std::vector<std::string>& command) {
  std::string path = std::filesystem::temp_directory_path() / "sparsewire-output-XXXXXX";
  const int output = mkstemp(path.data());
  if (output < 0) throw std::runtime_error("cannot create " + path);
  output_path_ = path;
  std::vector<char*> argv;
  for (const std::string& argument : command) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);

  // Unlike fork, vfork runs none of gRPC's fork handlers.
  const pid_t child = vfork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execvp(argv[0], argv.data());
    _exit(kNotFoundExitCode);
  }
  close(output);
  if (child < 0) throw std::runtime_error("cannot start " + command.front());
  pid_ = child;
}

Process::~Process() {
  if (running()) {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  std::error_code ignored;
  std::filesystem::remove(output_path_, ignored);
}

bool Process::running() {
  int status = 0;
  if (!exit_code_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : kSignalExitBase + WTERMSIG(status);
  }
  return !exit_code_;
}

void Process::SendSignal(int signal) {
  if (running()) kill(pid_, signal);
}

void Process::Suspend() {
  SendSignal(SIGSTOP);
  siginfo_t info{};
  waitid(P_PID, pid_, &info, WSTOPPED | WEXITED | WNOWAIT);
}

void Process::SetDescriptorLimit(int limit) const {
  rlimit limits{};
  prlimit(pid_, RLIMIT_NOFILE, nullptr, &limits);
  limits.rlim_cur = limit;
  if (prlimit(pid_, RLIMIT_NOFILE, &limits, nullptr) != 0) {
    throw std::runtime_error("cannot set RLIMIT_NOFILE");
  }
}

int Process::Wait() {
  if (!WaitUntil([this] { return !running(); })) {
    throw std::runtime_error("timeout while waiting for a process to exit:\n" + output());
  }
  return *exit_code_;
}

std::string Process::output() const { return ReadFile(output_path_); }

bool Process::WaitForOutput(const std::string& text) const {
  return WaitUntil([&] { return absl::StrContains(output(), text); });
}

bool CanMeasureResidentSize() {
#ifdef __SANITIZE_ADDRESS__
  return false;
#else
  return std::getenv("SPARSEWIRE_SERVER_COMMAND") == nullptr;
#endif
}

std::vector<std::string> MakeServerCommand(const std::vector<std::string>& flags) {
  const char* command_line = std::getenv("SPARSEWIRE_SERVER_COMMAND");
  std::vector<std::string> command =
      absl::StrSplit(command_line == nullptr ? "" : command_line, ' ', absl::SkipEmpty());
  if (command.empty()) command = {SPARSEWIRE_SERVER};
  command.insert(command.end(), flags.begin(), flags.end());
  return command;
}

ServerProcess::ServerProcess(const std::vector<std::string>& flags)
    : Process(MakeServerCommand(AddDefaultPorts(flags))) {
  WaitUntil([this] { return !ParseListeningField(output(), "rpc").empty() || !running(); });
  address_ = ParseListeningField(output(), "rpc");
  metrics_address_ = ParseListeningField(output(), "metrics");
  if (address_.empty()) throw std::runtime_error("the server did not start:\n" + output());
}

std::string ServerProcess::ScrapeMetrics() const {
  Process curl({"curl", "--silent", "--show-error", "--fail", "--noproxy", "*",
                absl::StrCat("http://", metrics_address_, "/metrics")});
  if (curl.Wait() != 0) throw std::runtime_error("the scrape failed: " + curl.output());
  return curl.output();
}

double ServerProcess::ReadMetric(const std::string& name,
                                 const std::vector<std::string>& labels) const {
  double sum = 0;
  std::istringstream lines(ScrapeMetrics());
  for (std::string line; std::getline(lines, line);) {
    const auto in_line = [&](const std::string& label) { return absl::StrContains(line, label); };
    if (line.starts_with(name + "{") && std::ranges::all_of(labels, in_line)) {
      sum += std::stod(line.substr(line.rfind(' ')));
    }
  }
  return sum;
}

int64_t ServerProcess::ReadStatusBytes(const std::string& field) const {
  const std::string status = ReadFile(absl::StrCat("/proc/", pid(), "/status"));
  return std::stoll(status.substr(status.find(field + ":") + field.size() + 1)) * 1024;
}

}  // namespace sparsewire
