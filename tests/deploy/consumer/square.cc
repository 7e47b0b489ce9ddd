// A user's program: squares a matrix on a server and in process, and prints both sizes.
// usage: square FILE HOST:PORT
#include <iostream>

#include "sparsewire/client.h"
#include "sparsewire/matrix_market.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const auto a = sparsewire::ReadMatrixMarket(argv[1]).value();
  const auto client = sparsewire::Client::Connect(argv[2]).value();
  std::cout << client.SpGEMM(a, a).value().matrix.nnz() << ' '
            << sparsewire::SpGEMM(a, a).value().matrix.nnz() << '\n';
}
