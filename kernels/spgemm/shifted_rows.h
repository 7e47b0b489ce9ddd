// Finds shifted rows, as in stencils and banded matrices. A row is shifted if its columns are those
// of the previous row plus one. If a row of A and all rows of B that it indexes are shifted, so is
// the row of C, and its products sort in the same order as those of the previous row.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/common/prefetch.h"
#include "kernels/simd/simd.h"
#include "kernels/spgemm/kernel.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// Rows are checked this many at a time, and multiplied while they are still in the L1 cache.
inline constexpr int64_t kShiftedRowsPerStep = 32;

// The limit on the products of a shifted row. It admits the square of a 27-point stencil.
inline constexpr int64_t kMaxShiftedProducts = 1024;

// Returns the number of consecutive shifted rows after `row`, up to `limit`.
inline int64_t CountShiftedRowsAfter(const Csr& matrix, int64_t row, int64_t limit) {
  const int64_t* const offsets = matrix.offsets + row;
  const int64_t length = offsets[1] - offsets[0];
  int64_t count = 0;
#pragma GCC unroll 1
  while (count < limit && offsets[count + 2] - offsets[count + 1] == length) ++count;
  const uint32_t* const columns = matrix.columns + offsets[0];
  if constexpr (kInOrder) PrefetchArray(columns, (count + 1) * length);
  if (AreColumnsShifted(columns, length, count * length)) return count;
  count = 0;
  while (AreColumnsShifted(columns + count * length, length, length)) ++count;
  return count;
}

// The same for the rows of C.
inline int64_t CountShiftedRowsAfter(const SpGEMMArguments& args, int64_t row, int64_t limit) {
  // The rows of B below exist, because the shifted rows of A index them.
  int64_t count = CountShiftedRowsAfter(args.a, row, limit);
  int64_t checked_end = 0;  // The rows of B after the previous k are shifted up to this one.
  for (int64_t entry = args.a.offsets[row]; count > 0 && entry < args.a.offsets[row + 1]; ++entry) {
    const int64_t k = args.a.columns[entry];
    const int64_t start = std::max(k, checked_end);
    if (start < k + count) {
      checked_end = start + CountShiftedRowsAfter(args.b, start, k + count - start);
      count = checked_end - k;
    }
  }
  return count;
}

// Returns the first rows of the first sequence in `rows` whose rows of C are shifted copies of each
// other, or an empty range at rows.end. The sequence must contain a whole strip, and its rows may
// have at most kMaxShiftedProducts products.
inline RowRange FindShiftedRows(const SpGEMMArguments& args, RowRange rows) {
  const int64_t* const offsets = args.a.offsets;
  for (int64_t strip = (rows.begin + kStripRows - 1) / kStripRows; strip < rows.end / kStripRows;
       ++strip) {
    // These tests reject nearly all strips of an irregular matrix.
    const int64_t products = args.strip_products[strip];
    if (products % kStripRows != 0 || products == 0) continue;
    int64_t row = strip * kStripRows;
    const int64_t end = row + kStripRows;
    const int64_t length = offsets[row + 1] - offsets[row];
    // Not offsets[end - 1], which is nnz if the last row of A is empty.
    if (offsets[end] - offsets[row] != kStripRows * length ||
        args.a.columns[offsets[end] - length] != args.a.columns[offsets[row]] + kStripRows - 1) {
      continue;
    }
    // With one entry in each row of A, there is nothing to sort.
    if (length == 1 || products > kStripRows * kMaxShiftedProducts) continue;
    const int64_t count =
        CountShiftedRowsAfter(args, row, std::min(kShiftedRowsPerStep, rows.end - row) - 1);
    if (count < kStripRows - 1) continue;
    const int64_t sequence_end = row + count + 1;
    while (row > rows.begin && CountShiftedRowsAfter(args, row - 1, 1) == 1) --row;
    return {row, sequence_end};
  }
  return {rows.end, rows.end};
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
