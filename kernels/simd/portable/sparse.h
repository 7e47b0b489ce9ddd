// Portable primitives on arrays, sparse rows and dense accumulators.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/simd/portable/vector.h"
#include "kernels/simd/scalar.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// Whether the backend has separate instructions for runs and for scattered columns. Only such a
// backend defines AccumulateRun and the primitives of rvv/general.h.
inline constexpr bool kHasSimdAccumulate = false;

template <typename T>
void FillArray(T* to, int64_t count, T value) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) to[i] = value;
}

inline bool AreColumnsEqual(const uint32_t* x, const uint32_t* y, int64_t count) {
  if (count > 0 && x[count - 1] != y[count - 1]) return false;
  uint32_t difference = 0;
  for (int64_t i = 0; i < count; ++i) difference |= x[i] ^ y[i];
  return difference == 0;
}

// Sums value × 0, which is NaN if any value is Inf or NaN, and 0 otherwise.
template <typename T>
bool AreAllFinite(const T* values, int64_t count) {
  constexpr size_t kSize = kHasFixedSizeSimd ? kRegisterBytes / sizeof(T) : 8;
  typename VectorOf<T, kSize>::Type lane_sums{};
  int64_t i = 0;
  for (; i + int64_t{kSize} <= count; i += kSize) lane_sums += LoadVector<kSize>(values + i) * 0;
  T sum = 0;
  for (; i < count; ++i) sum += values[i] * 0;
  for (size_t lane = 0; lane < kSize; ++lane) sum += lane_sums[lane];
  return sum == 0;
}

// CopyRow and ScaleRow move whole vectors, which avoids a branch on the remainder. They may read
// and write up to kOutputPadding entries past the end. kLongRows is a hint that typical rows are
// longer than kShortRowLength, the number of entries that one step moves.
inline constexpr int64_t kShortRowLength = kHasFixedSizeSimd ? 8 : 4;

template <bool kLongRows, typename Sum>
void CopyRow(const uint32_t* columns, const Sum* values, int64_t count, uint32_t* to_columns,
             Sum* to_values) {
  int64_t i = 0;
  do {
    const auto column_vector = LoadWideVector<kShortRowLength>(columns + i);
    const auto value_vector = LoadWideVector<kShortRowLength>(values + i);
    StoreVector(to_columns + i, column_vector);
    StoreVector(to_values + i, value_vector);
    i += kShortRowLength;
  } while (i < count);
}

// Writes the columns of `row`, and row.factor ⊗ its values. It does not read past `b_columns_end`,
// the end of B's column array.
template <bool kLongRows, typename S>
void ScaleRow(const ScaledRow<S>& row, const uint32_t* b_columns_end, uint32_t* to_columns,
              typename S::Sum* to_values) {
  constexpr int64_t kStep = kLongRows && kHasFixedSizeSimd ? 2 * kShortRowLength : kShortRowLength;
  int64_t i = 0;
  if (row.count + kStep > b_columns_end - row.columns) [[unlikely]] {
    for (; i < row.count; ++i) {
      to_columns[i] = row.columns[i];
      to_values[i] = S::Multiply(row.factor, row.values[i]);
    }
    return;
  }
  do {
    const auto products = S::Multiply(row.factor, LoadWideVector<kStep>(row.values + i));
    StoreVector(to_columns + i, LoadWideVector<kStep>(row.columns + i));
    StoreVector(to_values + i, products);
    i += kStep;
  } while (i < row.count);
}

// As AccumulateScalar, with gather and scatter instructions if the backend has them.
template <bool kListNew, typename S>
[[gnu::always_inline]] inline uint32_t* AccumulateScattered(const ScaledRow<S>& row,
                                                            typename S::Sum* sums, uint32_t* list) {
  return AccumulateScalar<kListNew>(row, sums, list);
}

// to[i] = sums[indices[i]], and then sums[indices[i]] = identity. `indices` strictly increase.
template <typename Sum>
void GatherAndReset(Sum* sums, const uint32_t* indices, int64_t count, Sum identity, Sum* to) {
  ForEachUnrolled<8>(count, [=]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
    Sum* const sources[] = {sums + indices[i + kIndex]...};
    const Sum values[] = {*sources[kIndex]...};
    ((*sources[kIndex] = identity), ...);
    ((to[i + kIndex] = values[kIndex]), ...);
  });
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
