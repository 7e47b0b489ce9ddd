// The merge of two sequences of sorted rows into the union of their patterns.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/spgemm/kernel.h"

namespace sparsewire::kernels {

// Consecutive rows whose columns increase.
struct SortedRows {
  int64_t first_entry;
  const int64_t* row_ends;
  const uint32_t* columns;
  const void* values;
};

// Writes the row ends, columns and size of the union to `output`. For each of its entries, calls
// store(index, i, is_in_x, j, is_in_y), which writes the value at `index` and returns whether to
// keep it. i and j index the entries of `x` and `y`. If is_in_x has the type bool, i is valid even
// if it is false, so `store` needs no branch. If it is a std::false_type, i may be out of range.
// The same holds for is_in_y and j.
template <typename Store>
void MergeRows(SortedRows x, SortedRows y, int64_t row_count, Output& output, Store store) {
  uint32_t* const columns = output.columns;
  int64_t i = x.first_entry;
  int64_t j = y.first_entry;
  int64_t index = 0;
  const auto append = [&](uint32_t column, auto is_in_x, auto is_in_y) {
    columns[index] = column;
    index += int64_t{store(index, i, is_in_x, j, is_in_y)};
    i += int64_t{is_in_x};
    j += int64_t{is_in_y};
  };
  constexpr std::false_type kAbsent;
  int64_t x_length = -1;
  int64_t y_length = -1;
  for (int64_t row = 0; row < row_count; ++row) {
    const int64_t x_end = x.row_ends[row];
    const int64_t y_end = y.row_ends[row];
    // In a band or a stencil, each row repeats the comparisons of the previous one. Predicted
    // branches are then faster than selects, which make each load wait for the one before.
    const bool is_shifted = ((x_end - i - x_length) | (y_end - j - y_length)) == 0 && i < x_end &&
                            x.columns[i] - x.columns[i - x_length] <= 1;
    x_length = x_end - i;
    y_length = y_end - j;
    while (is_shifted && i < x_end && j < y_end) {
      if (x.columns[i] == y.columns[j]) {
        append(x.columns[i], true, true);
      } else if (x.columns[i] < y.columns[j]) {
        append(x.columns[i], true, kAbsent);
      } else {
        append(y.columns[j], kAbsent, true);
      }
    }
    while (i < x_end && j < y_end) {
      const uint32_t x_column = x.columns[i];
      const uint32_t y_column = y.columns[j];
      append(x_column < y_column ? x_column : y_column, x_column <= y_column, y_column <= x_column);
    }
    while (i < x_end) append(x.columns[i], true, kAbsent);
    while (j < y_end) append(y.columns[j], kAbsent, true);
    output.row_ends[row] = index;
  }
  output.size = index;
}

}  // namespace sparsewire::kernels
