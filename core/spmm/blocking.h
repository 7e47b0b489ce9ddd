// Divides rows of a CSR matrix into register blocks and tiles. The layout builder and the cost
// estimator share these functions, so that an estimate counts the blocks that would be built.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "sparsewire/csr_matrix.h"

namespace sparsewire::spmm {

// The blocks of one block row that lie in one tile.
struct Segment {
  int32_t row;                   // The first row of the block row.
  int32_t y_row;                 // The first row of Y that it writes.
  int32_t block_count;           // May be 0 for a panel kernel.
  int64_t first_block;           // An index into the chunk's block columns.
  bool has_predecessor = false;  // The block row also has blocks in an earlier tile.
};

// Consecutive steps of a group that have the same number of lanes.
struct Section {
  int64_t step_count;
  int64_t lane_count;
};

// Greedily covers the entries of rows [first_row, end_row) with the fewest blocks of `block_cols`
// columns, and appends the first column of each block to `block_columns`. A block that would cross
// the last column is shifted left, and may then overlap its predecessor. Stops after `max_blocks`
// blocks. Returns the number of covered entries.
int64_t AppendBlockColumns(const CsrMatrix& a, int64_t first_row, int64_t end_row, int block_cols,
                           std::vector<int32_t>& block_columns, int64_t max_blocks = kMaxCols);

// Returns whether `row_count` rows from `first_row` on lie on a few diagonals, which are nearly
// full and stay within the columns of `a`. If so, `columns` becomes their columns in `first_row`.
bool FindDiagonals(const CsrMatrix& a, int64_t first_row, int64_t row_count,
                   std::vector<int32_t>& columns);

// Returns the first of the increasing columns [first, end) that lies beyond the tile of *first.
inline const int32_t* FindTileEnd(const int32_t* first, const int32_t* end, int64_t tile_width) {
  if (end[-1] < tile_width) return end;
  const int64_t next_tile_column = (*first / tile_width + 1) * tile_width;
  return std::find_if(first, end, [&](int32_t column) { return column >= next_tile_column; });
}

}  // namespace sparsewire::spmm
