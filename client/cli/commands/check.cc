// Implements the result comparisons, including the rounding error bound of --check.
#include "client/cli/commands/check.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/matrix/convert.h"
#include "core/matrix/type_rules.h"
#include "core/spgemm/baseline.h"

namespace sparsewire::cli {
namespace {

// Bounds the rounding error of a sum of `term_count` terms whose magnitudes add up to `magnitude`.
template <typename Float>
double ComputeTolerance(double term_count, double magnitude) {
  using Limits = std::numeric_limits<Float>;
  return (term_count + 2) * (Limits::epsilon() * magnitude + Limits::denorm_min());
}

using Number = std::complex<double>;

// Returns the values of `matrix`, exactly unless it is i64.
Buffer<Number> GetNumbers(const CsrMatrix& matrix) {
  Buffer<Number> numbers(matrix.nnz());
  ConvertValues(matrix.values(), numbers);
  return numbers;
}

bool IsFinite(Number x) { return std::isfinite(x.real()) && std::isfinite(x.imag()); }

// Non-finite parts must be equal, or both NaN.
bool IsWithinTolerance(Number x, Number y, double tolerance) {
  const auto is_close = [=](double u, double v) {
    if (std::isfinite(u) && std::isfinite(v)) return std::abs(u - v) <= tolerance;
    return u == v || (std::isnan(u) && std::isnan(v));
  };
  return is_close(x.real(), y.real()) && is_close(x.imag(), y.imag());
}

// Names the entry with 1-based indices, as in Matrix Market files.
absl::Status MakeMismatchError(const CsrMatrix& result, const CsrMatrix& expected, int64_t entry) {
  const auto offsets = result.row_offsets();
  return absl::DataLossError(
      absl::StrCat("the check failed: the entry at row ",
                   std::ranges::upper_bound(offsets, entry) - offsets.begin(), ", column ",
                   result.columns()[entry] + 1, " is ", FormatValue(result.values(), entry),
                   ", but the local scalar code gives ", FormatValue(expected.values(), entry)));
}

using ValueTransform = double (*)(Number);

CsrMatrix TransformValues(const CsrMatrix& matrix, ValueTransform transform) {
  ValueBuffer values(ValueType::kF64, matrix.nnz());
  std::ranges::transform(GetNumbers(matrix), values.mutable_view().as<double>().begin(), transform);
  return *matrix.WithValues(std::move(values));
}

// Computes the product in f64, with `transform` applied to the operands' values, alpha and beta.
absl::StatusOr<Product> MultiplyTransformed(Operands operands, SpGEMMOptions options,
                                            ValueTransform transform, const Context& context) {
  operands.a = TransformValues(operands.a, transform);
  operands.b = TransformValues(operands.b, transform);
  if (operands.third) operands.third = TransformValues(*operands.third, transform);
  if (operands.addend) operands.addend = TransformValues(*operands.addend, transform);
  options.alpha = transform({options.alpha, std::exchange(options.alpha_imag, 0)});
  options.beta = transform({options.beta, std::exchange(options.beta_imag, 0)});
  return SpGEMM(operands, options, context);
}

}  // namespace

absl::Status ValidateOptionsForCheck(const SpGEMMOptions& options) {
  if (!options.Prunes() && options.top_k == 0) return absl::OkStatus();
  return InvalidArgument(
      "--check cannot be combined with --threshold, --top-k or --drop-zeros, because rounding then "
      "determines which entries are kept");
}

absl::Status CheckResult(const CsrMatrix& result, const Operands& operands, SpGEMMOptions options,
                         const ProgressCallback& on_progress) {
  options = MakeScalarBaselineOptions(options);
  const Context context{.on_progress = on_progress};
  ASSIGN_OR_RETURN(const Product expected, SpGEMM(operands, options, context));
  if (IsBitwiseEqual(result, expected.matrix)) return absl::OkStatus();
  if (!HaveSamePattern(result, expected.matrix) || result.type() != expected.matrix.type()) {
    return absl::DataLossError(
        absl::StrCat("the check failed: the pattern or type of the result (", result.nnz(), " ",
                     Name(result.type()), " entries) differs from that of the local scalar code (",
                     expected.matrix.nnz(), " ", Name(expected.matrix.type()), " entries)"));
  }
  if (result.type() == ValueType::kI64) {  // It is exact, and so has no tolerance.
    const std::span<const int64_t> integers = result.values().as<int64_t>();
    const auto mismatch = std::ranges::mismatch(integers, expected.matrix.values().as<int64_t>());
    return MakeMismatchError(result, expected.matrix, mismatch.in1 - integers.begin());
  }

  // The tolerance of an entry depends on its Σ|a||b| and on its number of terms.
  ASSIGN_OR_RETURN(
      const Product magnitudes,
      MultiplyTransformed(operands, options, [](Number x) { return std::abs(x); }, context));
  const bool is_sum = std::exchange(options.sum, false);
  options.similarity = Similarity::kNone;
  if (is_sum) options.top_k = 1;  // Only the largest term count is needed.
  ASSIGN_OR_RETURN(const Product terms,
                   MultiplyTransformed(operands, options, [](Number) { return 1.0; }, context));
  const std::span<const double> term_counts = terms.matrix.values().as<double>();
  const ValueType type = expected.report.type;
  const auto compute_entry_tolerance = type == ValueType::kF32 || type == ValueType::kC64
                                           ? ComputeTolerance<float>
                                           : ComputeTolerance<double>;
  // Each part of a complex product is a sum of two terms.
  const double terms_per_product = IsComplexType(type) ? 2 : 1;
  const auto get_tolerance = [&](int64_t entry) {
    const double magnitude = magnitudes.matrix.values().as<double>()[entry];
    if (!is_sum) return compute_entry_tolerance(terms_per_product * term_counts[entry], magnitude);
    // The entry with the most terms has the largest relative error bound. The entries are then
    // summed in f64.
    const auto entry_count = static_cast<double>(expected.report.nnz);
    const double max_term_count = term_counts.empty() ? 0 : std::ranges::max(term_counts);
    const double mean_magnitude = magnitude / std::max(entry_count, 1.0);
    return entry_count *
               compute_entry_tolerance(terms_per_product * max_term_count, mean_magnitude) +
           ComputeTolerance<double>(entry_count, magnitude);
  };
  const Buffer<Number> actual_values = GetNumbers(result);
  const Buffer<Number> expected_values = GetNumbers(expected.matrix);
  for (int64_t i = 0; i < result.nnz(); ++i) {
    if (!IsWithinTolerance(actual_values[i], expected_values[i], get_tolerance(i))) {
      return MakeMismatchError(result, expected.matrix, i);
    }
  }
  return absl::OkStatus();
}

double ComputeRelativeDifference(const CsrMatrix& result, const CsrMatrix& reference) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (IsBitwiseEqual(result, reference)) return 0;
  if (!HaveSamePattern(result, reference) || result.type() != reference.type()) return kInfinity;
  const Buffer<Number> values = GetNumbers(result);
  const Buffer<Number> reference_values = GetNumbers(reference);
  double max_magnitude = 0;
  double max_difference = 0;
  for (int64_t i = 0; i < result.nnz(); ++i) {
    if (!IsWithinTolerance(values[i], reference_values[i], kInfinity)) return kInfinity;
    if (!IsFinite(reference_values[i])) continue;
    max_magnitude = std::max(max_magnitude, std::abs(reference_values[i]));
    max_difference = std::max(max_difference, std::abs(values[i] - reference_values[i]));
  }
  return max_difference == 0 ? 0 : max_difference / max_magnitude;
}

}  // namespace sparsewire::cli
