// Times calls on loopback in turns with plain gRPC, and how soon a cancelled call frees its memory.
#include <algorithm>
#include <functional>
#include <iostream>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/runtime/phase_timer.h"
#include "tests/bench/wire/plain_grpc.h"
#include "tests/support/matrices.h"
#include "tests/support/server_process.h"

namespace sparsewire {
namespace {

constexpr std::string_view kPlainFlag = "--serve-plain-grpc";

double MeasureSeconds(const std::function<void()>& work) {
  double seconds = 0;
  {
    const PhaseTimer timer(seconds);
    work();
  }
  return seconds;
}

double GetMedian(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

void MeasureTiny(const Client& client, PlainGrpcClient& plain) {
  constexpr int kRoundCount = 50;
  constexpr int kCallsPerRound = 100;
  const CsrMatrix a = MakeRandomMatrix(10, 10, 3);
  const CsrMatrix b = MakeRandomMatrix(10, 10, 3, ValueType::kF64, 2);
  std::vector<double> empty_seconds;
  std::vector<double> call_seconds;
  for (int round = 0; round < kRoundCount; ++round) {
    for (int i = 0; i < kCallsPerRound; ++i)
      empty_seconds.push_back(MeasureSeconds([&] { plain.CallEmpty(); }));
    for (int i = 0; i < kCallsPerRound; ++i)
      call_seconds.push_back(MeasureSeconds([&] { GetValueOrThrow(client.SpGEMM(a, b)); }));
  }
  std::cout << absl::StrFormat("10x10 product %.0f us, empty call %.0f us: %.2fx (medians)\n",
                               GetMedian(call_seconds) * 1e6, GetMedian(empty_seconds) * 1e6,
                               GetMedian(call_seconds) / GetMedian(empty_seconds));
}

void MeasureLarge(const char* name, const Client& client, PlainGrpcClient& plain,
                  const Operands& operands, const SpGEMMOptions& options = {}) {
  constexpr int kRoundCount = 9;
  std::vector<double> call_seconds;
  std::vector<double> compute_seconds;
  std::vector<double> discarding_seconds;
  std::vector<double> storing_seconds;
  Traffic traffic;
  for (int round = 0; round < kRoundCount; ++round) {
    const Traffic before = client.traffic();
    Product product;
    call_seconds.push_back(MeasureSeconds(
        [&] { product = GetValueOrThrow(client.SpGEMM(ToRemote(operands), options)); }));
    traffic = {client.traffic().sent_bytes - before.sent_bytes,
               client.traffic().received_bytes - before.received_bytes};
    discarding_seconds.push_back(MeasureSeconds([&] { plain.TransferBytes(traffic); }));
    Buffer<std::byte> memory(traffic.received_bytes);
    storing_seconds.push_back(MeasureSeconds([&] { plain.TransferBytes(traffic, memory.data()); }));
    compute_seconds.push_back(GetValueOrThrow(SpGEMM(operands, options)).report.compute_seconds());
  }
  using std::ranges::min;
  const auto format_ratio = [&](const std::vector<double>& stream) {
    return absl::StrFormat("%.0f ms (%.2fx)", min(stream) * 1e3,
                           min(call_seconds) / std::max(min(compute_seconds), min(stream)));
  };
  std::cout << absl::StrFormat(
      "%s, %d MB up and %d MB down: %.0f ms; compute %.0f ms; plain stream, discarding %s, storing "
      "%s\n",
      name, traffic.sent_bytes / 1'000'000, traffic.received_bytes / 1'000'000,
      min(call_seconds) * 1e3, min(compute_seconds) * 1e3, format_ratio(discarding_seconds),
      format_ratio(storing_seconds));
}

// `call` must outlast its timeout, which is spread over the upload and the steps that follow.
void MeasureCancellation(const char* name, const Client& client,
                         const std::function<absl::Status(const CallOptions&)>& call) {
  double max_delay = 0;
  for (int round = 1; round <= 10; ++round) {
    const double timeout = 0.003 * round * round;
    const double seconds = MeasureSeconds([&] {
      if (call({.timeout_seconds = timeout}).ok())
        throw std::runtime_error("the call finished before its timeout");
      WaitUntil([&] { return GetValueOrThrow(client.Info()).reserved_bytes == 0; });
    });
    max_delay = std::max(max_delay, seconds - timeout);
  }
  std::cout << absl::StrFormat("%s: memory is free %.0f ms after the deadline (worst)\n", name,
                               max_delay * 1e3);
}

void MeasureAll(const char* program) {
  const ServerProcess server;
  const Client client = GetValueOrThrow(Client::Connect(server.address()));
  const Process plain_server({program, std::string(kPlainFlag)});
  WaitUntil([&] { return plain_server.output().ends_with('\n'); });
  PlainGrpcClient plain("127.0.0.1:" + std::to_string(std::stoi(plain_server.output())));

  MeasureTiny(client, plain);
  MeasureLarge("outer product", client, plain, {MakeOnes(4000, 1), MakeOnes(1, 4000)});
  const CsrMatrix mesh =
      GetValueOrThrow(Generate(Stencil{.side = 50, .dimensions = 3, .corners = true}));
  MeasureLarge("27-point stencil", client, plain, {mesh, mesh});
  const CsrMatrix graph = GetValueOrThrow(Generate(Rmat{.scale = 14}));
  MeasureLarge("R-MAT", client, plain, {graph, graph});
  MeasureLarge("R-MAT, one thread", client, plain, {graph, graph}, {.threads = 1});
  MeasureLarge("R-MAT, top 10", client, plain, {graph, graph}, {.top_k = 10});
  const CsrMatrix column = MakeOnes(200'000, 1);
  const CsrMatrix large = MakeRandomMatrix(400'000, 400'000, 25);
  const DenseMatrix x = MakeRandomVectors(large.cols(), 4);
  MeasureCancellation("outer product", client, [&](const CallOptions& call) {
    return client.SpGEMM(column, column, {.transpose_b = true, .top_k = 1}, call).status();
  });
  MeasureCancellation("10 M entries, transposed", client, [&](const CallOptions& call) {
    return client.SpGEMM(large, large, {.transpose_a = true, .top_k = 1}, call).status();
  });
  MeasureCancellation("10 M entries, reordered", client, [&](const CallOptions& call) {
    return client.SpMM(large, x.view(), {{.reorder = Reorder::kBfs}, {.iterations = 1000}}, call)
        .status();
  });
  const CsrMatrix full_rows = MakeOnes(40, large.rows()).Pattern();
  MeasureCancellation("rows of 10 M products", client, [&](const CallOptions& call) {
    const SpGEMMOptions options{.top_k = 1, .threads = 1, .baseline = Baseline::kFull};
    return client.SpGEMM(full_rows, large, options, call).status();
  });
  const DenseMatrix y = MakeRandomVectors(mesh.cols(), 4);
  MeasureCancellation("27-point stencil, through METIS", client, [&](const CallOptions& call) {
    return client
        .SpMM(mesh, y.view(), {{.reorder = Reorder::kMetis}, {.iterations = 100'000}}, call)
        .status();
  });
  MeasureCancellation("10 M entries, times dense", client, [&](const CallOptions& call) {
    return client.SpMM(large, x.view(), {.run = {.iterations = 1000}}, call).status();
  });
}

}  // namespace
}  // namespace sparsewire

int main(int argc, char** argv) {
  if (argc > 1 && argv[1] == sparsewire::kPlainFlag) {
    sparsewire::ServePlainGrpc();
  } else {
    sparsewire::MeasureAll(argv[0]);
  }
}
