// Defines the array loops of one instruction set, as plain loops that the compiler vectorizes.
#include "kernels/array/loops.h"

#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/array/functions.h"
#include "kernels/common/target.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {
namespace array {
namespace {

// Calls `function(T{})`, where T stores a value of `type`. WithType() would pass a std::complex,
// which kernels must not use.
auto DispatchType(ValueType type, auto function) {
  switch (type) {
    case ValueType::kF32:
      return function(float{});
    case ValueType::kF64:
      return function(double{});
    case ValueType::kI8:
      return function(int8_t{});
    case ValueType::kI32:
      return function(int32_t{});
    case ValueType::kI64:
      return function(int64_t{});
    case ValueType::kC64:
      return function(Complex<float>{});
    case ValueType::kC128:
      return function(Complex<double>{});
    case ValueType::kBool:
      return function(uint8_t{});
    case ValueType::kPattern:
      break;
  }
  __builtin_trap();
}

template <typename Function, typename T>
bool MapUnary(const void* __restrict x, const void* /*y*/, int64_t count, void* __restrict result) {
  FailureOf<T> failure = 0;
  using Result = decltype(Function::Apply(T{}, failure));
  for (int64_t i = 0; i < count; ++i) {
    static_cast<Result*>(result)[i] = Function::Apply(static_cast<const T*>(x)[i], failure);
  }
  return failure >= 0;
}

template <typename Function, typename T, int kXStride = 1, int kYStride = 1>
bool MapBinary(const void* __restrict x, const void* __restrict y, int64_t count,
               void* __restrict result) {
  FailureOf<T> failure = 0;
  for (int64_t i = 0; i < count; ++i) {
    static_cast<T*>(result)[i] = Function::Apply(static_cast<const T*>(x)[i * kXStride],
                                                 static_cast<const T*>(y)[i * kYStride], failure);
  }
  return failure >= 0;
}

template <typename Function, typename T>
concept IsBinaryFunction = requires(T x, int failure) { Function::Apply(x, x, failure); };

template <typename Function>
ArrayLoop GetMapLoop(ValueType type) {
  return DispatchType(type, []<typename T>(T) -> ArrayLoop {
    if constexpr (IsBinaryFunction<Function, T>) {
      return MapBinary<Function, T>;
    } else if constexpr (requires(T x, int failure) { Function::Apply(x, failure); }) {
      return MapUnary<Function, T>;
    } else {
      return nullptr;
    }
  });
}

template <typename T>
using BitsOf = std::conditional_t<sizeof(T) == 1, uint8_t,
                                  std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;

// Returns `value` or zero. A branch would be mispredicted for unrelated patterns.
template <typename T>
T KeepOrZero(T value, bool is_kept) {
  if constexpr (IsComplex<T>) {
    return {KeepOrZero(value.real, is_kept), KeepOrZero(value.imag, is_kept)};
  } else {
    using Bits = BitsOf<T>;
    return __builtin_bit_cast(T,
                              static_cast<Bits>(__builtin_bit_cast(Bits, value) & -Bits{is_kept}));
  }
}

template <typename Function, typename T>
int64_t CombineRows(SortedRows x, SortedRows y, int64_t row_count, Output& output) {
  const auto load = []<typename Flag>(const void* values, int64_t index, Flag is_stored) {
    if constexpr (std::is_same_v<Flag, bool>) {
      return KeepOrZero(static_cast<const T*>(values)[index], is_stored);
    } else {
      return T{};
    }
  };
  T* const results = static_cast<T*>(output.values);
  int64_t first_failure = -1;
  MergeRows(x, y, row_count, output,
            [&](int64_t index, int64_t i, auto is_in_x, int64_t j, auto is_in_y) {
              FailureOf<T> failure = 0;
              const T result =
                  Function::Apply(load(x.values, i, is_in_x), load(y.values, j, is_in_y), failure);
              results[index] = result;
              if (failure >= 0) [[likely]] {
                return IsNonzero(result);
              }
              if (first_failure < 0) first_failure = index;
              return true;
            });
  return first_failure;
}

template <typename Function>
CombineLoop GetTypedCombineLoop(ValueType type) {
  return DispatchType(type, []<typename T>(T) -> CombineLoop {
    if constexpr (IsBinaryFunction<Function, T>) {
      return CombineRows<Function, T>;
    } else {
      return nullptr;
    }
  });
}

template <typename T>
bool HasNoZeros(const void* x, const void* /*y*/, int64_t count, void* /*result*/) {
  BitsOf<T> has_zero = 0;
  for (int64_t i = 0; i < count; ++i) has_zero |= IsNonzero(static_cast<const T*>(x)[i]) ? 0 : -1;
  return has_zero == 0;
}

// The identity of a sum or a maximum.
template <typename Function, typename T>
constexpr T kIdentity = [] {
  if constexpr (std::is_same_v<Function, Add>) {
    return T{};
  } else {
    return IsFloat<T> ? -std::numeric_limits<T>::infinity() : std::numeric_limits<T>::min();
  }
}();

// Reduces `initial` and get_term(i) for each i in [0, count). The order of evaluation depends only
// on `count`, so every vector length gives the same bits. A term may be narrower than T.
template <typename Function, typename T>
[[gnu::always_inline]] inline T ReduceTerms(T initial, int64_t count, auto get_term,
                                            auto& failure) {
  // Enough independent partial results to hide the latency of a vector instruction.
  constexpr int64_t kLaneCount = 128 / sizeof(get_term(0));
  constexpr int64_t kStep = 4 * kLaneCount;
  const auto reduce = [&](auto x, auto y) { return Function::Apply(x, y, failure); };
  int64_t i = 0;
  // For RVV, the compiler would load complex lanes with slow strided accesses.
  if (count >= kStep && !(kInOrder && IsComplex<T>)) {
    T lanes[kLaneCount];
    for (T& lane : lanes) lane = kIdentity<Function, T>;
    // The lanes are in memory, so four terms are reduced before each update. An in-order core needs
    // sequential accesses instead, for its prefetcher.
    for (; !kInOrder && i + kStep <= count; i += kStep) {
      for (int64_t lane = 0; lane < kLaneCount; ++lane) {
        const auto low = reduce(get_term(i + lane), get_term(i + lane + kLaneCount));
        const auto high =
            reduce(get_term(i + lane + 2 * kLaneCount), get_term(i + lane + 3 * kLaneCount));
        lanes[lane] = reduce(lanes[lane], Cast<T>::Apply(reduce(low, high), failure));
      }
    }
    for (; i + kLaneCount <= count; i += kLaneCount) {
      for (int64_t lane = 0; lane < kLaneCount; ++lane) {
        lanes[lane] = reduce(lanes[lane], Cast<T>::Apply(get_term(i + lane), failure));
      }
    }
    for (const T lane : lanes) initial = reduce(initial, lane);
  }
  for (; i < count; ++i) initial = reduce(initial, Cast<T>::Apply(get_term(i), failure));
  return initial;
}

template <typename T>
using SumOf = std::conditional_t<IsComplex<T>, Complex<double>,
                                 std::conditional_t<IsFloat<T>, double, int64_t>>;

template <typename T, bool kConjugatesX>
bool ComputeDot(const void* x, const void* y, int64_t count, void* result) {
  using Sum = SumOf<T>;
  FailureOf<Sum> failure = 0;
  const auto get_product = [&](int64_t i) {
    T factor = static_cast<const T*>(x)[i];
    if constexpr (kConjugatesX) factor = Conj::Apply(factor, failure);
    return Multiply::Apply(factor, static_cast<const T*>(y)[i], failure);
  };
  *static_cast<Sum*>(result) = ReduceTerms<Add>(Sum{}, count, get_product, failure);
  return failure >= 0;
}

template <typename Function, typename T, typename Result>
struct TypedReducer {
  static void Reset(int64_t count, void* results) {
    for (int64_t i = 0; i < count; ++i) {
      static_cast<Result*>(results)[i] = kIdentity<Function, Result>;
    }
  }

