// Runs sparsewire-server and other programs as child processes, for tests and benchmarks.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace sparsewire {

// Polls `condition` until it is true. Returns false after a timeout that is long enough for an
// emulator under load.
bool WaitUntil(const std::function<bool()>& condition);

// A child process whose output is written to a file. It is killed when this object is destroyed or
// the parent process exits.
class Process {
 public:
  explicit Process(const std::vector<std::string>& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  bool running();
  void SendSignal(int signal);

  // Sends SIGSTOP, and waits until all threads have stopped. SIGCONT resumes them.
  void Suspend();

  // Sets the soft limit on open file descriptors.
  void SetDescriptorLimit(int limit) const;

  // Returns the exit code, or 128 plus the number of the terminating signal. Throws on timeout.
  int Wait();

  // Standard output and error so far.
  std::string output() const;

  // Returns whether output() comes to contain `text`.
  bool WaitForOutput(const std::string& text) const;

 private:
  std::filesystem::path output_path_;
  pid_t pid_ = 0;
  std::optional<int> exit_code_;
};

// Returns the command in SPARSEWIRE_SERVER_COMMAND, or this build's server if that variable is
// unset, followed by `flags`.
std::vector<std::string> MakeServerCommand(const std::vector<std::string>& flags = {});

// Returns false if the server's resident size includes an emulator's or a sanitizer's memory.
bool CanMeasureResidentSize();

// A server that is listening, on free loopback ports unless `flags` set others. The constructor
// throws with the server's output if it does not start.
class ServerProcess : public Process {
 public:
  explicit ServerProcess(const std::vector<std::string>& flags = {});

  const std::string& address() const { return address_; }
  const std::string& metrics_address() const { return metrics_address_; }

  // Returns the response of /metrics.
  std::string ScrapeMetrics() const;

  // Returns the sum of the series named `name` whose lines contain all of `labels`, as in
  // `status="OK"`.
  double ReadMetric(const std::string& name, const std::vector<std::string>& labels = {}) const;

  // Returns a size in bytes from /proc/PID/status, such as VmRSS or VmHWM.
  int64_t ReadStatusBytes(const std::string& field) const;

 private:
  std::string address_;
  std::string metrics_address_;
};

}  // namespace sparsewire
