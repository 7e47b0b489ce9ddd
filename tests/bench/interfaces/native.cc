// Times operations through the library and the C++ client, and the transfer of the same number of
// bytes through plain gRPC. Each input line (see bound_operation.h) produces one JSON object.
//
//   bench_interfaces SERVER_ADDRESS SERVER_PID
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <functional>
#include <iostream>
#include <limits>
#include <stdexcept>
#include <string>
#include <string_view>

#include "absl/strings/str_format.h"
#include "tests/bench/harness.h"
#include "tests/bench/interfaces/bound_operation.h"
#include "tests/bench/wire/plain_grpc.h"
#include "tests/support/matrices.h"
#include "tests/support/server_process.h"

namespace sparsewire {
namespace {

constexpr std::string_view kPlainServerFlag = "--serve-plain-grpc";

double GetCpuSeconds(pid_t process) {
  clockid_t clock{};
  timespec now{};
  if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &now) != 0) {
    throw std::runtime_error("cannot read the CPU clock of process " + std::to_string(process));
  }
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

// Returns the CPU time of one call, from the fastest of three batches, like measure_seconds() in
// timing.py. Adds the CPU time of process `server_pid` unless it is 0.
double MeasureSeconds(const std::function<void()>& function, pid_t server_pid = 0) {
  constexpr double kMinBatchSeconds = 0.005;
  const auto read_clock = [&] {
    return GetCpuSeconds(getpid()) + (server_pid != 0 ? GetCpuSeconds(server_pid) : 0);
  };
  double min_seconds = std::numeric_limits<double>::infinity();
  for (int batch_count = 0, batch_size = 1; batch_count < 3;) {
    const double start = read_clock();
    for (int run = 0; run < batch_size; ++run) function();
    if (const double seconds = read_clock() - start; seconds < kMinBatchSeconds) {
      batch_size *= 2;
      batch_count = 0;
    } else {
      min_seconds = std::min(min_seconds, seconds / batch_size);
      ++batch_count;
    }
  }
  return min_seconds;
}

// Returns how much `function` increases the peak resident set size.
int64_t MeasurePeakBytes(const std::function<void()>& function) {
  malloc_trim(0);
  bench::ResetPeakResidentBytes();
  const int64_t initial_bytes = bench::GetPeakResidentBytes();
  function();
  return bench::GetPeakResidentBytes() - initial_bytes;
}

struct Connections {
  Client client;
  pid_t server_pid;
  PlainGrpcClient plain_client;
  pid_t plain_pid;
};

void MeasureAndPrint(const BoundOperation& calls, Connections& connections) {
  auto& [client, server_pid, plain_client, plain_pid] = connections;
  int64_t nnz = 0;
  const int64_t peak_bytes = MeasurePeakBytes([&] { nnz = calls.library(); });
  const Traffic before = client.traffic();
  if (calls.rpc() != nnz) throw std::runtime_error("RPC and the library return different nnz");
  const Traffic transferred{client.traffic().sent_bytes - before.sent_bytes,
                            client.traffic().received_bytes - before.received_bytes};
  const auto transfer_bytes = [&] {
    Buffer<std::byte> reply(transferred.received_bytes);
    plain_client.TransferBytes(transferred, reply.data());
  };
  std::cout << absl::StrFormat(
                   R"({"nnz": %d, "peak_bytes": %d, "library": %g, "rpc": %g, "plain_grpc": %g})",
                   nnz, peak_bytes, MeasureSeconds(calls.library),
                   MeasureSeconds(calls.rpc, server_pid), MeasureSeconds(transfer_bytes, plain_pid))
            << '\n';
}

void ProcessInputLines(const char* program, const char* address, pid_t pid) {
  const Process plain_server({program, std::string(kPlainServerFlag)});
  WaitUntil([&] { return plain_server.output().ends_with('\n'); });
  const std::string port = std::to_string(std::stoi(plain_server.output()));
  Connections connections{GetValueOrThrow(Client::Connect(address)), pid,
                          PlainGrpcClient("127.0.0.1:" + port), plain_server.pid()};

  for (std::string line; std::getline(std::cin, line);) {
    MeasureAndPrint(BindOperation(connections.client, line), connections);
    std::cout.flush();
  }
}

}  // namespace
}  // namespace sparsewire

int main(int argc, char** argv) {
  if (argc == 2 && argv[1] == sparsewire::kPlainServerFlag) {
    sparsewire::ServePlainGrpc();
  } else if (argc == 3) {
    sparsewire::ProcessInputLines(argv[0], argv[1], std::stoi(argv[2]));
  } else {
    return 2;
  }
}