  static bool ReduceRows(const void* x, const int64_t* offsets, int64_t cols, int64_t row_count,
                         void* results) {
    FailureOf<Result> failure = 0;
    for (int64_t row = 0; row < row_count; ++row) {
      const T* const values = static_cast<const T*>(x) + (offsets ? offsets[row] : row * cols);
      const int64_t count = offsets ? offsets[row + 1] - offsets[row] : cols;
      const auto get_value = [&](int64_t i) { return Cast<Result>::Apply(values[i], failure); };
      static_cast<Result*>(results)[row] = ReduceTerms<Function>(
          count < cols ? Result{} : kIdentity<Function, Result>, count, get_value, failure);
    }
    return failure >= 0;
  }

  static bool Accumulate(const void* __restrict x, const int32_t* columns, int64_t count,
                         void* __restrict results) {
    FailureOf<Result> failure = 0;
    const auto accumulate = [&](int64_t i, Result& result) {
      const Result value = Cast<Result>::Apply(static_cast<const T*>(x)[i], failure);
      result = Function::Apply(result, value, failure);
    };
    if (columns != nullptr) {
      for (int64_t i = 0; i < count; ++i) accumulate(i, static_cast<Result*>(results)[columns[i]]);
    } else {
      for (int64_t i = 0; i < count; ++i) accumulate(i, static_cast<Result*>(results)[i]);
    }
    return failure >= 0;
  }

