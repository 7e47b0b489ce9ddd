// The lists of value types, semirings and backends, with their names and traits. Every layer uses
// these enumerations, the kernels included, so this header depends only on the standard library.
//
// Code that depends on an enumerator reads a trait, or uses a switch without a default case. A new
// enumerator therefore fails to compile until every dispatch handles it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

namespace sparsewire {

// Specialized beside each enumeration: `kTypeName` names the enumeration in error messages, and
// `kNames` holds the user-visible name of each enumerator, indexed by its value.
template <typename Enum>
struct Names;

template <typename Enum>
constexpr const char* Name(Enum value) {
  return Names<Enum>::kNames[static_cast<size_t>(value)];
}

// A pattern stores no values: as an operand, each entry equals 1. c64 and c128 are pairs of f32 and
// of f64. The order is that of the wire format. sparsewire/values.h has the C++ types.
enum class ValueType : uint8_t { kF32, kF64, kI8, kI32, kPattern, kI64, kC64, kC128, kBool };

template <>
struct Names<ValueType> {
  static constexpr const char* kTypeName = "value type";
  static constexpr std::array kNames = {"f32", "f64", "i8",   "i32", "pattern",
                                        "i64", "c64", "c128", "bool"};
  static_assert(kNames.size() == static_cast<size_t>(ValueType::kBool) + 1);
};

constexpr int64_t BytesPerValue(ValueType type) {
  using enum ValueType;
  switch (type) {
    case kPattern:
      return 0;
    case kBool:
    case kI8:
      return 1;
    case kI32:
    case kF32:
      return 4;
    case kI64:
    case kF64:
    case kC64:
      return 8;
    case kC128:
      return 16;
  }
  std::abort();
}

// Each is named after its add operator and its multiply operator.
enum class Semiring : uint8_t {
  kPlusTimes,
  kPlusPair,
  kOrAnd,
  kMinPlus,
  kMaxMin,
  kMinMax,
  kMaxTimes,
  kMinTimes,
  kMaxPlus,
  kMinFirst,
  kMinSecond,
  kPlusFirst,
  kPlusSecond,
};

template <>
struct Names<Semiring> {
  static constexpr const char* kTypeName = "semiring";
  static constexpr std::array kNames = {
      "plus-times", "plus-pair", "or-and",    "min-plus",   "max-min",    "min-max",    "max-times",
      "min-times",  "max-plus",  "min-first", "min-second", "plus-first", "plus-second"};
  static_assert(kNames.size() == static_cast<size_t>(Semiring::kPlusSecond) + 1);
};

// Min and max ignore a NaN operand. Pair is 1, first is its left operand, and second its right one.
enum class AddOperation : uint8_t { kPlus, kOr, kMin, kMax };
enum class MultiplyOperation : uint8_t { kTimes, kPlus, kMin, kMax, kPair, kAnd, kFirst, kSecond };

struct SemiringTraits {
  AddOperation add;
  MultiplyOperation multiply;

  // The semiring that the kernels compute. Pair, and, first and second reduce to times or plus on
  // operands whose values were replaced by 0 or 1.
  Semiring kernel_semiring;

  bool add_is_plus = add == AddOperation::kPlus;
  bool is_boolean = add == AddOperation::kOr;         // Operands and results are 0 or 1.
  bool zero_is_identity = add_is_plus || is_boolean;  // Otherwise the values need an order.
  bool ignores_values = multiply == MultiplyOperation::kPair;
};

constexpr SemiringTraits GetTraits(Semiring semiring) {
  using enum Semiring;
  using Add = AddOperation;
  using Multiply = MultiplyOperation;
  switch (semiring) {
    case kPlusTimes:
      return {Add::kPlus, Multiply::kTimes, kPlusTimes};
    case kPlusPair:
      return {Add::kPlus, Multiply::kPair, kPlusTimes};
    case kPlusFirst:
      return {Add::kPlus, Multiply::kFirst, kPlusTimes};
    case kPlusSecond:
      return {Add::kPlus, Multiply::kSecond, kPlusTimes};
    case kOrAnd:
      return {Add::kOr, Multiply::kAnd, kPlusTimes};
    case kMinPlus:
      return {Add::kMin, Multiply::kPlus, kMinPlus};
    case kMinFirst:
      return {Add::kMin, Multiply::kFirst, kMinPlus};
    case kMinSecond:
      return {Add::kMin, Multiply::kSecond, kMinPlus};
    case kMinMax:
      return {Add::kMin, Multiply::kMax, kMinMax};
    case kMinTimes:
      return {Add::kMin, Multiply::kTimes, kMinTimes};
    case kMaxMin:
      return {Add::kMax, Multiply::kMin, kMaxMin};
    case kMaxTimes:
      return {Add::kMax, Multiply::kTimes, kMaxTimes};
    case kMaxPlus:
      return {Add::kMax, Multiply::kPlus, kMaxPlus};
  }
  std::abort();
}

// kAuto lets the cost model select among the backends that the machine supports. kCuda has no
// kernel table: core/cuda runs whole operations.
enum class Backend : uint8_t { kAuto, kScalar, kRvv, kAvx2, kCuda };

template <>
struct Names<Backend> {
  static constexpr const char* kTypeName = "backend";
  static constexpr std::array kNames = {"auto", "scalar", "rvv", "avx2", "cuda"};
  static_assert(kNames.size() == static_cast<size_t>(Backend::kCuda) + 1);
};

}  // namespace sparsewire
