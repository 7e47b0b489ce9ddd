// The checks and error messages for SpMM shapes and options.
#include "core/spmm/validate.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/cuda/requests.h"
#include "core/spmm/selection.h"

namespace sparsewire::spmm {
namespace {

// Returns, for example, "inner (1x1), blocked (2x1, 2x2)".
std::string FormatSupportedKernels() {
  std::vector<std::string> policies;
  for (const KernelInfo& kernel : GetSpMMKernelInfo()) {
    if (kernel.backend != Backend::kScalar) continue;  // All backends have the same policies.
    policies.push_back(absl::StrCat(
        kernel.policy, " (",
        absl::StrJoin(GetSpMMBlockSizes(kernel.policy), ", ", absl::PairFormatter("x")), ")"));
  }
  return absl::StrJoin(policies, ", ");
}

absl::Status CheckKernelOptions(const SpMMLayoutOptions& options) {
  RETURN_IF_ERROR(CheckNonNegative("tile_width", options.tile_width));
  if (options.policy == GetCsrKernel(options.backend).kernel->policy) {
    if (options.tile_width != 0) {
      return InvalidArgument("tile_width (", options.tile_width,
                             ") cannot be used with policy csr, which has no cache blocks");
    }
    if (options.stationary != Stationary::kAuto) {
      return InvalidArgument("stationary (", Name(options.stationary),
                             ") cannot be used with policy csr, which has a fixed loop order");
    }
  }
  const auto matches = [&](const auto& descriptor) { return MatchesOptions(descriptor, options); };
  if (std::ranges::any_of(GetSpMMKernels(), matches)) return absl::OkStatus();
  const bool has_block_size = options.block_rows != 0 || options.block_cols != 0;
  return InvalidArgument(
      "no SpMM kernel has policy \"", absl::Utf8SafeCHexEscape(options.policy), "\"",
      has_block_size ? absl::StrCat(" and block size ", options.block_rows, "x", options.block_cols,
                                    " (block_rows x block_cols)")
                     : "",
      "; supported policies and block sizes are auto, ", FormatSupportedKernels());
}

}  // namespace

absl::StatusOr<ResultSpec> InferSpMMResultSpec(const Shape& a, const DenseShape& x,
                                               const SpMMLayoutOptions& options,
                                               const SpMMRunOptions& run_options,
                                               const std::optional<DenseShape>& addend) {
  if (options.backend == Backend::kCuda) {
    RETURN_IF_ERROR(cuda::CheckSpMMRun(run_options, addend.has_value()));
    RETURN_IF_ERROR(cuda::CheckSpMMLayout(a, x, options));
    return InferSpMMResultSpec(a, x, cuda::ToHostOptions(options));
  }
  RETURN_IF_ERROR(CheckShape(x, "X"));
  if (x.cols > kMaxVectors) {
    return InvalidArgument("X has ", x.cols, " vectors, but the maximum is ", kMaxVectors);
  }
  const int64_t inner_dimension = TransposeIf(a, options.transpose_a).cols;
  if (inner_dimension != x.rows) {
    return InvalidArgument(
        "dimension mismatch: ", options.transpose_a ? "with transpose_a, A.rows (" : "A.cols (",
        inner_dimension, ") must equal X.rows (", x.rows, "); A is ", a.rows, "×", a.cols,
        " and X is ", x.rows, "×", x.cols);
  }
  RETURN_IF_ERROR(CheckShape(Shape{x.rows, x.cols}, "X"));
  OperandShapes shapes{a, Shape{x.rows, x.cols, 0, x.type}};
  if (addend) {
    RETURN_IF_ERROR(CheckShape(*addend, "the addend"));
    shapes.addend = Shape{addend->rows, addend->cols, 0, addend->type};
  }
  ASSIGN_OR_RETURN(ResultSpec result_spec,
                   InferResultSpec(shapes, {.transpose_a = options.transpose_a,
                                            .semiring = options.semiring,
                                            .alpha = run_options.alpha,
                                            .beta = run_options.beta,
                                            .alpha_imag = run_options.alpha_imag,
                                            .beta_imag = run_options.beta_imag,
                                            .backend = options.backend}));
  RETURN_IF_ERROR(CheckKernelOptions(options));
  const bool has_layouts =
      GetTraits(options.semiring).zero_is_identity && !IsComplexType(result_spec.operand_type);
  if (RequiresLayout(options) && !has_layouts) {
    return InvalidArgument(options.FindForcedOption(), " selects a layout, but ",
                           Name(options.semiring), " in ", Name(result_spec.operand_type),
                           " has only the policy csr");
  }
  // An empty row gives the identity of min or max, which must stay valid as a value of X.
  if (IsIntegerType(result_spec.operand_type) && !GetTraits(options.semiring).zero_is_identity) {
    result_spec.result_type = ValueType::kI64;
  }
  return result_spec;
}

absl::Status CheckRunOptions(const ResultSpec& result_spec, const DenseShape& x,
                             const SpMMRunOptions& options) {
  RETURN_IF_ERROR(CheckNonNegative("threads", options.threads));
  if (options.iterations < 1 || options.iterations > kMaxIterations) {
    return InvalidArgument("iterations (", options.iterations, ") must be from 1 to ",
                           kMaxIterations);
  }
  if (options.iterations == 1) return absl::OkStatus();
  if (result_spec.rows != x.rows) {
    return InvalidArgument("iterations (", options.iterations,
                           ") above 1 requires a square matrix, but A is ", result_spec.rows, "×",
                           x.rows);
  }
  if (result_spec.result_type == ValueType::kI32) {
    return InvalidArgument("iterations (", options.iterations,
                           ") above 1 is not supported for i8 operands, because their result is "
                           "i32; convert them to i64 or f64");
  }
  return absl::OkStatus();
}

}  // namespace sparsewire::spmm
