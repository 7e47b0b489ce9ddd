// Typed access to row records, and the loop over the records that a row of A indexes.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/common/prefetch.h"
#include "kernels/spgemm/kernel.h"
#include "kernels/spgemm/row_records.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

inline constexpr int64_t kBatchSize = RowRecords::kBatchSize;
using BatchIndices = std::make_index_sequence<kBatchSize>;

// A segment is at least one cache line of a bitmap.
inline constexpr int kMinSegmentShift = 9;

// Prefetches the line at `offset` bytes after `begin`, or else the last line before `end`.
[[gnu::always_inline]] inline void PrefetchClamped(const void* begin, size_t offset,
                                                   const void* end) {
  // Integers, because the unclamped address may be outside of the array.
  const uintptr_t address =
      std::min(reinterpret_cast<uintptr_t>(begin) + offset, reinterpret_cast<uintptr_t>(end) - 1);
  PrefetchLine(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
}

// Prefetches up to kLineCount lines of [begin, end), without branches.
template <size_t kLineCount>
[[gnu::always_inline]] inline void PrefetchLines(const void* begin, const void* end) {
#pragma GCC unroll 8
  for (size_t line = 0; line < kLineCount; ++line) {
    PrefetchClamped(begin, line * kCacheLineBytes, end);
  }
}

// Returns log₂ of the width of a segment of a B with `cols` columns.
inline int GetSegmentShift(int64_t cols) {
  const auto last_column = static_cast<uint64_t>(std::max<int64_t>(cols - 1, 0));
  return std::max(kMinSegmentShift, static_cast<int>(std::bit_width(last_column / 64)));
}

// Calls `function(Column{})` with the column type of the records of a B with `cols` columns.
template <typename Function>
void DispatchColumnType(int64_t cols, const Function& function) {
  if (cols <= RowRecords::kMaxShortColumns) return function(uint16_t{});
  function(uint32_t{});
}

// The record of one row. Constructing the view does not access the record.
template <typename Column>
class RecordView {
 public:
  [[gnu::always_inline]] RecordView(const RowRecords& records, size_t row)
      : size_((size_t{records.batch_offsets[row + 1]} - records.batch_offsets[row]) * kBatchSize),
        header_(records.data + row * RowRecords::kHeaderBytes +
                size_t{records.batch_offsets[row]} * records.batch_bytes) {}

  size_t size() const { return size_; }  // Includes the padding entries.
  const std::byte* header() const { return header_; }
  uint64_t& segment_mask() const { return *reinterpret_cast<uint64_t*>(header_); }
  Column* columns() const { return reinterpret_cast<Column*>(header_ + RowRecords::kHeaderBytes); }
  Column* columns_end() const { return columns() + size_; }

  template <typename Operand>
  Operand* values() const {
    return reinterpret_cast<Operand*>(columns_end());
  }

 private:
  size_t size_;
  std::byte* header_;
};

// For each of the entries [first, end) of A, calls `visit(record)` with its row of B. Before that,
// calls `prefetch(record)` for the entry kDistance ahead, and prefetches the batch offsets for the
// entry twice as far ahead. The range must not be empty.
template <typename Column, int64_t kDistance, typename Prefetch, typename Visit>
[[gnu::always_inline]] inline void ForEachRecord(const SpGEMMArguments& args, int64_t first,
                                                 int64_t end, const Prefetch& prefetch,
                                                 const Visit& visit) {
  const RowRecords records = args.b_records;
  const size_t distance = std::min(size_t{kDistance}, static_cast<size_t>(args.a.nnz - end) / 2);
  const uint32_t* k = args.a.columns + first;
  const uint32_t* const k_end = args.a.columns + end;
#pragma GCC unroll 1
  do {
    const RecordView<Column> later_record(records, k[distance]);
    const RecordView<Column> record(records, k[0]);
    PrefetchLine(records.batch_offsets + k[2 * distance]);
    prefetch(later_record);
    visit(record);
  } while (++k != k_end);
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
