// Number conversion, including Fortran's exponents and the payloads of NaNs.
#include "core/formats/matrix_market/numbers.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/strings/charconv.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/formats/messages.h"
#include "sparsewire/values.h"

namespace sparsewire::formats {
namespace {

template <typename T>
using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

template <typename T>
constexpr Bits<T> kMantissaMask = (Bits<T>{1} << (std::numeric_limits<T>::digits - 1)) - 1;

template <typename T>
Bits<T> GetMantissa(T value) {
  return std::bit_cast<Bits<T>>(value) & kMantissaMask<T>;
}

// A NaN other than the default quiet NaN is written with its mantissa, as in nan(0x1).
constexpr absl::string_view kPayloadPrefix = "(0x";

template <typename T>
T ApplyNanPayload(T nan, absl::string_view token) {
  Bits<T> mantissa = 0;
  if (const size_t offset = token.find(kPayloadPrefix); offset != absl::string_view::npos) {
    std::from_chars(token.begin() + offset + kPayloadPrefix.size(), token.end(), mantissa, 16);
  }
  if (mantissa == 0 || mantissa > kMantissaMask<T>) return nan;
  return std::bit_cast<T>((std::bit_cast<Bits<T>>(nan) & ~kMantissaMask<T>) | mantissa);
}

template <typename T>
char* FormatNan(T nan, char* output) {
  char* const output_end = output + kMaxNumberBytes;
  output = std::ranges::copy(absl::string_view(std::signbit(nan) ? "-nan" : "nan"), output).out;
  if (GetMantissa(nan) == GetMantissa(std::numeric_limits<T>::quiet_NaN())) return output;
  output =
      std::to_chars(std::ranges::copy(kPayloadPrefix, output).out, output_end, GetMantissa(nan), 16)
          .ptr;
  *output = ')';
  return output + 1;
}

// Microsoft's C runtime before 2015 wrote 1.#INF, 1.#IND, 1.#QNAN and 1.#SNAN, padded with zeros
// and followed by the format's exponent.
void NormalizeMicrosoftSpecialValue(std::string& text) {
  const size_t sign_length = text.starts_with('-') ? 1 : 0;
  for (const absl::string_view spelling : {"1.#INF", "1.#IND", "1.#QNAN", "1.#SNAN"}) {
    if (absl::StartsWith(absl::string_view(text).substr(sign_length), spelling) &&
        text.find_first_not_of("0eE+", sign_length + spelling.size()) == std::string::npos) {
      text = text.substr(0, sign_length) + (spelling == "1.#INF" ? "inf" : "nan");
    }
  }
}

// Fortran marks an exponent with D or Q as well as E, and omits the letter before an exponent of
// three digits, as in 0.15-300.
void NormalizeFortranExponent(std::string& text) {
  const size_t mantissa_end = text.find_first_not_of("0123456789.", text.starts_with('-') ? 1 : 0);
  if (mantissa_end == std::string::npos) return;
  const char marker = text[mantissa_end];
  const bool has_three_digit_exponent = text.size() - mantissa_end == 4;
  if (absl::StrContains("dDqQ", marker)) {
    text[mantissa_end] = 'e';
  } else if ((marker == '+' || marker == '-') && has_three_digit_exponent && text.contains('.')) {
    text.insert(mantissa_end, 1, 'e');
  }
}

// Rewrites `token` in the syntax of from_chars.
std::string NormalizeNumber(absl::string_view token) {
  if (!absl::StartsWith(token, "+-")) absl::ConsumePrefix(&token, "+");
  std::string text(token);
  NormalizeMicrosoftSpecialValue(text);
  NormalizeFortranExponent(text);
  return text;
}

// Returns the digits of a decimal number's mantissa, without leading and trailing zeros.
std::string GetSignificantDigits(std::string text) {
  text.erase(std::min(text.find_first_of("eE"), text.size()));
  std::erase_if(text, [](char c) { return c == '-' || c == '.'; });
  text.erase(text.find_last_not_of('0') + 1);
  return text.erase(0, text.find_first_not_of('0'));
}

// Uses absl::from_chars because, unlike std::from_chars, it distinguishes underflow from overflow:
// it sets `value` to zero or to the largest magnitude.
template <typename T>
std::errc ParseReal(absl::string_view token, T& value) {
  const std::string text = NormalizeNumber(token);
  const char* const end = text.data() + text.size();
  const auto [parsed_end, error] = absl::from_chars(text.data(), end, value);
  if (parsed_end != end) return std::errc::invalid_argument;
  if (std::isnan(value)) value = ApplyNanPayload(value, token);
  return error;
}

// Returns the int64 that the number `token` equals, if any. `nearest` is its nearest double.
std::optional<int64_t> ParseExactInteger(absl::string_view token, double nearest) {
  if (nearest != std::floor(nearest) || std::abs(nearest) > 0x1p63) return std::nullopt;
  if (std::abs(nearest) < 0x1p53) return static_cast<int64_t>(nearest);
  // Appends zeros to the significant digits until they have the magnitude of `nearest`.
  std::string digits = (nearest < 0 ? "-" : "") + GetSignificantDigits(NormalizeNumber(token));
  for (int64_t integer = 0; absl::SimpleAtoi(digits, &integer); digits += '0') {
    if (static_cast<double>(integer) == nearest) return integer;
    if (integer == 0) break;
  }
  return std::nullopt;
}

absl::Status MakeNotANumberError(absl::string_view token, const char* label) {
  return InvalidArgument(
      "the ", label, " ", QuoteText(token), " is not a number",
      absl::StrContains(token, ',') ? "; use a decimal point and no thousands separators" : "");
}

}  // namespace

absl::StatusOr<int64_t> ParseInteger(absl::string_view token, const char* label, int64_t min,
                                     int64_t max) {
  double value = 0;
  const std::errc error = ParseReal(token, value);
  if (error == std::errc::invalid_argument) return MakeNotANumberError(token, label);
  if (error == std::errc() && value == std::floor(value) && value >= static_cast<double>(min) &&
      value <= static_cast<double>(max)) {
    return static_cast<int64_t>(value);
  }
  return InvalidArgument("the ", label, " ", QuoteText(token), " is not an integer from ", min,
                         " to ", max);
}

template <typename T>
absl::StatusOr<T> ParseValue(absl::string_view token) {
  std::conditional_t<std::is_integral_v<T>, double, T> value = 0;
  const std::errc error = ParseReal(token, value);
  if (error == std::errc::invalid_argument) return MakeNotANumberError(token, "value");
  if constexpr (std::is_integral_v<T>) {
    const std::optional<int64_t> integer =
        error == std::errc() ? ParseExactInteger(token, value) : std::nullopt;
    if (integer && std::in_range<T>(*integer) &&
        (kTypeOf<T> != ValueType::kBool || *integer <= 1)) {
      return static_cast<T>(*integer);
    }
  } else if (error == std::errc() || value == 0) {
    return value;
  }
  return InvalidArgument(Name(kTypeOf<T>), " cannot represent the value ", QuoteText(token));
}

bool IsExactInteger(absl::string_view token, double value) {
  // Precision 0 prints every digit of an integer. The magnitudes already agree, since `value` is
  // the nearest number to `token`.
  std::array<char, std::numeric_limits<double>::max_exponent10 + 2> digits{};
  char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), value,
                                  std::chars_format::fixed, 0)
                        .ptr;
  return GetSignificantDigits({digits.data(), end}) == GetSignificantDigits(NormalizeNumber(token));
}

