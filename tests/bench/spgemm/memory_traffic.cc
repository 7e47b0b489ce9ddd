// Measures a lower bound on SpGEMM time: reading each operand once and writing as many bytes as the
// result has. The variant is the size of the result in bytes.
#include <cstring>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tests/bench/harness.h"

namespace sparsewire::bench {
namespace {

constexpr size_t kCacheLineBytes = 64;

void RunBenchmark(const Arguments& arguments) {
  const auto operands = LoadOperands(arguments, [&](const OperandFile& operand) {
    const size_t entry_bytes = arguments.type == "f64" ? 12 : 8;
    return std::vector<char>(8 * operand.row_offsets.size() + entry_bytes * operand.columns.size());
  });
  const std::set unique_operands(operands.begin(), operands.end());
  std::vector<char> result(std::stoull(arguments.variant));
  const auto read_and_write = [&](Stopwatch&) {
    char parity = 1;
    for (const auto& bytes : unique_operands) {
      for (size_t i = 0; i < bytes->size(); i += kCacheLineBytes) parity ^= (*bytes)[i];
    }
    return std::memset(result.data(), parity, result.size());
  };
  // The digest reads `result`, so the compiler cannot eliminate the memset.
  MeasureAndReport(arguments, read_and_write,
                   [&](void*) { return Digest{.nnz = std::ranges::count(result, 1)}; });
}

}  // namespace
}  // namespace sparsewire::bench

int main(int argc, char** argv) {
  sparsewire::bench::RunBenchmark(sparsewire::bench::ParseArguments(argc, argv));
}
