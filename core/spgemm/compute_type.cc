// Implements the selection of the compute type from bounds on the partial sums.
#include "core/spgemm/compute_type.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/base/status.h"
#include "core/matrix/integer_bounds.h"

namespace sparsewire {
namespace {

absl::StatusOr<ValueType> SelectIntegerType(const Operands& operands, const SpGEMMOptions& options,
                                            ValueRange range, CancellationPoller& poller) {
  if (UsesGeneralKernel(ValueType::kF64, options)) return ValueType::kI64;
  const Semiring semiring = options.semiring;
  const bool is_boolean = GetTraits(semiring).is_boolean;
  // A row has fewer than 2^31 entries, so a count fits the i32 accumulator.
  if (is_boolean && !operands.third) return ValueType::kI8;
  const auto get_magnitude = [&](const CsrMatrix& matrix, ValueMap map) -> absl::StatusOr<double> {
    if (map != ValueMap::kIdentity && map != ValueMap::kConjugate) return 1;
    if (range == ValueRange::kActual) return GetMaxMagnitude(matrix, poller);
    const auto bits = static_cast<int>(8 * BytesPerValue(matrix.type()));
    return bits == 0 || matrix.type() == ValueType::kBool ? 1 : std::ldexp(1, bits - 1);
  };
  const OperandMaps maps(options, operands.third.has_value());
  ASSIGN_OR_RETURN(const double a, get_magnitude(operands.a, maps.a));
  const bool is_square = operands.a.values().data == operands.b.values().data &&
                         operands.a.shape() == operands.b.shape() && maps.a == maps.b;
  ASSIGN_OR_RETURN(double b, is_square ? a : get_magnitude(operands.b, maps.b));
  if (operands.third) {
    ASSIGN_OR_RETURN(const double third, get_magnitude(*operands.third, maps.third));
    ASSIGN_OR_RETURN(const int64_t inner_term_count,
                     GetMaxRowLength(operands.b.row_offsets(), poller));
    b = BoundSums(semiring, b, third, inner_term_count);
  }
  ASSIGN_OR_RETURN(const int64_t term_count, GetMaxRowLength(operands.a.row_offsets(), poller));
  double bound = BoundSums(semiring, a, b, term_count) * std::max(1.0, std::abs(options.alpha));
  if (operands.addend) {
    ASSIGN_OR_RETURN(const double addend, get_magnitude(*operands.addend, maps.addend));
    bound += addend * std::max(1.0, std::abs(options.beta));
  }
  if (!operands.third && std::max(a, b) <= INT8_MAX && bound < INT32_MAX) return ValueType::kI8;
  return bound < kSafeF64Bound ? ValueType::kF64 : ValueType::kI64;
}

}  // namespace

OperandMaps::OperandMaps(const SpGEMMOptions& options, bool has_third)
    : a(GetValueMap(options.semiring, OperandPosition::kFirst, options.conjugate_a)),
      b(GetValueMap(options.semiring, has_third ? OperandPosition::kMiddle : OperandPosition::kLast,
                    options.conjugate_b)),
      third(GetValueMap(options.semiring, OperandPosition::kLast)),
      addend(GetValueMap(options.semiring, OperandPosition::kAddend)) {
  if (options.ComparesSets()) a = b = ValueMap::kOne;
}

absl::StatusOr<ValueType> SelectComputeType(const Operands& transposed,
                                            const ResultSpec& result_spec,
                                            const SpGEMMOptions& options, ValueRange range,
                                            CancellationPoller& poller) {
  if (!result_spec.HasWideIntegers()) {
    const bool must_widen = result_spec.requires_widening ||
                            HasLongRow(transposed.a, result_spec.min_widening_row_length);
    return must_widen ? ValueType::kF64 : result_spec.operand_type;
  }
  ASSIGN_OR_RETURN(const ValueType type, SelectIntegerType(transposed, options, range, poller));
  if (type != ValueType::kI64 || options.policy == "auto" ||
      options.policy == kernels::kGeneralPolicy) {
    return type;
  }
  return InvalidArgument(
      "the policy ", options.policy, " does not support integers whose sums can reach 2^52",
      range == ValueRange::kAny ? ", as those of a plan can" : "", "; use the policy auto");
}

absl::Status DetectPossibleOverflow(kernels::SpGEMMArguments& args, CancellationPoller& poller,
                                    const CsrMatrix* b) {
  if (args.type != ValueType::kI64) return absl::OkStatus();
  const Values a_values(args.type, args.a.values, args.a.nnz);
  const Values b_values(args.type, args.b.values, args.b.nnz);
  ASSIGN_OR_RETURN(const double a_magnitude, GetMaxMagnitude(a_values, poller));
  ASSIGN_OR_RETURN(const double b_magnitude,
                   b != nullptr ? GetMaxMagnitude(*b, poller) : GetMaxMagnitude(b_values, poller));
  const auto may_overflow = [&](int64_t term_count) {
    return BoundSums(args.semiring, a_magnitude, b_magnitude, term_count) >= kSafeI64Bound;
  };
  args.may_overflow = may_overflow(args.max_strip_entries);
  if (!args.may_overflow) return absl::OkStatus();
  // The longest row gives a tighter bound than the largest strip, but takes a pass to find.
  const std::span row_offsets(args.a.offsets, args.a.rows + 1);
  ASSIGN_OR_RETURN(const int64_t max_row_length, GetMaxRowLength(row_offsets, poller));
  args.may_overflow = may_overflow(max_row_length);
  return absl::OkStatus();
}

}  // namespace sparsewire
