// Selects the k largest values of each row. A long row is first reduced by repeated threshold
// filtering (top_k_bound.h). The remaining candidates are ranked by comparing all pairs.
//
// Workspace: none; the input and output arrays serve as scratch memory.
// Preconditions: 0 < k ≤ kMaxKernelTopK, and all values are finite.
#include <algorithm>
#include <bit>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/spgemm/entry_points.h"
#include "kernels/spgemm/top_k_bound.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

namespace {

constexpr int64_t kMaxCandidates = 2 * kMaxTableWidth;

template <typename T>
class TopKSelector {
 public:
  explicit TopKSelector(int64_t k) : k_(k), table_width_(GetTableWidth(k)) {}

  void SelectRows(int64_t row_count, const Output& from, Output& output) {
    Output to = output;  // A local copy stays in registers.
    int64_t begin = 0;
    const int64_t k = k_;
    for (int64_t row = 0; row < row_count;) {
      const Row source{from.columns + begin, static_cast<T*>(from.values) + begin};
      const Row target{to.columns + to.size, static_cast<T*>(to.values) + to.size};
      int64_t count = from.row_ends[row] - begin;
      if (count > k) {
        while (count > 2 * table_width_) count = FilterCandidates(source, count, target.columns);
        CopyLargest(source, count, target);
        begin = from.row_ends[row];
        to.row_ends[row++] = to.size += k;
        continue;
      }
      // Consecutive rows that keep all of their entries are copied together.
      const int64_t first = begin;
      for (; row < row_count && from.row_ends[row] - begin <= k; ++row) {
        begin = from.row_ends[row];
        to.row_ends[row] = to.size + begin - first;
      }
      if (begin == first) continue;
      CopyRow<true>(source.columns, source.values, begin - first, target.columns, target.values);
      to.size += begin - first;
    }
    output.size = to.size;
  }

 private:
  struct Row {
    uint32_t* columns;
    T* values;
  };

  // Compacts `row` to the entries that may be among its k largest, and returns their number.
  // `indices` is scratch memory for `count` elements.
  int64_t FilterCandidates(Row row, int64_t count, uint32_t* indices) {
    const T bound = ComputeTopKBound(row.values, count, k_);
    const int64_t found = FindAtLeast(row.values, count, bound, indices);
    int64_t size = 0;
    ForEachUnrolled<4>(found, [&, k = k_]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
      const T values[] = {row.values[indices[i + kIndex]]...};
      const uint32_t columns[] = {row.columns[indices[i + kIndex]]...};
      // Ties go to the lower column, so after the first k, an entry must exceed the bound.
      const int is_kept[] = {static_cast<int>(i + int64_t{kIndex} < k) |
                             static_cast<int>(values[kIndex] > bound)...};
      ((row.values[size] = values[kIndex], row.columns[size] = columns[kIndex],
        size += is_kept[kIndex]),
       ...);
    });
    return size;
  }

  // Copies the k largest of k to kMaxCandidates entries to `target`, in column order.
  void CopyLargest(Row row, int64_t count, Row target) {
    if constexpr (kMaxRegisterTopKLength > 0) {
      if (count <= kMaxRegisterTopKLength) {
        return CopyLargestInRegisters(row.columns, row.values, count, k_, target.columns,
                                      target.values);
      }
    }
    CountGreater(row.values, count, greater_counts_);
    // Equal values have the same greater count, and get consecutive ranks in column order.
    uint8_t earlier_ties[kMaxCandidates] = {};
    const int64_t k = k_;
    for (int64_t first = 0; first < count; first += 64) {
      const int64_t block_size = std::min<int64_t>(64, count - first);
      uint64_t kept_bits = 0;
#pragma GCC unroll 1
      for (int64_t i = 0; i < block_size; ++i) {
        const uint32_t greater_count = greater_counts_[first + i];
        const uint32_t rank = greater_count + earlier_ties[greater_count]++;
        kept_bits |= uint64_t{rank < k} << i;
      }
      for (; kept_bits != 0; kept_bits &= kept_bits - 1) {
        const int64_t i = first + std::countr_zero(kept_bits);
        *target.columns++ = row.columns[i];
        *target.values++ = row.values[i];
      }
    }
  }

  static_assert(kMaxCandidates < 256, "a tie count must fit one byte");

  int64_t k_;
  int64_t table_width_;
  uint32_t greater_counts_[kMaxCandidates];
};

}  // namespace

void KeepTopK(ValueType type, int64_t k, int64_t row_count, const Output& from, Output& to) {
  assert(0 < k && k <= kMaxKernelTopK);
  DispatchOperandType<PlusTimes>(
      type == ValueType::kI32 ? ValueType::kI8 : type,
      [&]<typename S>(S) { TopKSelector<typename S::Sum>(k).SelectRows(row_count, from, to); });
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
