// Type promotion and accumulator types, shared by SpGEMM and SpMM.
#pragma once

#include <cstdint>

#include "sparsewire/values.h"

namespace sparsewire {

// An int8 dot product with fewer terms cannot overflow int32, because |a·b| ≤ 2¹⁴ for each term.
inline constexpr int64_t kMinOverflowingRowLength = int64_t{1} << 17;

// f32 represents every integer up to this value, and a count that is incremented by 1 stops there.
inline constexpr int64_t kMaxExactF32Count = int64_t{1} << 24;

// Returns the type in which operands of types `a` and `b` are multiplied, as in NumPy: the smallest
// that represents both exactly, except that i64 is rounded to f64 or c128. A pattern has no values,
// so it is promoted to the other type.
ValueType PromoteTypes(ValueType a, ValueType b);

// Returns the type of an operation on values of `type` and a scalar that has no precision of its
// own, as in NumPy 2. Only the kind of `scalar_type` matters: integer, real or complex.
ValueType PromoteWithWeakScalar(ValueType type, ValueType scalar_type);

// Returns the type of the real part of a value.
ValueType GetRealType(ValueType type);

bool IsIntegerType(ValueType type);  // Includes bool.
bool IsComplexType(ValueType type);

// Returns the type in which kernels accumulate products of `type` values.
ValueType GetAccumulatorType(ValueType type);

// Returns the type of the result for operands of `type`.
ValueType GetResultType(ValueType type, Semiring semiring);

}  // namespace sparsewire
