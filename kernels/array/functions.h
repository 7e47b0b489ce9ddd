// The scalar functions of the array loops, with NumPy's results. Most have no branch that the
// compiler cannot turn into a vector select.
//
// A function makes `failure` negative if its integer result is not representable. That takes one
// bitwise or, which vectorizes, unlike an early exit.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace sparsewire::kernels::SPARSEWIRE_ISA::array {

// Replaces std::complex, whose inline functions kernels must not call. See common/target.h. Unlike
// the Complex of the general kernels, it is an aggregate, for which GCC generates shorter loops.
template <typename Real>
struct Complex {
  Real real;
  Real imag;
};

template <typename T>
concept IsComplex = requires(T value) { value.imag; };
template <typename T>
concept IsBool = std::is_same_v<T, uint8_t>;  // Any nonzero byte is true.
template <typename T>
concept IsInteger = std::is_integral_v<T> && std::is_signed_v<T>;
template <typename T>
concept IsFloat = std::is_floating_point_v<T>;

// As wide as an integer T, so that a vector of each has the same number of lanes.
template <typename T>
using FailureOf = std::conditional_t<IsInteger<T>, T, int32_t>;

template <typename T>
bool IsNonzero(T x) {
  if constexpr (IsComplex<T>) {
    return (x.real != 0) | (x.imag != 0);
  } else {
    return x != 0;
  }
}

template <typename To>
struct Cast {
  template <typename From>
  static To Apply(From x, auto& failure) {
    if constexpr (IsBool<To>) {
      return IsNonzero(x);
    } else if constexpr (IsComplex<To>) {
      using Real = decltype(To::real);
      if constexpr (IsComplex<From>) {
        return {static_cast<Real>(x.real), static_cast<Real>(x.imag)};
      } else {
        return {Cast<Real>::Apply(x, failure), 0};
      }
    } else if constexpr (IsComplex<From>) {
      return Apply(x.real, failure);
    } else if constexpr (IsBool<From>) {
      return static_cast<To>(x != 0 ? 1 : 0);
    } else if constexpr (IsInteger<To> && IsFloat<From>) {
      constexpr auto kMin = static_cast<From>(std::numeric_limits<To>::min());
      const bool is_in_range = (x - kMin > -1) & (x < -kMin);
      failure |= -int{!is_in_range};
#ifdef SPARSEWIRE_RVV
      asm volatile("");  // Prevents vectorization, because QEMU 7.2 aborts on vfcvt.rtz.
#endif
      return static_cast<To>(is_in_range ? x : 0);
    } else {
      if constexpr (IsInteger<To> && sizeof(To) < sizeof(From)) {
        failure |= -int{static_cast<To>(x) != x};
      }
      return static_cast<To>(x);
    }
  }
};

struct Add {
  template <typename T>
  static T Apply(T x, T y, auto& failure) {
    if constexpr (IsComplex<T>) {
      return {x.real + y.real, x.imag + y.imag};
    } else if constexpr (IsBool<T>) {
      return (x | y) != 0;
    } else if constexpr (IsInteger<T>) {
      const auto sum = static_cast<T>(static_cast<uint64_t>(x) + static_cast<uint64_t>(y));
      failure |= (x ^ sum) & (y ^ sum);
      return sum;
    } else {
      return x + y;
    }
  }
};

struct Subtract {
  template <typename T>
  static T Apply(T x, T y, auto& failure) {
    if constexpr (IsComplex<T>) {
      return {x.real - y.real, x.imag - y.imag};
    } else if constexpr (IsBool<T>) {
      return (x != 0) != (y != 0);
    } else if constexpr (IsInteger<T>) {
      const auto difference = static_cast<T>(static_cast<uint64_t>(x) - static_cast<uint64_t>(y));
      failure |= (x ^ y) & (x ^ difference);
      return difference;
    } else {
      return x - y;
    }
  }
};

struct Multiply {
  template <typename T>
  static T Apply(T x, T y, auto& failure) {
    if constexpr (IsComplex<T>) {
      return {x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real};
    } else if constexpr (IsBool<T>) {
      return (x != 0) & (y != 0);
    } else if constexpr (std::is_same_v<T, int64_t>) {
      T product = 0;
      failure |= -int{__builtin_mul_overflow(x, y, &product)};
      return product;
    } else if constexpr (IsInteger<T>) {
      using Wide = std::conditional_t<sizeof(T) == 1, int16_t, int64_t>;
      return Cast<T>::Apply(static_cast<Wide>(Wide{x} * y), failure);
    } else {
      return x * y;
    }
  }
};

struct Negative {
  template <typename T>
    requires(!IsBool<T>)
  static T Apply(T x, auto& failure) {
    if constexpr (IsComplex<T>) {
      return {-x.real, -x.imag};
    } else if constexpr (IsInteger<T>) {
      return Subtract::Apply(T{0}, x, failure);
    } else {
      return -x;
    }
  }
};

struct Conj {
  template <IsComplex T>
  static T Apply(T x, auto& /*failure*/) {
    return {x.real, -x.imag};
  }
};

struct Sqrt {
  static float Apply(std::same_as<float> auto x, auto& /*failure*/) { return __builtin_sqrtf(x); }
  static double Apply(std::same_as<double> auto x, auto& /*failure*/) { return __builtin_sqrt(x); }

