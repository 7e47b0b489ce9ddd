// Portable primitives on shifted rows, which kernels/spgemm/shifted_rows.h defines.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/simd/portable/sparse.h"
#include "kernels/simd/scalar.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// Whether columns[i + distance] = columns[i] + 1 for each i < count.
inline bool AreColumnsShifted(const uint32_t* columns, int64_t distance, int64_t count) {
  constexpr int64_t kStep = kHasFixedSizeSimd ? 8 : 1;
  const uint32_t* const shifted = columns + distance;
  VectorOf<uint32_t, kStep>::Type lane_errors{};
  int64_t i = 0;
#pragma GCC unroll 4
  for (; i + kStep <= count; i += kStep) {
    lane_errors |= (LoadVector<kStep>(shifted + i) - LoadVector<kStep>(columns + i)) ^ 1;
  }
  uint32_t errors = 0;
  for (; i < count; ++i) errors |= (shifted[i] - columns[i]) ^ 1;
  for (int64_t lane = 0; lane < kStep; ++lane) errors |= lane_errors[lane];
  return errors == 0;
}

// Writes the rows of C that are shifted by [first, first + count) from the first of `rows`. It may
// overrun the output as CopyRow does. `scratch` has kStripRows sums for each entry of a row of C.
template <typename S>
void MultiplyShiftedRows(const ShiftedRows<S>& rows, int64_t first, int64_t count,
                         typename S::Sum* /*scratch*/, uint32_t* to_columns,
                         typename S::Sum* to_values) {
  using Sum = typename S::Sum;
  const int64_t width = rows.c_length;
  for (int64_t row = 0; row < count; ++row) {
    const auto shift = static_cast<uint32_t>(first + row);
    for (int64_t i = 0; i < width; i += kShortRowLength) {
      StoreVector(to_columns + row * width + i,
                  LoadVector<kShortRowLength>(rows.c_columns + i) + shift);
    }
  }
  FillArray(to_values, count * width, S::kIdentity);
  ForEachUnrolled<4>(count, [&]<size_t... kRow>(int64_t row, Indices<kRow...>) {
    Sum* const sums[] = {to_values + (row + kRow) * width...};
    const uint32_t* rank = rows.ranks;
    for (int64_t entry = 0; entry < rows.a_length; ++entry) {
      const int64_t* const b_offsets = rows.b_offsets + rows.a_columns[entry];
      const int64_t b_length = b_offsets[1] - b_offsets[0];
      const Sum factors[] = {rows.a_values[(first + row + kRow) * rows.a_length + entry]...};
      const typename S::Operand* const b_rows[] = {rows.b_values +
                                                   b_offsets[first + row + kRow]...};
#pragma GCC unroll 1
      for (int64_t i = 0; i < b_length; ++i) {
        const size_t index = *rank++;
        const Sum updated[] = {
            S::Add(sums[kRow][index], S::Multiply(factors[kRow], b_rows[kRow][i]))...};
        ((sums[kRow][index] = updated[kRow]), ...);
      }
    }
  });
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
