// Counts the triangles of a graph. The client uploads a pattern, and the server returns one number.
#include <cstdio>
#include <exception>

#include "examples/inputs.h"
#include "sparsewire/client.h"
#include "sparsewire/matrix_market.h"

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::fputs("usage: example-triangles HOST:PORT GRAPH.mtx\n", stderr);
    return 2;
  }
  const auto client = sparsewire::Client::Connect(argv[1]).value();
  const auto graph = sparsewire::ReadMatrixMarket(argv[2], sparsewire::ValueType::kPattern).value();
  const auto lower = sparsewire::examples::ExtractLowerTriangle(graph);

  // Entry (i, j) of L·L counts the paths i > k > j. The mask keeps them if (i, j) is an edge.
  const auto count = client
                         .SpGEMM({.a = lower, .b = lower, .mask = lower},
                                 {.semiring = sparsewire::Semiring::kPlusPair, .sum = true})
                         .value();
  std::printf("%.0f triangles\n", count.matrix.values().as<double>()[0]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
