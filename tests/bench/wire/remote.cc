// Times whole SpGEMM calls to running servers, in turns, and prints the best time and the traffic
// of each as JSON. usage: wire_remote FILE file|random (ADDRESS auto|on|off)...
#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>
#include <vector>

#include "core/runtime/phase_timer.h"
#include "sparsewire/client.h"
#include "tests/bench/wire/operand.h"

int main(int argc, char** argv) {
  using sparsewire::Client;
  using sparsewire::GetValueOrThrow;
  constexpr int kMinRounds = 2;
  constexpr double kMinSeconds = 1;
  if (argc < 5 || argc % 2 == 0) return 2;
  const sparsewire::CsrMatrix a = sparsewire::LoadOperand(argv[1], argv[2]);
  std::vector<Client> clients;
  for (int i = 3; i < argc; i += 2) {
    const auto mode = GetValueOrThrow(sparsewire::ParseEnum<sparsewire::Compression>(argv[i + 1]));
    clients.push_back(GetValueOrThrow(Client::Connect(argv[i], {.compression = mode})));
  }
  std::vector<nlohmann::json> results(clients.size(), {{"seconds", 1e9}});
  double total_seconds = 0;
  for (int round = 0; round < kMinRounds || total_seconds < kMinSeconds; ++round) {
    for (size_t i = 0; i < clients.size(); ++i) {
      const int64_t received_before = clients[i].traffic().received_bytes;
      double seconds = 0;
      {
        const sparsewire::PhaseTimer timer(seconds);
        GetValueOrThrow(clients[i].SpGEMM(a, a, sparsewire::GetSquareOptions(a)));
      }
      total_seconds += seconds;
      results[i] = {{"seconds", std::min(seconds, results[i]["seconds"].get<double>())},
                    {"received_bytes", clients[i].traffic().received_bytes - received_before}};
    }
  }
  std::cout << nlohmann::json(results) << "\n";
}
