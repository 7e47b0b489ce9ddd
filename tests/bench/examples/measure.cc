// Measures the operations of examples/ for run.py. Prints lines of "EXAMPLE QUANTITY VALUE".
//
//   bench_examples GRAPH.mtx              in-process time on one thread
//   bench_examples GRAPH.mtx HOST:PORT    compressed bytes sent to and received from that server
#include <algorithm>
#include <cstdio>
#include <exception>
#include <functional>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "core/runtime/phase_timer.h"
#include "examples/inputs.h"
#include "sparsewire/client.h"
#include "sparsewire/generate.h"
#include "sparsewire/matrix_market.h"

namespace sparsewire::examples {
namespace {

constexpr int kCoarseSide = 255;  // As in the multigrid example.
constexpr int kNameCount = 8000;

// Returns synthetic company names: two words of random syllables and up to two common suffixes.
std::vector<std::string> MakeNames(unsigned seed) {
  std::mt19937 random(seed);
  const auto choose_one = [&](const std::vector<std::string>& choices) {
    return choices[random() % choices.size()];
  };
  std::vector<std::string> names(kNameCount);
  for (std::string& name : names) {
    for (int syllable = 0; syllable < 5; ++syllable) {
      if (syllable == 3) name += ' ';
      name += choose_one(
          {"b", "br", "c", "d", "f", "g", "h", "k", "l", "m", "n", "p", "r", "s", "st", "t"});
      name += choose_one({"a", "e", "i", "o", "u", "an", "er", "in", "or", "el"});
    }
    name += choose_one(
        {"", "", " holdings", " capital", " systems", " trading", " partners", " group"});
    name += choose_one({"", " inc", " inc", " llc", " ltd", " corp"});
  }
  return names;
}

struct Inputs {
  CsrMatrix lower;
  CsrMatrix a = Generate(Stencil{.side = 2 * kCoarseSide + 1}).value();
  CsrMatrix p = MakeInterpolation(kCoarseSide);
  TfIdf tf_idf{MakeNames(1)};
  CsrMatrix names = tf_idf.Vectorize(MakeNames(1)).Transposed().value();
  CsrMatrix queries = tf_idf.Vectorize(MakeNames(2));
};

// Repeats `multiply` for half a second and prints the minimum time.
void PrintSeconds(const char* example, const std::function<absl::StatusOr<Product>()>& multiply) {
  double min_seconds = std::numeric_limits<double>::infinity();
  for (double total_seconds = 0; total_seconds < 0.5;) {
    double seconds = 0;
    {
      const PhaseTimer timer(seconds);
      static_cast<void>(multiply().value());
    }
    min_seconds = std::min(min_seconds, seconds);
    total_seconds += seconds;
  }
  std::printf("%s seconds %.9f\n", example, min_seconds);
}

void MeasureSeconds(const Inputs& inputs) {
  DisableHeapTrimming();
  PrintSeconds("triangles", [&] {
    return SpGEMM({.a = inputs.lower, .b = inputs.lower, .mask = inputs.lower},
                  {.semiring = Semiring::kPlusPair, .sum = true, .threads = 1});
  });
  const Plan plan = Plan::Analyze({.a = inputs.p, .b = inputs.a, .third = inputs.p},
                                  {.transpose_a = true, .threads = 1})
                        .value();
  PrintSeconds("multigrid", [&] {
    return plan.Multiply(OperandValues{inputs.p.values(), inputs.a.values(), inputs.p.values()});
  });
  PrintSeconds("names",
               [&] { return SpGEMM(inputs.queries, inputs.names, {.top_k = 10, .threads = 1}); });
}

void MeasureBytes(const Inputs& inputs, const Client& client) {
  // Prints the bytes transferred since its previous call, and returns the value of `result`.
  auto print_traffic = [&, before = Traffic()](const char* label, const auto& result) mutable {
    const Traffic now = client.traffic();
    std::printf("%s %ld\n", label,
                now.sent_bytes - before.sent_bytes + now.received_bytes - before.received_bytes);
    before = now;
    return result.value();
  };
  print_traffic("triangles bytes",
                client.SpGEMM({.a = inputs.lower, .b = inputs.lower, .mask = inputs.lower},
                              {.semiring = Semiring::kPlusPair, .sum = true}));
  const CsrMatrix ones = inputs.lower.As(ValueType::kF64).value();
  print_traffic("triangles plain_bytes", client.SpGEMM(ones, ones));

  const RemoteOperands galerkin{.a = inputs.p, .b = inputs.a, .third = inputs.p};
  const RemotePlan plan =
      print_traffic("multigrid setup_bytes", client.Analyze(galerkin, {.transpose_a = true}));
  print_traffic("multigrid bytes", plan.Multiply(OperandValues{.b = inputs.a.values()}));
  print_traffic("multigrid plain_bytes", client.SpGEMM(galerkin, {.transpose_a = true}));

  const StoredMatrix names = print_traffic("names setup_bytes", client.Store(inputs.names));
  print_traffic("names bytes", client.SpGEMM(inputs.queries, names, {.top_k = 10}));
  print_traffic("names plain_bytes", client.SpGEMM(inputs.queries, inputs.names));
}

}  // namespace
}  // namespace sparsewire::examples

int main(int argc, char** argv) try {
  namespace examples = sparsewire::examples;
  if (argc != 2 && argc != 3) {
    std::fputs("usage: bench_examples GRAPH.mtx [HOST:PORT]\n", stderr);
    return 2;
  }
  const examples::Inputs inputs{examples::ExtractLowerTriangle(
      sparsewire::ReadMatrixMarket(argv[1], sparsewire::ValueType::kPattern).value())};
  if (argc == 2) {
    examples::MeasureSeconds(inputs);
  } else {
    examples::MeasureBytes(
        inputs, sparsewire::Client::Connect(argv[2], {.compression = sparsewire::Compression::kOn})
                    .value());
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
