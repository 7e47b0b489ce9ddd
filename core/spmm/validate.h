// Validates the shapes and options of an SpMM, without reading any array.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "core/spgemm/result_spec.h"
#include "sparsewire/spmm.h"

namespace sparsewire::spmm {

// Returns whether `options` exclude the policy `csr`.
inline bool RequiresLayout(const SpMMLayoutOptions& options) {
  return options.policy != "csr" && options.ForcesLayout();
}

// Validates the operands, `options` and the α and β of `run_options`, and returns the shape and
// types of Y. Types are promoted as in SpGEMM.
absl::StatusOr<ResultSpec> InferSpMMResultSpec(
    const Shape& a, const DenseShape& x, const SpMMLayoutOptions& options,
    const SpMMRunOptions& run_options = {}, const std::optional<DenseShape>& addend = std::nullopt);

// Validates `options` for a multiplication of `x` that gives `result_spec`.
absl::Status CheckRunOptions(const ResultSpec& result_spec, const DenseShape& x,
                             const SpMMRunOptions& options);

}  // namespace sparsewire::spmm
