// Implements the type selection and the exactness checks of SpMM.
#include "core/spmm/value_types.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/matrix/convert.h"
#include "core/matrix/integer_bounds.h"
#include "core/matrix/value_map.h"
#include "core/spmm/validate.h"

namespace sparsewire::spmm {
namespace {

// Whether the sum of some row could overflow int32 for some int8 X. Empty `values` are ones.
bool CanOverflowI32(const CsrMatrix& a, std::span<const int8_t> values) {
  if (!HasLongRow(a, kMinOverflowingRowLength)) return false;
  constexpr int64_t kMaxXMagnitude = -INT8_MIN;
  const std::span<const int64_t> offsets = a.row_offsets();
  for (int64_t row = 0; row < a.rows(); ++row) {
    const int64_t length = offsets[row + 1] - offsets[row];
    if (length < kMinOverflowingRowLength) continue;
    int64_t l1_norm = values.empty() ? length : 0;
    if (!values.empty()) {
      for (const int8_t value : values.subspan(offsets[row], length)) l1_norm += std::abs(value);
    }
    if (l1_norm * kMaxXMagnitude > INT32_MAX) return true;
  }
  return false;
}

// Returns between one and two times GetMaxMagnitude(), which needs a comparison for each value and
// can take longer than the multiplication by a very sparse A.
absl::StatusOr<double> BoundMagnitude(std::span<const int64_t> values, CancellationPoller& poller) {
  int64_t all_bits = 0;
  RETURN_IF_ERROR(poller.ForEachStep(std::ssize(values), [&](int64_t begin, int64_t end) {
    int64_t bits = 0;
    for (const int64_t value : values.subspan(begin, end - begin)) bits |= value ^ (value >> 63);
    all_bits |= bits;
  }));
  return static_cast<double>(all_bits) + 1;
}

absl::Status MakeEntryOverflowError(int64_t row, int64_t column, const std::string& cause) {
  return absl::OutOfRangeError(absl::StrCat("entry (", row, ", ", column, ") of Y ", cause,
                                            "; convert the operands to f64"));
}

}  // namespace

ValueType SelectKernelType(const CsrMatrix& a, const ResultSpec& result_spec,
                           const SpMMLayoutOptions& options) {
  if (!IsIntegerType(result_spec.operand_type)) {  // An f32 count may need widening.
    return HasLongRow(a, result_spec.min_widening_row_length) ? ValueType::kF64
                                                              : result_spec.operand_type;
  }
  if (GetTraits(options.semiring).is_boolean) return ValueType::kI8;
  if (result_spec.result_type == ValueType::kI64) {  // No layout holds i64.
    return RequiresLayout(options) ? ValueType::kF64 : ValueType::kI64;
  }
  // Sums of int8 are exact in f64, and are range-checked when they are converted to int32.
  const bool uses_values =
      GetValueMap(options.semiring, OperandPosition::kFirst) == ValueMap::kIdentity;
  const Values values = uses_values ? a.values() : Values();
  return CanOverflowI32(a, values.as<int8_t>()) ? ValueType::kF64 : ValueType::kI8;
}

absl::StatusOr<SumBound> SumBound::Create(const CsrMatrix& a, Semiring semiring,
                                          CancellationPoller& poller) {
  SumBound bound;
  bound.semiring_ = semiring;
  ASSIGN_OR_RETURN(bound.a_magnitude_, GetMaxMagnitude(a.values(), poller));
  ASSIGN_OR_RETURN(bound.max_row_length_, GetMaxRowLength(a.row_offsets(), poller));
  return bound;
}

absl::StatusOr<bool> SumBound::NeedsCheckedSums(Values x, const DenseEpilogue* epilogue,
                                                const Context& context) const {
  CancellationPoller poller(context);
  ASSIGN_OR_RETURN(const double x_magnitude, x.type == ValueType::kI64
                                                 ? BoundMagnitude(x.as<int64_t>(), poller)
                                                 : GetMaxMagnitude(x, poller));
  double bound = BoundSums(semiring_, a_magnitude_, x_magnitude, max_row_length_);
  if (x.type != ValueType::kF64) return bound >= kSafeI64Bound;  // An i64 epilogue checks itself.
  if (epilogue != nullptr) {
    ASSIGN_OR_RETURN(bound, epilogue->BoundResult(bound, context));
  }
  if (bound < kSafeF64Bound) return false;
  return absl::OutOfRangeError(
      "a forced layout multiplies integers in f64, and these sums can reach 2^52; use the policy "
      "auto");
}

absl::Status MakeSumOverflowError(int64_t index, const DenseShape& y,
                                  std::span<const uint32_t> y_order) {
  int64_t row = index / y.cols;
  if (!y_order.empty()) row = std::ranges::find(y_order, row) - y_order.begin();
  return MakeEntryOverflowError(row, index % y.cols, absl::StrCat("overflows ", Name(y.type)));
}

absl::Status ConvertResult(Values sums, Semiring semiring, bool has_epilogue,
                           const MutableDenseView& y, const Context& context) {
  CancellationPoller poller(context);
  if (GetTraits(semiring).is_boolean)
    return MapValues(sums, ValueMap::kIsNonzero, y.values, poller);
  if (has_epilogue && y.values.type == ValueType::kF32) {
    return poller.ForEach(sums.size, [from = sums.as<double>(), to = y.values.as<float>()](
                                         int64_t i) { to[i] = static_cast<float>(from[i]); });
  }
  for (int64_t begin = 0; begin < sums.size; begin += kStepElements) {
    const int64_t end = std::min(begin + kStepElements, sums.size);
    const int64_t index =
        begin + ConvertValuesExactly(sums.slice(begin, end), y.values.slice(begin, end));
    if (index < end) {
      return MakeEntryOverflowError(index / y.cols, index % y.cols,
                                    absl::StrCat("is ", FormatValue(sums, index), ", which ",
                                                 Name(y.values.type), " cannot represent"));
    }
    RETURN_IF_ERROR(poller.AddWork(end - begin));
  }
  return absl::OkStatus();
}

void FillWithIdentity(Semiring semiring, MutableValues y) {
  WithType(y.type, [&]<typename T>(T identity) {
    if constexpr (using Limits = std::numeric_limits<T>; !kIsComplex<T>) {
      if (GetTraits(semiring).add == AddOperation::kMin) {
        identity = Limits::has_infinity ? Limits::infinity() : Limits::max();
      } else if (GetTraits(semiring).add == AddOperation::kMax) {
        identity = Limits::has_infinity ? -Limits::infinity() : Limits::min();
      }
    }
    std::ranges::fill(y.as<T>(), identity);
  });
}

}  // namespace sparsewire::spmm