  static Reducer GetLoops(ValueType result_type) {
    return {result_type, Reset, ReduceRows, Accumulate};
  }
};

ArrayLoop GetLoop(ArrayFunction function, ValueType type) {
  switch (function) {
    case ArrayFunction::kAdd:
      return GetMapLoop<Add>(type);
    case ArrayFunction::kSubtract:
      return GetMapLoop<Subtract>(type);
    case ArrayFunction::kMultiply:
      return GetMapLoop<Multiply>(type);
    case ArrayFunction::kDivide:
      return GetMapLoop<Divide>(type);
    case ArrayFunction::kPower:
      return GetMapLoop<Power>(type);
    case ArrayFunction::kMaximum:
      return GetMapLoop<Extremum<true>>(type);
    case ArrayFunction::kMinimum:
      return GetMapLoop<Extremum<false>>(type);
    case ArrayFunction::kNegative:
      return GetMapLoop<Negative>(type);
    case ArrayFunction::kAbs:
      return GetMapLoop<Abs>(type);
    case ArrayFunction::kConj:
      return GetMapLoop<Conj>(type);
    case ArrayFunction::kSqrt:
      return GetMapLoop<Sqrt>(type);
    case ArrayFunction::kDot:
    case ArrayFunction::kVdot:
      return DispatchType(type, [function]<typename T>(T) -> ArrayLoop {
        if constexpr (std::is_integral_v<T> && sizeof(T) < sizeof(int64_t)) {
          return nullptr;
        } else {
          return function == ArrayFunction::kVdot ? ComputeDot<T, IsComplex<T>>
                                                  : ComputeDot<T, false>;
        }
      });
    case ArrayFunction::kHasNoZeros:
      return DispatchType(type, []<typename T>(T) -> ArrayLoop { return HasNoZeros<T>; });
  }
  __builtin_trap();
}

ArrayLoop GetScalarLoop(ArrayFunction function, ValueType type, bool is_x_scalar) {
  const auto select = [=]<typename Function>(Function) -> ArrayLoop {
    if (type == ValueType::kF32) {
      return is_x_scalar ? MapBinary<Function, float, 0, 1> : MapBinary<Function, float, 1, 0>;
    }
    if (type != ValueType::kF64) return nullptr;
    return is_x_scalar ? MapBinary<Function, double, 0, 1> : MapBinary<Function, double, 1, 0>;
  };
  if (function == ArrayFunction::kAdd) return select(Add());
  if (function == ArrayFunction::kSubtract) return select(Subtract());
  if (function == ArrayFunction::kMultiply) return select(Multiply());
  return function == ArrayFunction::kDivide ? select(Divide()) : nullptr;
}

CombineLoop GetCombineLoop(ArrayFunction function, ValueType type) {
  if (function == ArrayFunction::kAdd) return GetTypedCombineLoop<Add>(type);
  if (function == ArrayFunction::kSubtract) return GetTypedCombineLoop<Subtract>(type);
  if (function == ArrayFunction::kMultiply) return GetTypedCombineLoop<Multiply>(type);
  if (function == ArrayFunction::kMaximum) return GetTypedCombineLoop<Extremum<true>>(type);
  return GetTypedCombineLoop<Extremum<false>>(type);
}

ArrayLoop GetCast(ValueType from, ValueType to) {
  return DispatchType(to, [from]<typename To>(To) { return GetMapLoop<Cast<To>>(from); });
}

Reducer GetReducer(Reduction reduction, ValueType type) {
  return DispatchType(type, [=]<typename T>(T) {
    if constexpr (!IsComplex<T>) {
      if (reduction == Reduction::kMax) {
        return TypedReducer<Extremum<true>, T, T>::GetLoops(type);
      }
    }
    constexpr ValueType kRealSumType = IsFloat<T> ? ValueType::kF64 : ValueType::kI64;
    constexpr ValueType kSumType = IsComplex<T> ? ValueType::kC128 : kRealSumType;
    return TypedReducer<Add, T, SumOf<T>>::GetLoops(kSumType);
  });
}

}  // namespace
}  // namespace array

extern constinit const ArrayLoops kArrayLoops = {
    array::GetLoop, array::GetScalarLoop, array::GetCombineLoop, array::GetCast, array::GetReducer};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