  template <typename Real>
  static Complex<Real> Apply(Complex<Real> x, auto& /*failure*/) {
    const __complex__ double operand = {x.real, x.imag};
    const __complex__ double root = __builtin_csqrt(operand);
    return {static_cast<Real>(__real__ root), static_cast<Real>(__imag__ root)};
  }
};

struct Abs {
  template <typename T>
  static auto Apply(T x, auto& failure) {
    if constexpr (IsComplex<T>) {
      // Scaled by the larger part, so that no square overflows.
      const auto real = Apply(x.real, failure);
      const auto imag = Apply(x.imag, failure);
      const auto larger = real > imag ? real : imag;
      const auto smaller = real > imag ? imag : real;
      const auto ratio = smaller / larger;
      const auto magnitude = larger * Sqrt::Apply(1 + ratio * ratio, failure);
      constexpr auto kInfinity = std::numeric_limits<decltype(x.real)>::infinity();
      const auto finite_result = smaller == 0 ? larger : magnitude;
      return real == kInfinity || imag == kInfinity ? kInfinity : finite_result;
    } else if constexpr (IsBool<T>) {
      return T{x != 0};
    } else if constexpr (IsInteger<T>) {
      const auto magnitude = static_cast<T>(x < 0 ? -static_cast<uint64_t>(x) : x);
      failure |= magnitude;
      return magnitude;
    } else if constexpr (std::is_same_v<T, float>) {
      return __builtin_fabsf(x);
    } else {
      return __builtin_fabs(x);
    }
  }
};

struct Divide {
  template <IsFloat T>
  static T Apply(T x, T y, auto& /*failure*/) {
    return x / y;
  }

  // Smith's algorithm, which does not square the parts of y.
  template <IsComplex T>
  static T Apply(T x, T y, auto& failure) {
    const bool is_real_larger = Abs::Apply(y.real, failure) >= Abs::Apply(y.imag, failure);
    const auto larger = is_real_larger ? y.real : y.imag;
    const auto smaller = is_real_larger ? y.imag : y.real;
    if (!IsNonzero(y)) {
      const auto zero = Abs::Apply(larger, failure);
      return {x.real / zero, x.imag / zero};
    }
    const auto ratio = smaller / larger;
    const auto scale = 1 / (larger + smaller * ratio);
    return {(is_real_larger ? x.real + x.imag * ratio : x.real * ratio + x.imag) * scale,
            (is_real_larger ? x.imag - x.real * ratio : x.imag * ratio - x.real) * scale};
  }
};

struct Power {
  template <IsFloat T>
  static T Apply(T x, T y, auto& /*failure*/) {
    if constexpr (std::is_same_v<T, float>) {
      return __builtin_powf(x, y);
    } else {
      return __builtin_pow(x, y);
    }
  }

  template <IsInteger T>
  static T Apply(T x, T y, auto& failure) {
    failure |= y;
    return y > 0 ? RaiseBySquaring(x, y, failure) : T{1};
  }

  template <typename Real>
  static Complex<Real> Apply(Complex<Real> x, Complex<Real> y, auto& failure) {
    // Below this integer exponent, multiplication is more accurate than the logarithm.
    constexpr Real kMaxSquaredExponent = 100;
    constexpr Real kNaN = std::numeric_limits<Real>::quiet_NaN();
    if (!IsNonzero(y)) return {1, 0};
    if (!IsNonzero(x)) return y.real > 0 ? Complex<Real>{0, 0} : Complex<Real>{kNaN, kNaN};
    const Real magnitude = Abs::Apply(y.real, failure);
    if (y.imag == 0 && magnitude < kMaxSquaredExponent && magnitude == __builtin_floor(magnitude)) {
      const Complex<Real> power = RaiseBySquaring(x, static_cast<int64_t>(magnitude), failure);
      return y.real > 0 ? power : Divide::Apply(Complex<Real>{1, 0}, power, failure);
    }
    const __complex__ double base = {x.real, x.imag};
    const __complex__ double exponent = {y.real, y.imag};
    const __complex__ double power = __builtin_cpow(base, exponent);
    return {static_cast<Real>(__real__ power), static_cast<Real>(__imag__ power)};
  }

  // `exponent` must be positive. Each intermediate value divides the result, so only a result that
  // overflows is a failure.
  template <typename T>
  static T RaiseBySquaring(T x, int64_t exponent, auto& failure) {
    T power = x;
    for (int bit = 62 - __builtin_clzll(exponent); bit >= 0; --bit) {
      power = Multiply::Apply(power, power, failure);
      if ((exponent >> bit & 1) != 0) power = Multiply::Apply(power, x, failure);
    }
    return power;
  }
};

template <bool kIsMaximum>
struct Extremum {
  template <typename T>
    requires(!IsComplex<T>)
  static T Apply(T x, T y, auto& /*failure*/) {
    // This order of the two selects compiles to a maximum or minimum instruction, not a branch.
    if constexpr (IsFloat<T>) x = __builtin_isnan(y) ? y : x;
    const T extremum = (kIsMaximum ? y > x : y < x) ? y : x;
    return IsBool<T> ? extremum != 0 : extremum;
  }
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA::array
