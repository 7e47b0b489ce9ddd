// Covers the entries of consecutive rows with register blocks or diagonals, by merging the rows.
#include "core/spmm/blocking.h"

#include <array>
#include <functional>
#include <limits>
#include <numeric>

namespace sparsewire::spmm {

int64_t AppendBlockColumns(const CsrMatrix& a, int64_t first_row, int64_t end_row, int block_cols,
                           std::vector<int32_t>& block_columns, int64_t max_blocks) {
  constexpr int kMaxBlockRows = 8;
  constexpr int32_t kNoColumn = std::numeric_limits<int32_t>::max();
  const int32_t* const columns = a.columns().data();
  const int64_t* const offsets = a.row_offsets().data() + first_row;
  const int64_t row_count = end_row - first_row;
  if (row_count == 1 && block_cols == 1) {
    const int64_t count = std::min(offsets[1] - offsets[0], max_blocks);
    block_columns.insert(block_columns.end(), columns + offsets[0], columns + offsets[0] + count);
    return count;
  }
  std::array<int64_t, kMaxBlockRows> cursors{};  // The first uncovered entry of each row.
  std::copy_n(offsets, row_count, cursors.begin());
  for (int64_t covered_end = 0;; --max_blocks) {
    int32_t min_column = kNoColumn;
    for (int64_t row = 0; row < row_count; ++row) {
      int64_t& cursor = cursors[row];
      while (cursor < offsets[row + 1] && columns[cursor] < covered_end) ++cursor;
      if (cursor < offsets[row + 1]) min_column = std::min(min_column, columns[cursor]);
    }
    if (min_column == kNoColumn || max_blocks == 0) {
      return std::transform_reduce(offsets, offsets + row_count, cursors.begin(), int64_t{0},
                                   std::plus(),
                                   [](int64_t begin, int64_t cursor) { return cursor - begin; });
    }
    block_columns.push_back(std::min(min_column, static_cast<int32_t>(a.cols() - block_cols)));
    covered_end = int64_t{min_column} + block_cols;
  }
}

bool FindDiagonals(const CsrMatrix& a, int64_t first_row, int64_t row_count,
                   std::vector<int32_t>& columns) {
  // Bounds the time of the insertions below, and the steps of a group.
  constexpr int64_t kMaxDiagonals = 256;
  // At this fill, the padding of f64 values is as large as the 16-bit indices that are saved.
  constexpr int64_t kMaxFillPercent = 125;
  const int64_t entry_count = a.row_offsets()[first_row + row_count] - a.row_offsets()[first_row];
  const int64_t max_count =
      std::min(entry_count * kMaxFillPercent / (100 * row_count), kMaxDiagonals);
  columns.clear();
  for (int32_t lane = 0; lane < row_count; ++lane) {
    int64_t index = 0;
    for (const int32_t column : a.columns_of(first_row + lane)) {
      const int32_t first_column = column - lane;
      while (index < std::ssize(columns) && columns[index] < first_column) ++index;
      if (index < std::ssize(columns) && columns[index] == first_column) continue;
      if (std::ssize(columns) == max_count) return false;
      columns.insert(columns.begin() + index, first_column);
    }
  }
  return !columns.empty() && columns.front() >= 0 && columns.back() + row_count <= a.cols();
}

}  // namespace sparsewire::spmm
