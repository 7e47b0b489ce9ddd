// The state of an SpMMPlan: the transformed A, its layout, and the stages that multiply by it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/cuda/device_spmm.h"
#include "core/spgemm/result_spec.h"
#include "core/spmm/epilogue.h"
#include "core/spmm/layout.h"
#include "core/spmm/value_types.h"
#include "sparsewire/spmm.h"

namespace sparsewire {

struct SpMMPlan::State {
  // Returns `a` transposed, reordered, converted and padded as the kernel needs it, and sets
  // x_order, y_order and matrix_bytes.
  absl::StatusOr<CsrMatrix> TransformMatrix(CsrMatrix a, const Context& context);

  // Selects a configuration for the transformed matrix `a`, builds `layout` and completes
  // base_report.
  absl::Status BuildLayout(const CsrMatrix& a, const Context& context, int64_t use_count);

  // Returns a copy without a layout, whose options are for the matrix that is already transformed.
  State CopyWithoutLayout(SpMMLayoutOptions new_options) const;

  // Validates the arguments of one multiplication, and returns the shape and types of its Y.
  absl::StatusOr<ResultSpec> InferCallResultSpec(const SpMMRunOptions& run_options,
                                                 const std::optional<DenseShape>& addend) const;

  // Multiplies validated operands. `y` has the type of `result_spec`.
  absl::StatusOr<SpMMReport> Multiply(const DenseView& x, const MutableDenseView& y,
                                      const SpMMRunOptions& run_options, const Context& context,
                                      const std::optional<DenseView>& addend) const;

  // The part of Multiply() that requires a layout. `epilogue` may be null.
  absl::Status RunStages(const DenseView& x, const MutableDenseView& y,
                         const SpMMRunOptions& run_options, const spmm::DenseEpilogue* epilogue,
                         const Context& context, SpMMReport& report) const;

  SpMMLayoutOptions options;
  ValueType a_type;  // Before any conversion.
  DenseShape x_shape;
  ResultSpec result_spec;
  SpMMReport base_report;              // The fields that are the same for every multiplication.
  std::optional<spmm::Layout> layout;  // Absent if A has no entries or X has no vectors.
  int64_t matrix_bytes = 0;            // The transformed copy of A, if any, and its permutations.
  double modelled_speedup = 1;         // Computed only if the context has a sampler.

  std::shared_ptr<const cuda::DeviceSpMMPlan> device_plan;  // Null unless the GPU may be used.

  // Empty unless A is reordered. Row i of the permuted X is row x_order[i] of X, and row i of Y is
  // row y_order[i] of the permuted Y.
  std::vector<uint32_t> x_order;
  std::vector<uint32_t> y_order;

  std::optional<spmm::SumBound> sum_bound;  // Set if sums must be exact in i64.
};

}  // namespace sparsewire
