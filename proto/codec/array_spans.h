// Views of the part of a matrix that one or more messages transfer.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "sparsewire/csr_matrix.h"

namespace sparsewire::wire {

// The values are part of the compressed format.
enum ArrayKind : uint8_t { kRowOffsets, kColumns, kValues };

constexpr int64_t GetElementBytes(ArrayKind array, int64_t value_bytes) {
  if (array == kValues) return value_bytes;
  return array == kRowOffsets ? sizeof(int64_t) : sizeof(int32_t);
}

// A contiguous range of each of a matrix's three arrays. Any of them may be empty.
struct ArraySpans {
  static ArraySpans FromMatrix(const CsrMatrix& matrix) {
    return {matrix.row_offsets(), matrix.columns(), matrix.values()};
  }

  int64_t bytes() const {
    return static_cast<int64_t>(row_offsets.size_bytes() + columns.size_bytes()) + values.bytes();
  }

  // Removes and returns the leading elements that fit in `max_bytes`: first row offsets, then
  // columns, then values.
  ArraySpans TakeFront(int64_t max_bytes) {
    const auto take_count = [&](int64_t count, int64_t element_bytes) {
      if (count > 0) count = std::min(count, max_bytes / element_bytes);
      max_bytes -= count * element_bytes;
      return count;
    };
    const int64_t offset_count = take_count(std::ssize(row_offsets), sizeof(int64_t));
    const int64_t column_count = take_count(std::ssize(columns), sizeof(int32_t));
    const int64_t value_count = take_count(values.size, BytesPerValue(values.type));
    const ArraySpans front{row_offsets.first(offset_count), columns.first(column_count),
                           values.slice(0, value_count)};
    *this = {row_offsets.subspan(offset_count), columns.subspan(column_count),
             values.slice(value_count, values.size)};
    return front;
  }

  std::span<const int64_t> row_offsets;
  std::span<const int32_t> columns;
  Values values;
};

}  // namespace sparsewire::wire
