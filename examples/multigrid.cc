// Recomputes the Galerkin product Pᵀ·A·P with a plan, as a multigrid solver does when A's values
// change. After the symbolic analysis, only values are transferred.
#include <cstdio>
#include <exception>
#include <vector>

#include "examples/inputs.h"
#include "sparsewire/client.h"
#include "sparsewire/generate.h"

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::fputs("usage: example-multigrid HOST:PORT\n", stderr);
    return 2;
  }
  constexpr int kCoarseSide = 255;
  const auto client = sparsewire::Client::Connect(argv[1]).value();
  const auto a = sparsewire::Generate(sparsewire::Stencil{.side = 2 * kCoarseSide + 1}).value();
  const auto p = sparsewire::examples::MakeInterpolation(kCoarseSide);

  const auto plan = client.Analyze({.a = p, .b = a, .third = p}, {.transpose_a = true}).value();
  for (const double shift : {0.0, 1.0, 4.0}) {
    // Only operand b, which is A, gets new values; the plan reuses the values of P.
    const std::vector<double> values = sparsewire::examples::ShiftDiagonal(a, shift);
    const auto coarse = plan.Multiply(sparsewire::OperandValues{.b = values}).value().matrix;

    const int64_t middle_row = coarse.rows() / 2;
    std::printf("shift %g, middle row:", shift);
    for (int64_t i = coarse.row_offsets()[middle_row]; i < coarse.row_offsets()[middle_row + 1];
         ++i) {
      std::printf(" %g", coarse.values().as<double>()[i]);
    }
    std::printf("\n");
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
