// Implements value conversion, for each pair of types.
#include "core/matrix/convert.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "absl/strings/str_cat.h"

namespace sparsewire {
namespace {

// Returns false if To cannot represent `from`.
template <typename From, typename To>
bool ConvertValue(From from, To& to) {
  if constexpr (kIsComplex<To>) {
    RealOf<To> real = 0;
    RealOf<To> imag = 0;
    bool is_valid = false;
    if constexpr (kIsComplex<From>) {
      is_valid = ConvertValue(from.real(), real) && ConvertValue(from.imag(), imag);
    } else {
      is_valid = ConvertValue(from, real);
    }
    to = {real, imag};
    return is_valid;
  } else if constexpr (kIsComplex<From>) {
    return from.imag() == 0 && ConvertValue(from.real(), to);
  } else if constexpr (std::is_same_v<From, Boolean>) {
    to = from != 0 ? 1 : 0;
    return true;
  } else if constexpr (std::is_same_v<To, Boolean>) {
    to = from != 0 ? 1 : 0;
    return from == to;
  } else if constexpr (std::is_floating_point_v<To>) {
    to = static_cast<To>(from);
    return std::is_integral_v<From> || std::isinf(to) == std::isinf(from);
  } else {
    if constexpr (std::is_floating_point_v<From>) {
      constexpr auto kMin = static_cast<From>(std::numeric_limits<To>::min());
      if (!(from >= kMin && from < -kMin)) return false;
    }
    to = static_cast<To>(from);
    return static_cast<From>(to) == from;
  }
}

template <typename From, typename To>
int64_t ConvertTypedValues(std::span<const From> from, std::span<To> to) {
  for (size_t i = 0; i < to.size(); ++i) {
    if (!ConvertValue(from[i], to[i])) return static_cast<int64_t>(i);
  }
  return std::ssize(to);
}

std::string FormatReal(auto value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), value).ptr};
}

}  // namespace

int64_t ConvertValues(Values from, MutableValues to) {
  return WithType(to.type, [&]<typename To>(To) {
    if (from.type == ValueType::kPattern) {
      std::ranges::fill(to.as<To>(), To{1});
      return to.size;
    }
    return WithType(from.type, [&]<typename From>(From) {
      return ConvertTypedValues(from.as<From>(), to.as<To>());
    });
  });
}

int64_t ConvertValuesExactly(Values from, MutableValues to) {
  const int64_t count = ConvertValues(from, to);
  if (from.type != ValueType::kF64 || to.type != ValueType::kF32) return count;
  const std::span<const double> wide = from.as<double>().first(count);
  const auto is_exact = [](double x, float y) { return x == y || std::isnan(x); };
  return std::ranges::mismatch(wide, to.as<float>(), is_exact).in1 - wide.begin();
}

absl::Status GatherValues(Values from, std::span<const int64_t> indices, void* to,
                          CancellationPoller& poller) {
  return WithType(from.type, [&]<typename T>(T) {
    const T* const input = static_cast<const T*>(from.data);
    T* const output = static_cast<T*>(to);
    return poller.ForEach(std::ssize(indices), [=](int64_t i) { output[i] = input[indices[i]]; });
  });
}

std::string FormatValue(Values values, int64_t index) {
  return WithType(values.type, [&]<typename T>(T) {
    const T value = values.as<T>()[index];
    if constexpr (kIsComplex<T>) {
      return absl::StrCat(FormatReal(value.real()), std::signbit(value.imag()) ? "" : "+",
                          FormatReal(value.imag()), "j");
    } else {
      return FormatReal(value);
    }
  });
}

std::string DescribeEntry(int64_t row, int64_t column) {
  return absl::StrCat("row ", row, ", column ", column, " (zero-based)");
}

}  // namespace sparsewire
