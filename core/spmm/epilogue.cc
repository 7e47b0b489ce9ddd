// Brings the addend into the type and row order of the kernel's sums, and combines the two.
#include "core/spmm/epilogue.h"

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>

#include "core/base/status.h"
#include "core/matrix/integer_bounds.h"
#include "core/matrix/value_arithmetic.h"
#include "core/matrix/value_map.h"
#include "core/runtime/cancellation.h"
#include "core/runtime/memory.h"

namespace sparsewire::spmm {
namespace {

// Sets y[i] = compute(i) for i in [begin, end). Returns the first i whose integer does not fit T.
template <typename T>
std::optional<int64_t> StoreResults(T* y, int64_t begin, int64_t end, const auto& compute) {
#pragma GCC unroll 4
  for (int64_t i = begin; i < end; ++i) {
    const WideOf<T> value = compute(i);
    y[i] = static_cast<T>(value);
    if constexpr (std::is_integral_v<T>) {
      if (value != y[i]) return i;
    }
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<DenseEpilogue> DenseEpilogue::Create(const DenseShape& y, Semiring semiring,
                                                    const SpMMRunOptions& options,
                                                    const std::optional<DenseView>& addend,
                                                    std::span<const uint32_t> y_order,
                                                    const Context& context) {
  DenseEpilogue epilogue;
  epilogue.shape_ = y;
  epilogue.add_ = GetTraits(semiring).add;
  epilogue.alpha_ = {options.alpha, options.alpha_imag};
  epilogue.beta_ = {options.beta, options.beta_imag};
  if (!addend) return epilogue;
  epilogue.borrowed_addend_ = addend->values;
  CancellationPoller poller(context);
  const auto replace_addend = [&](const auto& write_values) -> absl::Status {
    RETURN_IF_ERROR(ReserveMemory(context, y.bytes()));
    DenseValues copy(y.type, y.size());
    RETURN_IF_ERROR(write_values(epilogue.GetAddend(), copy.mutable_view()));
    epilogue.addend_copy_ = std::move(copy);
    return absl::OkStatus();
  };
  const ValueMap map = GetValueMap(semiring, OperandPosition::kAddend);
  const auto convert = [&](Values from, MutableValues to) {
    return MapValues(from, map, to, poller);
  };
  const auto permute = [&](Values from, MutableValues to) {
    const int64_t row_bytes = y.cols * BytesPerValue(y.type);
    for (int64_t row = 0; row < y.rows; ++row) {
      std::copy_n(static_cast<const std::byte*>(from.data) + row * row_bytes, row_bytes,
                  static_cast<std::byte*>(to.data) + y_order[row] * row_bytes);
      RETURN_IF_ERROR(poller.AddWork(y.cols));
    }
    return absl::OkStatus();
  };
  if (NeedsConversion(addend->values.type, y.type, map)) RETURN_IF_ERROR(replace_addend(convert));
  if (!y_order.empty()) RETURN_IF_ERROR(replace_addend(permute));
  return epilogue;
}

std::optional<int64_t> DenseEpilogue::ApplyToRows(std::byte* y_bytes, int64_t first_row,
                                                  int64_t end_row) const {
  const int64_t begin = first_row * shape_.cols;
  const int64_t end = std::min(end_row, shape_.rows) * shape_.cols;
  const Values addend = GetAddend();
  return WithType(shape_.type, [&]<typename T>(T) {
    T* const y = reinterpret_cast<T*>(y_bytes);
    const T* const z = static_cast<const T*>(addend.data);
    const T alpha = ConvertScale<T>(alpha_);
    const T beta = ConvertScale<T>(beta_);
    if (addend.size == 0) {
      return StoreResults(y, begin, end, [=](int64_t i) { return ScaleValue(alpha, y[i]); });
    }
    if (add_ == AddOperation::kPlus) {
      return StoreResults(y, begin, end, [=](int64_t i) {
        return ScaleValue(alpha, y[i]) + ScaleValue(beta, z[i]);
      });
    }
    return StoreResults(y, begin, end,
                        [y, z, add = add_](int64_t i) { return AddValues(add, y[i], z[i]); });
  });
}

absl::StatusOr<double> DenseEpilogue::BoundResult(double sum_bound, const Context& context) const {
  const double product_bound = sum_bound * std::max(1.0, std::abs(alpha_));
  if (GetAddend().size == 0) return product_bound;
  CancellationPoller poller(context);
  ASSIGN_OR_RETURN(const double addend_magnitude, GetMaxMagnitude(GetAddend(), poller));
  return product_bound + addend_magnitude * std::abs(beta_);
}

}  // namespace sparsewire::spmm
