// Stable sort of entries by column index, by least-significant-digit radix sort.
#pragma once

#include <cstdint>
#include <span>

#include "core/runtime/cancellation.h"
#include "sparsewire/buffer.h"

namespace sparsewire {

// Reuses its buffers across calls of Sort().
class ColumnSorter {
 public:
  static constexpr int64_t kBytesPerEntry = 16;

  // Sorts the concatenation of `columns` and `extra_columns`. No column may be negative.
  absl::Status Sort(std::span<const int32_t> columns, std::span<const int32_t> extra_columns,
                    CancellationPoller& poller);

  // The column, and the position in the input, of the entry with rank `i` in the sorted order.
  int32_t column(int64_t i) const { return static_cast<int32_t>(keys_[i] >> kPositionBits); }
  int64_t position(int64_t i) const { return static_cast<int64_t>(keys_[i] % kMaxEntries); }

 private:
  static constexpr int kPositionBits = 33;
  static constexpr int64_t kMaxEntries = int64_t{1} << kPositionBits;

  absl::Status SortByDigit(int64_t count, int shift, CancellationPoller& poller);

  Buffer<uint64_t> keys_;  // Each key is column << kPositionBits | position.
  Buffer<uint64_t> scratch_;
};

}  // namespace sparsewire
