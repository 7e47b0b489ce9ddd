// Defines the built-in suite. Saved runs are compared by matrix, so a changed matrix needs a new
// name.
#include "client/bench/suite.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/status.h"
#include "sparsewire/generate.h"

namespace sparsewire::internal {

std::vector<SuiteEntry> MakeBuiltInSuite(double scale) {
  using enum BenchOperation;
  std::vector<SuiteEntry> suite;
  const auto add = [&](const char* name, auto generator, std::vector<BenchOperation> operations) {
    suite.push_back({{name, [generator] { return Generate(generator); }}, std::move(operations)});
  };
  const auto scale_size = [&](double size, int64_t minimum, double dimensions = 1) {
    return std::max<int64_t>(minimum, std::llround(size * std::pow(scale, 1 / dimensions)));
  };
  const auto make_graph = [&](double vertex_count, int64_t edge_factor) {
    return Rmat{static_cast<int>(std::lround(std::log2(scale_size(vertex_count, 16)))),
                edge_factor};
  };
  const auto make_blocks = [&](double row_count) {
    return Blocks{scale_size(row_count, 32), scale_size(row_count, 32), 4, 5};
  };
  const auto make_uniform = [&](double row_count, int64_t per_row) {
    return Uniform{scale_size(row_count, 32), scale_size(row_count, 32), per_row};
  };

  // Each square takes about half a million scalar multiplications.
  add("stencil-2d", Stencil{scale_size(128, 4, 2)}, {kSpGEMM});
  add("stencil-3d", Stencil{scale_size(10, 3, 3), 3, /*corners=*/true}, {kSpGEMM});
  add("blocks", make_blocks(1200), {kSpGEMM});
  add("power-law", make_graph(2048, 4), {kSpGEMM, kMasked});
  add("uniform", make_uniform(8000, 7), {kSpGEMM});

  // A multiplication by vectors does less work for each entry, so these are larger. They exceed the
  // caches of a board several times.
  add("stencil-2d-large", Stencil{scale_size(180, 4, 2)}, {kSpMV, kSpMM});
  add("blocks-large", make_blocks(8000), {kSpMV, kSpMM});
  add("power-law-large", make_graph(16384, 10), {kSpMV, kSpMM});
  return suite;
}

absl::StatusOr<CsrMatrix> ConvertForTiming(const CsrMatrix& matrix, ValueType type) {
  if (auto converted = matrix.As(type); converted.ok()) return converted;
  // The values differ, because the kernels have a faster path for equal ones.
  ValueBuffer values(ValueType::kI8, matrix.nnz());
  for (int64_t index = 0; int8_t& value : values.mutable_view().as<int8_t>()) {
    value = static_cast<int8_t>(1 + index++ % 3);
  }
  ASSIGN_OR_RETURN(const CsrMatrix integers, matrix.WithValues(std::move(values)));
  if (auto converted = integers.As(type); converted.ok()) return converted;
  return matrix.Pattern().As(type);
}

}  // namespace sparsewire::internal
