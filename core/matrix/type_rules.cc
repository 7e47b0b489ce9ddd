// Implements the type rules. A new ValueType fails to compile until the promotion table has it.
#include "core/matrix/type_rules.h"

#include <cstddef>
#include <iterator>
#include <type_traits>

namespace sparsewire {

ValueType PromoteTypes(ValueType a, ValueType b) {
  using enum ValueType;
  // Indexed by ValueType in both dimensions, so the row and the column of kPattern are the labels.
  // clang-format off
  static constexpr ValueType kTable[][Names<ValueType>::kNames.size()] = {
      {kF32,  kF64,  kF32,  kF64,  kF32,     kF64,  kC64,  kC128, kF32},
      {kF64,  kF64,  kF64,  kF64,  kF64,     kF64,  kC128, kC128, kF64},
      {kF32,  kF64,  kI8,   kI32,  kI8,      kI64,  kC64,  kC128, kI8},
      {kF64,  kF64,  kI32,  kI32,  kI32,     kI64,  kC128, kC128, kI32},
      {kF32,  kF64,  kI8,   kI32,  kPattern, kI64,  kC64,  kC128, kBool},
      {kF64,  kF64,  kI64,  kI64,  kI64,     kI64,  kC128, kC128, kI64},
      {kC64,  kC128, kC64,  kC128, kC64,     kC128, kC64,  kC128, kC64},
      {kC128, kC128, kC128, kC128, kC128,    kC128, kC128, kC128, kC128},
      {kF32,  kF64,  kI8,   kI32,  kBool,    kI64,  kC64,  kC128, kBool},
  };
  // clang-format on
  static_assert(std::size(kTable) == Names<ValueType>::kNames.size());
  return kTable[static_cast<size_t>(a)][static_cast<size_t>(b)];
}

ValueType PromoteWithWeakScalar(ValueType type, ValueType scalar_type) {
  using enum ValueType;
  if (type == kPattern) type = kF64;
  if (IsIntegerType(scalar_type)) return type == kBool ? kI64 : type;
  if (IsIntegerType(type)) return scalar_type;
  return IsComplexType(scalar_type) ? PromoteTypes(type, kC64) : type;
}

ValueType GetRealType(ValueType type) {
  return WithType(type, []<typename T>(T) { return kTypeOf<RealOf<T>>; });
}

bool IsIntegerType(ValueType type) {
  return WithType(type, []<typename T>(T) { return std::is_integral_v<T>; });
}

bool IsComplexType(ValueType type) {
  return WithType(type, []<typename T>(T) { return kIsComplex<T>; });
}

ValueType GetAccumulatorType(ValueType type) {
  return type == ValueType::kI8 ? ValueType::kI32 : type;
}

ValueType GetResultType(ValueType type, Semiring semiring) {
  if (type == ValueType::kBool && GetTraits(semiring).is_boolean) return type;
  return IsIntegerType(type) && type != ValueType::kI8 ? ValueType::kI64 : GetAccumulatorType(type);
}

}  // namespace sparsewire
