// TryReduceRow of portable/enumeration_sort.h for RVV 1.0 and any VLEN. All columns of the row stay
// in one register group, and the rank of a product is the number of lanes with a lower column. That
// takes one comparison and one vcpop, whose time overlaps the scalar accumulation of the product.
// Equal columns get the same rank, and leave unused ranks that CompactRow removes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/simd/rvv/sort.h"
#include "kernels/simd/rvv/vector.h"
#include "kernels/simd/scalar.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

inline constexpr bool kHasEnumerationSort = true;

// Returns a list of the `count` columns with their exact bounds. `count` must be positive.
inline ColumnList FindColumnBounds(const uint32_t* columns, int64_t count) {
  const size_t max_vl = __riscv_vsetvlmax_e32m2();
  auto minimums = Splat<2>(columns[0], max_vl);
  auto maximums = minimums;
  StripMine<2>(count, [&](int64_t i, size_t vl) {
    const auto column_vector = Load<2>(columns + i, vl);
    minimums = __riscv_vminu_tu(minimums, minimums, column_vector, vl);
    maximums = __riscv_vmaxu_tu(maximums, maximums, column_vector, vl);
  });
  const auto first = Splat<1>(columns[0], 1);
  return {columns, count, __riscv_vmv_x(__riscv_vredminu(minimums, first, max_vl)),
          __riscv_vmv_x(__riscv_vredmaxu(maximums, first, max_vl))};
}

// The entries of a row, indexed by rank.
template <typename S>
struct RankedEntries {
  using Sum = typename S::Sum;

  [[gnu::always_inline]] void ClearEntries(int64_t count) {
    const auto no_columns = Splat<2>(kNoColumn, __riscv_vsetvlmax_e32m2());
    const auto identities = Splat<2>(S::kIdentity, __riscv_vsetvlmax_e32m2());
    StripMine<2>(count, [&](int64_t i, size_t vl) {
      Store(columns + i, no_columns, vl);
      Store(sums + i, identities, vl);
    });
  }

  // Adds each product to the entry at its rank. Lane i of `keys` is list.columns[i] - base.
  [[gnu::always_inline]] void AddProducts(const ColumnList& list, const Sum* values, auto keys,
                                          uint32_t base) {
    const size_t vl = list.count;
    const auto find_lower = [&](size_t column) { return __riscv_vmsltu(keys, column - base, vl); };
    const auto add_product = [&](size_t rank, size_t column, Sum value) {
      columns[rank] = static_cast<uint32_t>(column);
      sums[rank] = S::Add(sums[rank], value);
    };
    // Software pipelining: the ranks are one iteration ahead, and the comparisons two.
    const uint32_t* column = list.columns;
    const auto lower_than_first = find_lower(column[0]);
    const auto lower_than_second = find_lower(column[1]);
    size_t x_rank = __riscv_vcpop(lower_than_first, vl);
    size_t y_rank = __riscv_vcpop(lower_than_second, vl);
    auto lower_than_x = find_lower(column[2]);
    auto lower_than_y = find_lower(column[3]);
#pragma GCC unroll 1
    for (const uint32_t* end = column + (vl & -2); column != end; column += 2, values += 2) {
      const size_t loaded_columns[] = {column[0], column[1], column[4], column[5]};
      const Sum loaded_values[] = {values[0], values[1]};
      add_product(x_rank, loaded_columns[0], loaded_values[0]);
      add_product(y_rank, loaded_columns[1], loaded_values[1]);
      x_rank = __riscv_vcpop(lower_than_x, vl);
      y_rank = __riscv_vcpop(lower_than_y, vl);
      lower_than_x = find_lower(loaded_columns[2]);
      lower_than_y = find_lower(loaded_columns[3]);
    }
    if (vl % 2 != 0) add_product(x_rank, column[0], values[0]);
  }

  alignas(16) uint32_t columns[kMaxNetworkRowLength];
  alignas(16) Sum sums[kMaxNetworkRowLength];
};

// The time of a comparison is proportional to LMUL, so each row uses the smallest register group
// that holds it, with 16-bit keys if it needs more than two registers and its span permits.
template <typename S>
[[gnu::always_inline]] inline int64_t TryReduceRow(ColumnList list, const typename S::Sum* values,
                                                   uint32_t* to_columns,
                                                   typename S::Sum* to_values) {
  const size_t vl = list.count;
  const size_t lanes = __riscv_vsetvlmax_e32m1();
  if (vl > std::min<size_t>(kMaxNetworkRowLength, 16 * lanes)) return 0;
  if (vl > 2 * lanes && !list.HasShortSpan()) {
    list = FindColumnBounds(list.columns, list.count);
    if (vl > 8 * lanes && !list.HasShortSpan()) return 0;
  }
  const uint32_t base = list.min_column;
  const auto load_m4 = [&] { return __riscv_vle32_v_u32m4(list.columns, vl); };
  const auto load_m8 = [&](size_t i, size_t n) {
    return __riscv_vle32_v_u32m8(list.columns + i, n);
  };
  RankedEntries<S> entries;
  entries.ClearEntries(list.count);
  if (vl <= 2 * lanes) {
    entries.AddProducts(list, values, Load<2>(list.columns, vl), 0);
  } else if (!list.HasShortSpan() && vl <= 4 * lanes) {
    entries.AddProducts(list, values, load_m4(), 0);
  } else if (!list.HasShortSpan()) {
    entries.AddProducts(list, values, load_m8(0, vl), 0);
  } else if (vl <= 4 * lanes) {
    entries.AddProducts(list, values, ToShortKeys(load_m4(), base, vl), base);
  } else if (const size_t half = 8 * lanes; vl <= half) {
    entries.AddProducts(list, values, ToShortKeys(load_m8(0, vl), base, vl), base);
  } else {
    const auto keys =
        __riscv_vcreate_v_u16m4_u16m8(ToShortKeys(load_m8(0, half), base, half),
                                      ToShortKeys(load_m8(half, vl - half), base, vl - half));
    entries.AddProducts(list, values, keys, base);
  }
  return CompactRow<true>(entries.columns, entries.sums, list.count, to_columns, to_values);
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
