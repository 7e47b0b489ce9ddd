// The layout of B as row records. A record holds everything that a kernel reads of one row in
// consecutive bytes, so it occupies fewer cache lines than the row's slices of the CSR arrays:
//
//   uint64_t  segment mask  bit i is set if the row has a column in segment i
//   Column    columns[]     uint16_t if B has at most kMaxShortColumns columns, else uint32_t
//   Operand   values[]      absent if all values of B are equal
//
// The columns of B are divided into at most 64 segments of equal width. Both arrays consist of
// batches of kBatchSize entries, and the last batch is padded with copies of the last entry.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sparsewire::kernels {

struct RowRecords {
  static constexpr int64_t kBatchSize = 4;
  static constexpr int64_t kHeaderBytes = sizeof(uint64_t);
  static constexpr int64_t kMaxShortColumns = int64_t{1} << 16;

  // The limit on nnz(B), so that batch offsets fit 32 bits.
  static constexpr int64_t kMaxEntries = (int64_t{1} << 32) - 1;

  // Row k has the batches [batch_offsets[k], batch_offsets[k + 1]).
  const uint32_t* batch_offsets = nullptr;
  // Its record starts at data[k * kHeaderBytes + batch_offsets[k] * batch_bytes].
  std::byte* data = nullptr;
  int64_t batch_bytes = 0;  // Of the columns and values, rounded up to a multiple of kHeaderBytes.
  bool has_values = true;
};

}  // namespace sparsewire::kernels
