// Elementwise and reduction loops over arrays of every value type. They are compiled for the base
// instruction set and for the vector one, and both give the same bits.
//
// A loop returns false if an integer result is not representable. Its output is then unspecified.
// An output must not overlap an input.
#pragma once

#include <cstdint>

#include "kernels/array/merge.h"
#include "sparsewire/types.h"

namespace sparsewire::kernels {

enum class ArrayFunction : uint8_t {
  // result[i] = f(x[i], y[i]). For bool, add is or, subtract is xor, and multiply is and.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,   // Not for integers.
  kPower,    // Not for bool.
  kMaximum,  // These two propagate NaN, and are not for complex values.
  kMinimum,

  // result[i] = f(x[i]).
  kNegative,  // Not for bool.
  kAbs,       // The result of a complex value has its real type.
  kConj,      // Only for complex values.
  kSqrt,      // Not for integers.

  kDot,         // result[0] = Σ x[i]·y[i], in the accumulator type of a sum. Of integers, only i64.
  kVdot,        // Likewise with conj(x[i]).
  kHasNoZeros,  // Writes nothing, and returns whether every x[i] is nonzero.
};

using ArrayLoop = bool (*)(const void* x, const void* y, int64_t count, void* result);

// Writes the nonzero values of f(x, y) to `output`, where absent entries are zeros. It needs
// capacity for the entries of both. Returns the index of the first value that is not representable,
// or -1.
using CombineLoop = int64_t (*)(SortedRows x, SortedRows y, int64_t row_count, Output& output);

enum class Reduction : uint8_t { kSum, kMax };

// The loops of one Reduction of one type.
struct Reducer {
  // The type of `results`. That of a sum is f64, c128 or i64, and that of a maximum is x's.
  ValueType accumulator_type;

  // Sets `count` results to the identity.
  void (*reset)(int64_t count, void* results);

  // Sets results[i] to the reduction of a row of `cols` values. It stores x[offsets[i]] up to
  // x[offsets[i + 1]], and the rest are zeros. If `offsets` is null, the rows are dense.
  bool (*reduce_rows)(const void* x, const int64_t* offsets, int64_t cols, int64_t row_count,
                      void* results);

  // Reduces x[i] into results[columns[i]], or into results[i] if `columns` is null.
  bool (*accumulate)(const void* x, const int32_t* columns, int64_t count, void* results);
};

// No type may be kPattern.
struct ArrayLoops {
  // Returns null if `function` is not defined for `type`.
  ArrayLoop (*get_loop)(ArrayFunction function, ValueType type);

  // Returns a loop that reads only x[0] if `is_x_scalar`, and otherwise only y[0]. Returns null
  // except for add, subtract, multiply and divide in f32 and f64.
  ArrayLoop (*get_scalar_loop)(ArrayFunction function, ValueType type, bool is_x_scalar);

  // `function` is kAdd, kSubtract, kMultiply, kMaximum or kMinimum.
  CombineLoop (*get_combine_loop)(ArrayFunction function, ValueType type);

  // The loop converts x as NumPy does: it truncates fractions, drops imaginary parts, and tests
  // for nonzero to give bool.
  ArrayLoop (*get_cast)(ValueType from, ValueType to);

  // Reduction::kMax is not defined for complex values.
  Reducer (*get_reducer)(Reduction reduction, ValueType type);
};

// Returns the vectorized loops if the CPU supports them, unless `backend` is kScalar.
const ArrayLoops& GetArrayLoops(Backend backend = Backend::kAuto);

}  // namespace sparsewire::kernels
