// The block of consecutive CSR rows that row operators transform in place.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "core/matrix/convert.h"
#include "kernels/array/merge.h"
#include "kernels/kernel_table.h"
#include "sparsewire/csr_matrix.h"
#include "sparsewire/values.h"

namespace sparsewire {

// Returns the OUT_OF_RANGE error for an `entry` from DescribeEntry().
inline absl::Status MakeOverflowError(const std::string& entry) {
  return absl::OutOfRangeError(
      absl::StrCat("the result entry at ", entry,
                   " overflows int64; convert the operands to f64 to allow rounding"));
}

// Returns the rows of a canonical `matrix` from `first_row` on.
inline kernels::SortedRows GetSortedRows(const CsrView& matrix, int64_t first_row) {
  return {matrix.row_offsets[first_row], matrix.row_offsets.data() + first_row + 1,
          reinterpret_cast<const uint32_t*>(matrix.columns.data()), matrix.values.data};
}

// Returns an output that writes to `arrays` from `first_row` on, whose first entry is at `offset`.
inline kernels::Output MakeOutput(CsrArrays& arrays, int64_t first_row = 0, int64_t offset = 0) {
  return {arrays.row_offsets.data() + first_row + 1,
          reinterpret_cast<uint32_t*>(arrays.columns.data()), arrays.values.mutable_view().data,
          offset};
}

// All memory is caller-allocated. Both buffers have capacity for the largest intermediate entry
// count plus kernels::kOutputPadding. The columns of each row are distinct.
struct MutableRowBlock {
  int64_t row_count() const { return rows.end - rows.begin; }
  int64_t nnz() const { return entries.size; }
  std::span<int64_t> row_ends() const {
    return {entries.row_ends, static_cast<size_t>(row_count())};
  }
  std::span<uint32_t> columns() const { return {entries.columns, static_cast<size_t>(nnz())}; }
  template <typename T>
  std::span<T> values() const {
    return {static_cast<T*>(entries.values), static_cast<size_t>(nnz())};
  }

  // Returns the coordinates of the entry at `index`, for an error message.
  std::string DescribeEntry(int64_t index) const {
    const int64_t row = std::ranges::upper_bound(row_ends(), index) - row_ends().begin();
    return sparsewire::DescribeEntry(rows.begin + row, columns()[index]);
  }

  kernels::RowRange rows;   // The row indices in the whole matrix.
  ValueType type;           // Never kPattern.
  Backend backend;          // Selects the kernels that operators call.
  kernels::Output entries;  // Offsets are relative to the block's first entry.
  kernels::Output scratch;  // Needed only by operators with kUsesScratch, which may swap the two.
  absl::Status status;      // Set by an operator whose integer result overflows.
};

// Removes entries in place. For each row, `make_predicate(row_index, row_values)` returns a
// predicate that is called with each (column, value) in stored order, and returns true to keep it.
template <typename T, typename MakePredicate>
void FilterEntries(MutableRowBlock& block, const MakePredicate& make_predicate) {
  const std::span<uint32_t> columns = block.columns();
  const std::span<T> values = block.values<T>();
  int64_t kept_count = 0;
  int64_t i = 0;
  for (int64_t row = block.rows.begin; int64_t& row_end : block.row_ends()) {
    auto keep = make_predicate(row++, values.subspan(i, row_end - i));
    for (const int64_t end = row_end; i < end; ++i) {
      // Every entry is stored, and a rejected one is overwritten, which avoids a branch.
      const uint32_t column = columns[kept_count] = columns[i];
      const T value = values[kept_count] = values[i];
      kept_count += keep(column, value) ? 1 : 0;
    }
    row_end = kept_count;
  }
  block.entries.size = kept_count;
}

}  // namespace sparsewire
