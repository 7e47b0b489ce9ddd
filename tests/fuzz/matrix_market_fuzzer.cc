// Fuzzes the Matrix Market parser. Each input must either be rejected with an error that names its
// location, or yield a matrix that is bitwise equal after formatting and parsing it reparsed.
#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "absl/strings/match.h"
#include "sparsewire/matrix_market.h"

namespace sparsewire {
namespace {

// More rows would only slow down the fuzzer.
constexpr int64_t kMaxFuzzedRows = 1 << 12;

bool IsRejectedOrRoundTrips(absl::string_view text, ValueType type) {
  const auto matrix = ParseMatrixMarket(text, type, {.max_rows = kMaxFuzzedRows});
  if (!matrix.ok()) return absl::StartsWith(matrix.status().message(), "text:");
  const auto reparsed = ParseMatrixMarket(FormatMatrixMarket(*matrix), type);
  return reparsed.ok() && IsBitwiseEqual(*matrix, *reparsed);
}

}  // namespace
}  // namespace sparsewire

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using sparsewire::ValueType;
  const absl::string_view text(reinterpret_cast<const char*>(data), size);
  for (const ValueType type :
       {ValueType::kF32, ValueType::kF64, ValueType::kI8, ValueType::kPattern}) {
    if (!sparsewire::IsRejectedOrRoundTrips(text, type)) std::abort();
  }
  return 0;
}
