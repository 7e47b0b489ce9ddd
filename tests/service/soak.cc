// soak [CALLS [CLIENTS]]: runs concurrent clients against real servers on loopback, through a
// crash, mixed calls, heap fragmentation, a connection flood and rolling restarts.
//
// Fails on a wrong result, an unexpected error, a crash, a store that is not empty at the end of a
// phase, or a resident size that grows or exceeds the memory limit.
#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "sparsewire/client.h"
#include "tests/service/raw_call.h"
#include "tests/service/soak_workload.h"
#include "tests/support/matrices.h"
#include "tests/support/server_process.h"

namespace sparsewire {
namespace {

constexpr int64_t kMemoryLimitBytes = 128 * kMiB;

// The server is killed in round 0, and round 1 warms up its replacement.
constexpr int kRoundCount = 5;
constexpr int kWarmUpRound = 1;

// The memory that malloc and gRPC retain varies by about this much between rounds. A leak of 400
// bytes per call would exceed it in a full run.
constexpr int64_t kMaxGrowthBytes = 24 * kMiB;

constexpr char kFailurePrefix[] = "FAILURE: ";

class Soak {
 public:
  Soak(int call_count, int client_count) : call_count_(call_count), client_count_(client_count) {}

  // Returns whether the run passed.
  bool Run() {
    StartServer(servers_[0]);
    RunMixedRounds();
    RunFragmentation();
    RunConnectionFlood();
    CheckPeakResidentSize();
    RunRollingRestarts();
    for (auto& server : servers_) StopServer(*server);
    for (const auto& [outcome, count] : outcomes_) std::cout << count << "\t" << outcome << "\n";
    return std::ranges::none_of(
        outcomes_, [](const auto& outcome) { return outcome.first.starts_with(kFailurePrefix); });
  }

 private:
  ServerProcess& server() { return *servers_[0]; }

  // Reuses the address of the server that `slot` holds, if any.
  void StartServer(std::optional<ServerProcess>& slot) {
    const std::string address = slot ? slot->address() : "127.0.0.1:0";
    slot.emplace(std::vector<std::string>{"--listen", address, "--memory-limit",
                                          absl::StrCat(kMemoryLimitBytes), "--stall-timeout", "3"});
    idle_resident_bytes_ = slot->ReadStatusBytes("VmRSS");
  }

  void StopServer(ServerProcess& process) {
    process.SendSignal(SIGTERM);
    if (process.Wait() != 0) RecordFailure("the server did not exit with 0");
  }

  // Starts `thread_count` threads, each with its own client and seed.
  std::vector<std::jthread> StartClients(
      const std::string& address, int thread_count,
      const std::function<void(const Client&, std::mt19937&)>& body) {
    std::vector<std::jthread> threads;
    for (int i = 0; i < thread_count; ++i) {
      threads.emplace_back([address, body, seed = next_seed_++] {
        std::mt19937 random(seed);
        body(GetValueOrThrow(Client::Connect(address)), random);
      });
    }
    return threads;
  }

  void RunMixedRounds() {
    std::vector<int64_t> resident_bytes;
    for (int round = 0; round < kRoundCount; ++round) {
      RunMixedRound(call_count_ / kRoundCount, /*kill_server=*/round == 0);
      CheckStoreIsEmpty();
      resident_bytes.push_back(server().ReadStatusBytes("VmRSS"));
      std::cout << "resident after round " << round + 1 << ": " << resident_bytes.back() / kMiB
                << " MiB\n";
    }
    if (resident_bytes.back() > resident_bytes[kWarmUpRound] + kMaxGrowthBytes) {
      RecordFailure("the resident size grew");
    }
  }

  void RunMixedRound(int call_count, bool kill_server) {
    const std::string address = server().address();
    std::atomic<int> started_count = 0;
    const auto threads =
        StartClients(address, client_count_, [&](const Client& client, std::mt19937& random) {
          while (started_count++ < call_count) {
            const auto [kind, status] = workload_.RunRandomCall(client, address, random);
            if (kill_server && (absl::IsUnavailable(status) || absl::IsNotFound(status))) {
              RecordOutcome("failed during the outage");
            } else {
              RecordStatus(kind, status);
            }
          }
        });
    if (!kill_server) return;
    WaitUntil([&] { return started_count > call_count / 2; });
    KillServerDuringDownload();
    StartServer(servers_[0]);
  }

  void KillServerDuringDownload() {
    const Client client = GetValueOrThrow(Client::Connect(server().address(), {.max_attempts = 1}));
    const auto kill_server = [&](double progress_fraction) {
      if (progress_fraction > 0) server().SendSignal(SIGKILL);
      return absl::OkStatus();
    };
    const auto product =
        client.SpGEMM(MakeOnes(12'000, 1), MakeOnes(1, 12'000), {}, {.on_progress = kill_server});
    if (absl::IsUnavailable(product.status())) {
      RecordOutcome("killed during a download, with no matrix returned");
    } else {
      RecordFailure("killing the server returned " + product.status().ToString());
    }
    server().SendSignal(SIGKILL);
    server().Wait();
  }

