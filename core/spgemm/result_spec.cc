// Implements the validation of SpGEMM shapes, types and options.
#include "core/spgemm/result_spec.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/cuda/requests.h"
#include "core/dispatch/registry.h"
#include "core/ops/prune.h"
#include "sparsewire/machine.h"

namespace sparsewire {
namespace {

std::string FormatDimensions(const Shape& shape) {
  return absl::StrCat(shape.rows, "×", shape.cols);
}

absl::Status CheckInnerDimensions(const char* left_name, const Shape& left, const char* right_name,
                                  const Shape& right) {
  if (left.cols == right.rows) return absl::OkStatus();
  return InvalidArgument("dimension mismatch: the cols of ", left_name, " (", left.cols,
                         ") must equal the rows of ", right_name, " (", right.rows, "); ",
                         left_name, " is ", FormatDimensions(left), " and ", right_name, " is ",
                         FormatDimensions(right));
}

absl::Status CheckMatchesResult(const char* name, const std::optional<Shape>& shape,
                                const Shape& result) {
  if (!shape) return absl::OkStatus();
  RETURN_IF_ERROR(CheckShape(*shape, name));
  if (shape->rows == result.rows && shape->cols == result.cols) return absl::OkStatus();
  return InvalidArgument("dimension mismatch: ", name, " is ", FormatDimensions(*shape),
                         ", but the product is ", FormatDimensions(result));
}

absl::StatusOr<Shape> InferResultShape(const OperandShapes& shapes, const SpGEMMOptions& options) {
  RETURN_IF_ERROR(CheckShape(shapes.a, "A"));
  RETURN_IF_ERROR(CheckShape(shapes.b, "B"));
  const Shape a = TransposeIf(shapes.a, options.transpose_a);
  const Shape b = TransposeIf(shapes.b, options.transpose_b);
  const char* b_name = options.transpose_b ? "B transposed" : "B";
  RETURN_IF_ERROR(CheckInnerDimensions(options.transpose_a ? "A transposed" : "A", a, b_name, b));
  Shape result{a.rows, b.cols};
  if (shapes.third) {
    RETURN_IF_ERROR(CheckShape(*shapes.third, "the third factor"));
    RETURN_IF_ERROR(CheckInnerDimensions(b_name, b, "the third factor", *shapes.third));
    result.cols = shapes.third->cols;
  }
  RETURN_IF_ERROR(CheckShape(result, "the product"));
  RETURN_IF_ERROR(CheckMatchesResult("the mask", shapes.mask, result));
  RETURN_IF_ERROR(CheckMatchesResult("the addend", shapes.addend, result));
  return result;
}

// Returns the promoted type of the operands that have values, or f64 if all are patterns, and of
// the scale factors. A similarity is f32 or f64.
ValueType InferOperandType(const OperandShapes& shapes, const SpGEMMOptions& options) {
  using enum ValueType;
  ValueType type = kPattern;
  bool has_booleans = false;
  for (const auto& shape : {std::optional(shapes.a), {shapes.b}, shapes.third, shapes.addend}) {
    if (shape) type = PromoteTypes(type, shape->type);
    has_booleans |= shape && shape->type == kBool;
  }
  if (options.similarity != Similarity::kNone) return type == kF32 ? kF32 : kF64;
  if (type == kI8 && has_booleans) type = kI32;  // Only a product of i8 alone is narrower than i64.
  if (type == kPattern) type = kF64;
  if (options.alpha_imag != 0 || options.beta_imag != 0) type = PromoteTypes(type, kC64);
  // Counts in c64 would be exact only up to 2^24.
  if (type == kC64 && GetTraits(options.semiring).ignores_values) return kC128;
  const bool has_fractional_scale =
      options.alpha != std::floor(options.alpha) || options.beta != std::floor(options.beta);
  return has_fractional_scale && IsIntegerType(type) && type != kI8 ? kF64 : type;
}

absl::Status CheckScale(const char* name, double scale, ValueType result_type) {
  // An integer from 2^53 on may have been rounded when it was converted to double.
  if (result_type == ValueType::kI64 && std::abs(scale) >= 0x1p53) {
    return InvalidArgument(name, " is ", scale, ", but for an i64 result its magnitude must be ",
                           "below 2^53; convert the operands to f64 to allow rounding");
  }
  const bool is_valid = WithType(result_type, [&]<typename T>(T) {
    return std::abs(scale) <= static_cast<double>(std::numeric_limits<RealOf<T>>::max()) &&
           (!std::is_integral_v<T> || scale == std::floor(scale));
  });
  if (is_valid) return absl::OkStatus();
  return InvalidArgument(name, " is ", scale, ", but it must be a finite ", Name(result_type),
                         " value");
}

absl::Status CheckScales(const OperandShapes& shapes, const SpGEMMOptions& options,
                         ValueType result_type) {
  for (const auto& [name, scale, default_scale] : {std::tuple{"alpha", options.alpha, 1},
                                                   {"beta", options.beta, 1},
                                                   {"alpha_imag", options.alpha_imag, 0},
                                                   {"beta_imag", options.beta_imag, 0}}) {
    if (scale == default_scale) continue;
    if (std::string_view(name).starts_with("beta") && !shapes.addend) {
      return InvalidArgument(name, " requires an addend");
    }
    if (!GetTraits(options.semiring).add_is_plus) {
      return InvalidArgument(name, " requires a semiring whose add operator is plus, not ",
                             Name(options.semiring));
    }
    RETURN_IF_ERROR(CheckScale(name, scale, result_type));
  }
  return absl::OkStatus();
}

absl::Status CheckEpilogueOptions(const OperandShapes& shapes, const SpGEMMOptions& options,
                                  ValueType type) {
  RETURN_IF_ERROR(CheckPruning(options.threshold, options.top_k, options.smallest, type));
  if (options.complement_mask && !shapes.mask)
    return InvalidArgument("complement_mask requires a mask");
  RETURN_IF_ERROR(CheckScales(shapes, options, GetResultType(type, options.semiring)));
  if (IsComplexType(type) && !GetTraits(options.semiring).zero_is_identity) {
    return InvalidArgument("the semiring ", Name(options.semiring),
                           " requires ordered values, but the type is ", Name(type));
  }
  if (options.diagonal_offset != 0 && !options.DropsDiagonals()) {
    return InvalidArgument("diagonal_offset requires triangle or drop_diagonal");
  }
  if (options.sort_by_value && (options.top_k == 0 || options.sum)) {
    return InvalidArgument("sort_by_value requires top_k, and cannot be combined with sum");
  }
  return absl::OkStatus();
}

absl::Status CheckSimilarity(const OperandShapes& shapes, const SpGEMMOptions& options) {
  if (options.similarity == Similarity::kNone) return absl::OkStatus();
  for (const auto& [name, is_set] :
       {std::pair{"a semiring other than plus-times", options.semiring != Semiring::kPlusTimes},
        {"third", shapes.third.has_value()},
        {"an addend", shapes.addend.has_value()},
        {"alpha or alpha_imag", options.ScalesProduct()}}) {
    if (is_set) return InvalidArgument("similarity cannot be combined with ", name);
  }
  const ValueType type = PromoteTypes(shapes.a.type, shapes.b.type);
  if (options.ComparesSets() || !IsComplexType(type)) return absl::OkStatus();
  return InvalidArgument("the similarity cosine requires real values, but the type is ",
                         Name(type));
}

absl::Status CheckKernelOptions(const OperandShapes& shapes, const SpGEMMOptions& options,
                                ValueType type) {
  RETURN_IF_ERROR(CheckNonNegative("threads", options.threads));
  RETURN_IF_ERROR(CheckNonNegative("tile_width", options.tile_width));
  if (options.backend == Backend::kCuda) return cuda::CheckSpGEMM(shapes, options);
  if (!IsBackendSupported(options.backend)) {
    const char* extension = options.backend == Backend::kRvv ? "RVV 1.0" : "x86-64-v3";
    return absl::FailedPreconditionError(absl::StrCat(
        "the backend ", Name(options.backend), " requires ", extension, ", which this CPU (",
        GetMachineInfo().isa, ") does not support; use auto or scalar"));
  }
  if (options.policy == "auto") return absl::OkStatus();
  const auto table = GetKernelTable(options.backend).spgemm_kernels;
  std::vector<const char*> names = {"auto"};
  for (const kernels::SpGEMMKernel* kernel : table) names.push_back(kernel->policy);
  names.push_back(kernels::kGeneralPolicy);
  ASSIGN_OR_RETURN(const size_t index, internal::FindName(options.policy, "policy", names));
  if (options.tile_width > 0 && !options.UsesTileWidth()) {
    return InvalidArgument("tile_width is ", options.tile_width,
                           ", but it requires the policy tiled or auto, not ", options.policy);
  }
  if (options.policy == kernels::kGeneralPolicy) return absl::OkStatus();
  if (IsComplexType(type)) {
    return InvalidArgument("the policy ", options.policy, " does not support the type ", Name(type),
                           "; use the policy auto");
  }
  const unsigned requirements = table[index - 1]->requirements;
  if ((requirements & kernels::kMask) != 0 && (!shapes.mask || options.complement_mask)) {
    return InvalidArgument("the policy ", options.policy,
                           " requires a mask that is not complemented");
  }
  if (UsesGeneralKernel(ValueType::kF64, options) ||
      ((requirements & kernels::kFinitePlusTimes) != 0 &&
       !GetTraits(options.semiring).zero_is_identity)) {
    return InvalidArgument("the policy ", options.policy, " does not support the semiring ",
                           Name(options.semiring));
  }
  return absl::OkStatus();
}

// Returns whether every factor's values are, or are treated as, ones, so that the product counts.
bool IsCountingProduct(const OperandShapes& shapes, const SpGEMMOptions& options) {
  if (options.similarity != Similarity::kNone) return options.ComparesSets();
  const SemiringTraits semiring = GetTraits(options.semiring);
  const bool are_patterns = shapes.a.type == ValueType::kPattern &&
                            shapes.b.type == ValueType::kPattern &&
                            (!shapes.third || shapes.third->type == ValueType::kPattern);
  return semiring.ignores_values ||
         (are_patterns && semiring.kernel_semiring == Semiring::kPlusTimes);
}

// Sets the fields of `spec` that keep integers and counts exact. An entry of A·B·third has at most
// one term for each entry of B.
absl::Status SetExactnessRules(const OperandShapes& shapes, const SpGEMMOptions& options,
                               ResultSpec& spec) {
  const bool is_scaled = shapes.addend || options.ScalesProduct() || options.ComparesSets();
  const SemiringTraits semiring = GetTraits(options.semiring);
  if (spec.HasWideIntegers()) {
    spec.has_exact_entries = true;
    spec.sum_type = ValueType::kI64;
  } else if (IsComplexType(spec.operand_type)) {
    spec.sum_type = ValueType::kC128;
  } else if (spec.operand_type == ValueType::kI8) {
    // Each term of an int8 triple product is at most 2^21, so this many stay within 2^53.
    constexpr int64_t kMaxTripleProductTerms = int64_t{1} << 32;
    if (shapes.third && shapes.b.nnz > kMaxTripleProductTerms) {
      return InvalidArgument(
          "B has ", shapes.b.nnz,
          " entries, but an integer product with a third factor is exact only up to ",
          kMaxTripleProductTerms, "; convert the operands to f64");
    }
    spec.has_exact_entries = true;
    spec.requires_widening =
        shapes.third || is_scaled || UsesGeneralKernel(ValueType::kI8, options);
    spec.min_widening_row_length = kMinOverflowingRowLength;
  } else if (semiring.add_is_plus && IsCountingProduct(shapes, options)) {
    spec.has_exact_entries = !is_scaled;
    if (spec.operand_type == ValueType::kF32) {
      spec.requires_widening = shapes.third && shapes.b.nnz > kMaxExactF32Count;
      spec.min_widening_row_length = kMaxExactF32Count + 1;
    }
  }
  return absl::OkStatus();
}

}  // namespace

bool UsesGeneralKernel(ValueType type, const SpGEMMOptions& options) {
  return options.policy == kernels::kGeneralPolicy ||
         !kernels::HasSpecializedKernels(type, GetTraits(options.semiring).kernel_semiring);
}

absl::StatusOr<ResultSpec> InferResultSpec(const OperandShapes& shapes,
                                           const SpGEMMOptions& options) {
  ASSIGN_OR_RETURN(const Shape result, InferResultShape(shapes, options));
  RETURN_IF_ERROR(CheckSimilarity(shapes, options));
  const ValueType type = InferOperandType(shapes, options);
  RETURN_IF_ERROR(CheckEpilogueOptions(shapes, options, type));
  RETURN_IF_ERROR(CheckKernelOptions(shapes, options, type));
  ResultSpec spec{
      .rows = result.rows,
      .cols = result.cols,
      .operand_type = type,
      .result_type = GetResultType(type, options.semiring),
      .only_ones = !shapes.third && IsCountingProduct(shapes, options),
  };
  RETURN_IF_ERROR(SetExactnessRules(shapes, options, spec));
  return spec;
}

}  // namespace sparsewire
