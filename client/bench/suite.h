// The operations of a benchmark, and the matrices that they run on.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "sparsewire/bench.h"

namespace sparsewire {

enum class BenchOperation : uint8_t { kSpGEMM, kMasked, kSpMV, kSpMM, kMicrobenchmarks };

template <>
struct Names<BenchOperation> {
  static constexpr const char* kTypeName = "operation";
  static constexpr std::array kNames = {"spgemm", "masked", "spmv", "spmm", "microbenchmarks"};
};

namespace internal {

struct SuiteEntry {
  BenchMatrix matrix;
  std::vector<BenchOperation> operations;
};

// Returns generated matrices, whose work is about proportional to `scale`.
std::vector<SuiteEntry> MakeBuiltInSuite(double scale);

// Converts `matrix` to `type`. If `type` cannot represent its values, substitutes small integers.
absl::StatusOr<CsrMatrix> ConvertForTiming(const CsrMatrix& matrix, ValueType type);

}  // namespace internal
}  // namespace sparsewire