  // Fills the store with matrices of mixed sizes, and releases most of them at random whenever it
  // is full. Alternate fills use matrices that are too large for the gaps which that leaves in the
  // heap.
  void RunFragmentation() {
    const std::array<std::vector<CsrMatrix>, 2> matrices = {
        std::vector{MakeOnes(2, 1000), MakeOnes(25, 1000), MakeOnes(100, 1000),
                    MakeOnes(200, 1000)},
        std::vector{MakeOnes(500, 1000), MakeOnes(1500, 1000)}};
    const Client client = GetValueOrThrow(Client::Connect(server().address()));
    std::mt19937 random(next_seed_++);
    std::vector<StoredMatrix> stored_matrices;
    for (int fill = 0; fill < 4 + call_count_ / 2000; ++fill) {
      const std::vector<CsrMatrix>& choices = matrices[fill % 2];
      while (true) {
        const auto stored = client.Store(choices[random() % choices.size()]);
        if (GetErrorReason(stored.status()) == error_reason::kStoreFull) break;
        RecordStatus("stores of mixed sizes", stored.status());
        if (!stored.ok()) break;
        stored_matrices.push_back(*stored);
      }
      std::erase_if(stored_matrices, [&](const StoredMatrix&) { return random() % 6 != 0; });
    }
    stored_matrices.clear();
    CheckStoreIsEmpty();
  }

  // A connected client must be served during each flood, and a new client after it.
  void RunConnectionFlood() {
    constexpr int kDescriptorLimit = 256;
    std::mt19937 random(next_seed_++);
    server().SetDescriptorLimit(kDescriptorLimit);
    for (int flood = 0; flood < 3 + call_count_ / 10'000; ++flood) {
      const Client client = GetValueOrThrow(Client::Connect(server().address()));
      RecordStatus("calls after a flood", workload_.RunLocalProduct(client, random));
      const auto connections = OpenIdleConnections(server().address(), kDescriptorLimit + 50);
      if (!server().WaitForOutput("connection_rejected")) {
        RecordFailure("no connection was rejected");
      }
      RecordStatus("calls during a flood", workload_.RunLocalProduct(client, random));
      server().ScrapeMetrics();  // Throws on failure.
    }
    CheckStoreIsEmpty();
  }

  // Restarts two servers in turn, each as soon as the other is listening. No call may fail.
  void RunRollingRestarts() {
    StartServer(servers_[1]);
    std::atomic<bool> is_finished = false;
    std::atomic<int> finished_count = 0;
    const auto threads = StartClients(
        absl::StrCat("ipv4:", servers_[0]->address(), ",", servers_[1]->address()),
        std::min(client_count_, 4), [&](const Client& client, std::mt19937& random) {
          for (; !is_finished; ++finished_count) {
            RecordStatus("calls during restarts", workload_.RunLocalProduct(client, random));
          }
        });
    for (int restart = 0; restart < 4 + call_count_ / 5000; ++restart) {
      WaitUntil([&, initial_count = finished_count.load()] {
        return finished_count > initial_count + 50;
      });
      StopServer(*servers_[restart % 2]);
      StartServer(servers_[restart % 2]);
    }
    is_finished = true;
  }

  // --store-timeout is an hour, so expiry cannot hide a leaked object.
  void CheckStoreIsEmpty() {
    if (!WaitUntil([&] { return server().ReadMetric("sparsewire_memory_reserved_bytes") == 0; }) ||
        server().ReadMetric("sparsewire_stored_objects") != 0) {
      RecordFailure("objects stayed stored, or memory stayed reserved");
    }
  }

  void CheckPeakResidentSize() {
    const int64_t peak_bytes = server().ReadStatusBytes("VmHWM");
    const int64_t max_bytes = idle_resident_bytes_ + kMemoryLimitBytes * 11 / 10;
    std::cout << "peak resident: " << peak_bytes / kMiB << " MiB of " << max_bytes / kMiB
              << " MiB allowed\n";
    if (CanMeasureResidentSize() && peak_bytes > max_bytes) {
      RecordFailure("the resident size exceeded the memory limit");
    }
  }

  void RecordOutcome(const std::string& outcome) {
    const std::scoped_lock lock(mutex_);
    ++outcomes_[outcome];
  }

  void RecordFailure(const std::string& description) {
    RecordOutcome(kFailurePrefix + description);
  }

  void RecordStatus(const char* call_kind, const absl::Status& status) {
    if (status.ok()) return RecordOutcome(call_kind);
    RecordFailure(absl::StrCat(call_kind, ": ", status.ToString()));
  }

  const int call_count_;
  const int client_count_;
  const SoakWorkload workload_;
  std::array<std::optional<ServerProcess>, 2> servers_;
  int64_t idle_resident_bytes_ = 0;  // Of the server that was started last.
  uint32_t next_seed_ = 0;
  std::mutex mutex_;
  std::map<std::string, int> outcomes_;
};

}  // namespace
}  // namespace sparsewire

int main(int argc, char** argv) {
  const int call_count = argc > 1 ? std::stoi(argv[1]) : 100'000;
  const int client_count = argc > 2 ? std::stoi(argv[2]) : 32;
  return sparsewire::Soak(call_count, client_count).Run() ? EXIT_SUCCESS : EXIT_FAILURE;
}
