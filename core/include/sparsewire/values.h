// Views and buffers of values whose type is known only at run time.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <type_traits>

#include "sparsewire/buffer.h"
#include "sparsewire/names.h"
#include "sparsewire/types.h"

namespace sparsewire {

// The storage of ValueType::kBool: zero is false, and any other value is true. Unlike bool, it has
// no invalid bit patterns, and a std::vector of it is contiguous.
using Boolean = uint8_t;

// The ValueType that is stored as the C++ type T, or kPattern if there is none.
template <typename T>
inline constexpr ValueType kTypeOf = ValueType::kPattern;
template <>
inline constexpr ValueType kTypeOf<float> = ValueType::kF32;
template <>
inline constexpr ValueType kTypeOf<double> = ValueType::kF64;
template <>
inline constexpr ValueType kTypeOf<int8_t> = ValueType::kI8;
template <>
inline constexpr ValueType kTypeOf<int32_t> = ValueType::kI32;
template <>
inline constexpr ValueType kTypeOf<int64_t> = ValueType::kI64;
template <>
inline constexpr ValueType kTypeOf<std::complex<float>> = ValueType::kC64;
template <>
inline constexpr ValueType kTypeOf<std::complex<double>> = ValueType::kC128;
template <>
inline constexpr ValueType kTypeOf<Boolean> = ValueType::kBool;

template <typename T>
inline constexpr bool kIsComplex = kTypeOf<T> == ValueType::kC64 || kTypeOf<T> == ValueType::kC128;

// The type of the real part of a T, which is T itself unless it is complex.
template <typename T>
using RealOf = std::conditional_t<kTypeOf<T> == ValueType::kC64, float,
                                  std::conditional_t<kIsComplex<T>, double, T>>;

// Calls `function(T{})`, where T is the C++ type of `type`. A pattern has no values, and is
// dispatched as an empty array of double.
template <typename Function>
constexpr decltype(auto) WithType(ValueType type, Function&& function) {
  switch (type) {
    case ValueType::kF32:
      return function(float{});
    case ValueType::kF64:
    case ValueType::kPattern:
      return function(double{});
    case ValueType::kI8:
      return function(int8_t{});
    case ValueType::kI32:
      return function(int32_t{});
    case ValueType::kI64:
      return function(int64_t{});
    case ValueType::kC64:
      return function(std::complex<float>{});
    case ValueType::kC128:
      return function(std::complex<double>{});
    case ValueType::kBool:
      return function(Boolean{});
  }
  std::abort();
}

// A non-owning view of naturally aligned values. `Void` is `void` or `const void`. The default is
// the empty view of a pattern.
template <typename Void>
struct BasicValues {
  BasicValues() = default;
  BasicValues(ValueType value_type, Void* first, int64_t count)
      : type(value_type), data(first), size(count) {}

  // Views any contiguous range of a type for which kTypeOf is defined.
  template <typename Range, typename T = typename std::remove_cvref_t<Range>::value_type>
    requires(kTypeOf<T> != ValueType::kPattern)
  BasicValues(Range&& range)  // NOLINT(google-explicit-constructor): a view, like std::span.
      : BasicValues(kTypeOf<T>, range.data(), static_cast<int64_t>(range.size())) {}

  // Returns the values as a span of T, which is empty if T is not their type.
  template <typename T>
  auto as() const {
    using Element = std::conditional_t<std::is_const_v<Void>, const T, T>;
    return std::span(static_cast<Element*>(data), type == kTypeOf<T> ? size : 0);
  }

  int64_t bytes() const { return size * BytesPerValue(type); }

  // Returns the values in [begin, end). Every slice of a pattern is empty.
  BasicValues slice(int64_t begin, int64_t end) const {
    if (type == ValueType::kPattern) return {};
    using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
    return {type, static_cast<Byte*>(data) + begin * BytesPerValue(type), end - begin};
  }

  ValueType type = ValueType::kPattern;
  Void* data = nullptr;
  int64_t size = 0;
};

using Values = BasicValues<const void>;
using MutableValues = BasicValues<void>;

// An owning array of uninitialized values.
class ValueBuffer {
 public:
  ValueBuffer() = default;
  ValueBuffer(ValueType type, int64_t size) : type_(type) { resize(size); }

  void resize(int64_t size) {
    bytes_.resize(size * BytesPerValue(type_));
    size_ = type_ == ValueType::kPattern ? 0 : size;
  }

  Values view() const { return {type_, bytes_.data(), size_}; }
  MutableValues mutable_view() { return {type_, bytes_.data(), size_}; }

 private:
  ValueType type_ = ValueType::kPattern;
  Buffer<std::byte> bytes_;
  int64_t size_ = 0;
};

}  // namespace sparsewire
