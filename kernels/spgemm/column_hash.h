// Sums the products of a row by column without sorting them. A hash table with linear probing maps
// each column to its entry of C, so entries are written in the order of their first product.
//
// A slot holds the serial number of an entry. Serial numbers increase across rows, so the slots of
// earlier rows count as empty, and the table is cleared only before the numbers overflow.
//
// Workspace: 16 KiB.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

#include "kernels/common/workspace.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

class ColumnHash {
 public:
  // The maximum number of products in a row. It keeps the load factor at or below 3/8.
  static constexpr int64_t kMaxRowLength = 3072;

  explicit ColumnHash(WorkspaceAllocator& allocator)
      : slots_(allocator.AllocateArray<uint16_t>(kSlotCount)) {}

  // Writes the distinct `columns` and the sum of the `values` of each, and returns their number.
  // May write one more entry.
  template <typename S>
  [[gnu::always_inline]] int64_t ReduceRow(const uint32_t* columns, const typename S::Sum* values,
                                           int64_t length, uint32_t* to_columns,
                                           typename S::Sum* to_values) {
    assert(length <= kMaxRowLength);
    if (next_serial_ + length > kMaxSerial) [[unlikely]] {
      std::memset(slots_, 0, kSlotCount * sizeof(*slots_));
      next_serial_ = 1;
    }
    uint16_t* const slots = slots_;
    const size_t first_serial = next_serial_;
    size_t count = 0;
    for (int64_t i = 0; i < length; ++i) {
      const uint32_t column = columns[i];
      // Initializes the next entry, so that a new column needs no branch: it then matches too.
      to_columns[count] = column;
      to_values[count] = S::kIdentity;
      size_t slot = HashColumn(column);
      // The serial number of an empty slot is lower, so the difference wraps around.
      size_t index = std::min(slots[slot] - first_serial, count);
      while (to_columns[index] != column) [[unlikely]] {
        slot = (slot + 1) % kSlotCount;
        index = std::min(slots[slot] - first_serial, count);
      }
      count += slots[slot] < first_serial ? 1 : 0;
      slots[slot] = static_cast<uint16_t>(first_serial + index);
      to_values[index] = S::Add(to_values[index], values[i]);
    }
    next_serial_ += count;
    return static_cast<int64_t>(count);
  }

 private:
  static constexpr int kSlotBits = 13;
  static constexpr int64_t kSlotCount = int64_t{1} << kSlotBits;
  static constexpr size_t kMaxSerial = std::numeric_limits<uint16_t>::max();

  // Fibonacci hashing, which spreads nearby columns evenly.
  static size_t HashColumn(uint32_t column) { return column * 0x9E3779B1U >> (32 - kSlotBits); }

  uint16_t* slots_;
  size_t next_serial_ = kMaxSerial;  // The first row clears the table.
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
