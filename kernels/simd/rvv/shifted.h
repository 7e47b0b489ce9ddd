// RVV 1.0 primitives on shifted rows, for any VLEN. See portable/shifted.h for their contracts.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/common/prefetch.h"
#include "kernels/simd/rvv/sparse.h"
#include "kernels/simd/rvv/vector.h"
#include "kernels/simd/scalar.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

inline bool AreColumnsShifted(const uint32_t* columns, int64_t distance, int64_t count) {
  const size_t max_vl = __riscv_vsetvlmax_e32m2();
  auto errors = Splat<2>(0U, max_vl);
  StripMine<2>(count, [&](int64_t i, size_t vl) {
    const auto expected = __riscv_vadd(Load<2>(columns + i, vl), 1, vl);
    const auto difference = __riscv_vsub(Load<2>(columns + i + distance, vl), expected, vl);
    errors = __riscv_vmaxu_tu(errors, errors, difference, vl);
  });
  return __riscv_vfirst(__riscv_vmsne(errors, 0, max_vl), max_vl) < 0;
}

// Each lane computes one row. The rows of A, and those of B, are at a constant stride.
template <typename S>
void MultiplyShiftedRows(const ShiftedRows<S>& rows, int64_t first, int64_t count,
                         typename S::Sum* scratch, uint32_t* to_columns,
                         typename S::Sum* to_values) {
  const int64_t width = rows.c_length;
  for (const int64_t end = first + count; first < end;) {
    FillArray(scratch, width * kStripRows, S::kIdentity);
    const size_t vl = SetVectorLength<1>(std::min(end - first, kStripRows));
    PrefetchArray(rows.a_values + first * rows.a_length, vl * rows.a_length);
    const uint32_t* rank = rows.ranks;
    for (int64_t entry = 0; entry < rows.a_length; ++entry) {
      const int64_t* const b_offsets = rows.b_offsets + rows.a_columns[entry] + first;
      const int64_t b_length = b_offsets[1] - b_offsets[0];
      const auto* const b_values = rows.b_values + b_offsets[0];
      // Strided loads would miss one line at a time. Adjacent entries share all but one row of B.
      const int64_t prefetched_rows =
          entry > 0 && rows.a_columns[entry] == rows.a_columns[entry - 1] + 1 ? vl - 1 : 0;
      PrefetchArray(b_values + prefetched_rows * b_length, (vl - prefetched_rows) * b_length);
      const auto factors =
          LoadStrided(rows.a_values + first * rows.a_length + entry, rows.a_length, vl);
      ForEachUnrolled<4>(b_length, [&]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
        typename S::Sum* const sums[] = {scratch + rank[i + kIndex] * kStripRows...};
        const auto add_products = [&](size_t j) {
          const auto values = LoadStrided(b_values + i + j, b_length, vl);
          return AddProducts<S>(Load<1>(sums[j], vl), factors, values, vl);
        };
        // The columns of a row of B are distinct, so all loads may precede all stores.
        CallWithValues<sizeof...(kIndex)>(
            add_products, [&](auto... updated) { (Store(sums[kIndex], updated, vl), ...); });
      });
      rank += b_length;
    }
    // Transposes with strided loads, because strided stores would stall on the output's misses.
    for (size_t lane = 0; lane < vl; ++lane, ++first, to_columns += width, to_values += width) {
      StripMine<1>(width, [&](int64_t i, size_t output_vl) {
        const auto columns = __riscv_vadd(Load<1>(rows.c_columns + i, output_vl), first, output_vl);
        const auto sums = LoadStrided(scratch + i * kStripRows + lane, kStripRows, output_vl);
        Store(to_columns + i, columns, output_vl);
        Store(to_values + i, sums, output_vl);
      });
    }
  }
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
