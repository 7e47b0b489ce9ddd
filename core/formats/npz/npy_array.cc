// Parses and formats .npy headers, and normalizes the order of bytes and elements.
#include "core/formats/npz/npy_array.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/formats/messages.h"

namespace sparsewire::formats {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr absl::string_view kMagic = "\x93NUMPY";
constexpr size_t kVersionBytes = 2;
constexpr size_t kHeaderAlignment = 64;
constexpr size_t kMaxDimensions = 3;  // The data array of a BSR matrix has three.

// Returns the text that follows "'KEY':" in `header`, or an empty string.
absl::string_view FindHeaderValue(absl::string_view header, absl::string_view key) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(header, absl::MaxSplits(absl::StrCat("'", key, "':"), 1));
  return absl::StripLeadingAsciiWhitespace(parts.second);
}

// Decodes IEEE 754 binary16: a sign bit, 5 exponent bits and 10 mantissa bits.
float DecodeHalf(uint16_t bits) {
  const int exponent = bits >> 10 & 0x1f;
  const int mantissa = bits & 0x3ff;
  const auto significand = static_cast<float>(exponent == 0 ? mantissa : mantissa + 0x400);
  float magnitude = std::ldexp(significand, std::max(exponent, 1) - 25);
  if (exponent == 0x1f) magnitude = mantissa == 0 ? INFINITY : NAN;
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

}  // namespace

std::string FormatNpyHeader(absl::string_view dtype, std::span<const int64_t> shape) {
  std::string dict = absl::StrCat("{'descr': '", dtype, "', 'fortran_order': False, 'shape': (");
  for (const int64_t extent : shape) absl::StrAppend(&dict, extent, ",");
  dict += ")}";
  // Version 1.0 is followed by the dict's length in two bytes. The padded dict ends with a newline.
  const size_t prefix_size = kMagic.size() + kVersionBytes + 2;
  while ((prefix_size + dict.size() + 1) % kHeaderAlignment != 0) dict += ' ';
  dict += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(dict.size()),
                                          static_cast<char>(dict.size() >> 8)};
  return absl::StrCat(kMagic, version_and_length, dict);
}

absl::StatusOr<NpyArray> NpyArray::Parse(Buffer<char> file) {
  absl::string_view bytes(file.data(), file.size());
  uint32_t header_size = 0;
  if (!absl::ConsumePrefix(&bytes, kMagic) || bytes.size() < kVersionBytes + sizeof(header_size)) {
    return InvalidArgument("the member is not in NumPy's .npy format");
  }
  const int version = static_cast<uint8_t>(bytes[0]);
  if (version < 1 || version > 3) return InvalidArgument("unsupported .npy version ", version);
  const size_t length_bytes = version == 1 ? 2 : 4;
  std::memcpy(&header_size, bytes.data() + kVersionBytes, length_bytes);
  bytes.remove_prefix(kVersionBytes + length_bytes);
  if (header_size > bytes.size()) return InvalidArgument("the .npy header is truncated");

  NpyArray array;
  RETURN_IF_ERROR(array.ParseHeader(bytes.substr(0, header_size)));
  const int64_t data_bytes = std::ssize(bytes) - header_size;
  if (data_bytes % array.element_bytes_ != 0 || data_bytes / array.element_bytes_ != array.size_) {
    return InvalidArgument("the header declares ", array.size_, " elements of ",
                           array.element_bytes_, " bytes, but ", data_bytes, " bytes follow it");
  }
  array.data_offset_ = file.size() - data_bytes;
  array.storage_ = std::move(file);
  if (array.dtype_.starts_with('>') && array.kind_ != 'U') {
    const bool has_two_parts = array.kind_ == 'c' && array.element_bytes_ % 2 == 0;
    const int64_t number_bytes = array.element_bytes_ / (has_two_parts ? 2 : 1);
    for (int64_t offset = 0; offset < data_bytes; offset += number_bytes) {
      char* const number = array.storage_.data() + array.data_offset_ + offset;
      std::reverse(number, number + number_bytes);
    }
  }
  if (array.is_column_major_) array.ConvertToRowMajor();
  if (array.kind_ == 'f' && array.element_bytes_ == 2) array.ConvertHalfToFloat();
  return array;
}

std::string NpyArray::GetText() const {
  std::string text(storage_.begin() + data_offset_, storage_.end());
  std::erase(text, '\0');  // Padding, and the high bytes of ASCII in UTF-32.
  return text;
}

absl::Status NpyArray::ParseHeader(absl::string_view header) {
  absl::string_view dtype = FindHeaderValue(header, "descr");
  const absl::string_view order = FindHeaderValue(header, "fortran_order");
  absl::string_view shape = FindHeaderValue(header, "shape");
  is_column_major_ = absl::StartsWith(order, "True");
  if (!absl::ConsumePrefix(&dtype, "'") || !absl::ConsumePrefix(&shape, "(") ||
      !(is_column_major_ || absl::StartsWith(order, "False"))) {
    return InvalidArgument("cannot parse the .npy header ", QuoteText(header));
  }
  // A byte order, a kind and a size, as in "<f8".
  dtype_ = std::string(dtype.substr(0, dtype.find('\'')));
  int32_t size = 0;
  if (dtype_.size() < 3 || !absl::StrContains("<>|=", dtype_[0]) ||
      !absl::SimpleAtoi(dtype_.substr(2), &size) || size < 1) {
    return MakeDtypeError();
  }
  kind_ = dtype_[1];
  element_bytes_ = kind_ == 'U' ? int64_t{4} * size : size;
  return ParseShape(shape.substr(0, shape.find(')')));
}

absl::Status NpyArray::ParseShape(absl::string_view tuple_text) {
  // Python 2 wrote long integers with the suffix L.
  for (const absl::string_view token :
       absl::StrSplit(tuple_text, absl::ByAnyChar(", L"), absl::SkipEmpty())) {
    int64_t& extent = shape_.emplace_back();
    if (!absl::SimpleAtoi(token, &extent) || extent < 0 || shape_.size() > kMaxDimensions ||
        __builtin_mul_overflow(size_, extent, &size_)) {
      return InvalidArgument("invalid array shape ", QuoteText(tuple_text));
    }
  }
  return absl::OkStatus();
}

void NpyArray::ConvertToRowMajor() {
  Buffer<char> reordered(size_ * element_bytes_);
  for (int64_t source_index = 0; source_index < size_; ++source_index) {
    // The first axis is the least significant digit of `source_index`, and the most significant
    // digit of `target_index`.
    int64_t target_index = 0;
    int64_t remaining_digits = source_index;
    for (const int64_t extent : shape_) {
      target_index = target_index * extent + remaining_digits % extent;
      remaining_digits /= extent;
    }
    std::copy_n(storage_.data() + data_offset_ + source_index * element_bytes_, element_bytes_,
                reordered.data() + target_index * element_bytes_);
  }
  storage_ = std::move(reordered);
  data_offset_ = 0;
}

void NpyArray::ConvertHalfToFloat() {
  element_bytes_ = sizeof(float);
  Buffer<char> widened(size_ * element_bytes_);
  for (int64_t i = 0; i < size_; ++i) {
    const float value = DecodeHalf(GetElement<uint16_t>(i));
    std::memcpy(widened.data() + i * element_bytes_, &value, sizeof(value));
  }
  storage_ = std::move(widened);
  data_offset_ = 0;
}

absl::Status NpyArray::MakeDtypeError() const {
  return InvalidArgument("unsupported dtype ", QuoteText(dtype_));
}

}  // namespace sparsewire::formats
