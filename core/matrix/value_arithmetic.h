// The scalar operations of αX ⊕ βC, for every value type.
#pragma once

#include <complex>
#include <cstdint>
#include <type_traits>

#include "absl/numeric/int128.h"
#include "sparsewire/types.h"
#include "sparsewire/values.h"

namespace sparsewire {

template <typename T>
T ConvertScale(std::complex<double> scale) {
  if constexpr (kIsComplex<T>) {
    return T(scale);
  } else {
    return static_cast<T>(scale.real());
  }
}

// The type in which a T is scaled and added without overflow.
template <typename T>
using WideOf = std::conditional_t<std::is_same_v<T, int64_t>, absl::int128,
                                  std::conditional_t<std::is_integral_v<T>, int64_t, T>>;

template <typename T>
WideOf<T> ScaleValue(T scale, T value) {
  // A complex multiplication by 1 would turn an infinite part into NaN.
  return kIsComplex<T> && scale == T{1} ? WideOf<T>{value} : WideOf<T>{scale} * value;
}

template <typename T>
T AddValues(AddOperation add, T x, T y) {
  if (add == AddOperation::kPlus) return x + y;
  if (add == AddOperation::kOr) return x != T{0} ? x : y;
  if constexpr (!kIsComplex<T>) {
    // NOLINTNEXTLINE(misc-redundant-expression): min and max ignore a NaN.
    if ((add == AddOperation::kMin ? y < x : y > x) || x != x) return y;
  }
  return x;
}

}  // namespace sparsewire