template <typename T>
char* FormatNumber(T value, char* output) {
  if constexpr (std::is_floating_point_v<T>) {
    // Results for graphs are mostly small counts, and integers are formatted several times faster.
    constexpr T kSmallIntegerLimit = 100'000;
    if (value != 0 && std::abs(value) < kSmallIntegerLimit &&
        static_cast<T>(static_cast<int>(value)) == value) {
      return FormatNumber(static_cast<int32_t>(value), output);
    }
    if (std::isnan(value)) return FormatNan(value, output);
  }
  return std::to_chars(output, output + kMaxNumberBytes, value).ptr;
}

template absl::StatusOr<float> ParseValue(absl::string_view);
template absl::StatusOr<double> ParseValue(absl::string_view);
template absl::StatusOr<int8_t> ParseValue(absl::string_view);
template absl::StatusOr<int32_t> ParseValue(absl::string_view);
template absl::StatusOr<int64_t> ParseValue(absl::string_view);
template absl::StatusOr<Boolean> ParseValue(absl::string_view);
template char* FormatNumber(float, char*);
template char* FormatNumber(double, char*);
template char* FormatNumber(int8_t, char*);
template char* FormatNumber(int32_t, char*);
template char* FormatNumber(int64_t, char*);

}  // namespace sparsewire::formats
