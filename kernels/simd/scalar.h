// The argument types of the SIMD primitives, and the scalar loops that every backend uses for
// inputs that are too short for its vectors.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "kernels/common/unroll.h"
#include "kernels/spgemm/kernel.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// Consecutive entries of a row of B, and the entry of A that multiplies them.
template <typename S>
struct ScaledRow {
  ScaledRow TakeFirst(int64_t n) const { return {factor, base, columns, values, n}; }
  ScaledRow DropFirst(int64_t n) const {
    return {factor, base, columns + n, values + n, count - n};
  }

  typename S::Sum factor;
  uint32_t base;  // The column that corresponds to index 0 of the accumulator.
  const uint32_t* columns;
  const typename S::Operand* values;
  int64_t count;
};

// sums[column - row.base] ⊕= row.factor ⊗ value, for each entry of `row`. If kListNew, appends to
// `list` the index of each sum that held the identity. Returns the new end of `list`.
template <bool kListNew, typename S>
[[gnu::always_inline]] inline uint32_t* AccumulateScalar(const ScaledRow<S>& row,
                                                         typename S::Sum* sums, uint32_t* list) {
  // All loads precede all stores. The compiler cannot reorder them itself, because it does not know
  // that the columns are distinct.
  ForEachUnrolled<4>(row.count, [&]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
    const size_t indices[] = {size_t{row.columns[i + kIndex]} - row.base...};
    const typename S::Sum old_sums[] = {sums[indices[kIndex]]...};
    const typename S::Sum new_sums[] = {
        S::Add(old_sums[kIndex], S::Multiply(row.factor, row.values[i + kIndex]))...};
    if constexpr (kListNew) {
      // Branchless append: always stores, and advances only for a new sum.
      ((*list = static_cast<uint32_t>(indices[kIndex]), list += S::IsIdentity(old_sums[kIndex])),
       ...);
    }
    ((sums[indices[kIndex]] = new_sums[kIndex]), ...);
  });
  return list;
}

// Columns in any order, possibly with duplicates. All are in [min_column, max_column].
struct ColumnList {
  // Whether every column - min_column fits 16 bits.
  bool HasShortSpan() const { return max_column - min_column <= UINT16_MAX; }

  // Extends the bounds to cover `length` increasing columns. `length` must be positive.
  [[gnu::always_inline]] void ExtendBounds(const uint32_t* row_columns, int64_t length) {
    min_column = std::min(min_column, row_columns[0]);
    max_column = std::max(max_column, row_columns[length - 1]);
  }

  const uint32_t* columns = nullptr;
  int64_t count = 0;
  uint32_t min_column = ~0U;
  uint32_t max_column = 0;
};

// Short rows of a ProductBuffer that are sorted together, one in each SIMD lane. The sort key of a
// product is (column << position_bits | its position in the row).
struct LaneBatch {
  static constexpr int64_t kMaxLanes = 32;
  static constexpr uint32_t kStep = 4;  // The positions that are transposed together.

  // Both arrays have an element for every lane. Beyond row_count, they are zero or describe other
  // rows.
  const uint32_t* starts;  // The offset of each row in the input arrays.
  uint32_t* lengths;       // Positive and nonincreasing.
  int64_t row_count;
  uint32_t stride;  // Between rows of the output arrays: lengths[0], rounded up to kStep.
  int position_bits;
};

// The first row of a sequence of shifted rows of C, which all sort their products in the same
// order.
template <typename S>
struct ShiftedRows {
  const uint32_t* a_columns;
  const typename S::Operand* a_values;
  int64_t a_length;
  const int64_t* b_offsets;  // Of all of B, like b_values.
  const typename S::Operand* b_values;
  const uint32_t* c_columns;
  int64_t c_length;
  const uint32_t* ranks;  // For each product, the index of its column in c_columns.
};

// Returns |value|. For the lowest integer, whose magnitude overflows, returns the highest.
template <typename T>
[[gnu::always_inline]] inline T GetMagnitude(T value) {
  if constexpr (std::is_integral_v<T>) {
    return value < 0 ? -std::max(value, -std::numeric_limits<T>::max()) : value;
  } else {
    return std::abs(value);
  }
}

// The nonzero value and the word size of the arrays in portable/marks.h.
inline constexpr uint8_t kMark = 0x80;
inline constexpr int64_t kMarksPerWord = 64;

// Marks an entry of a sorted row that CompactRow omits. No column index is this large.
inline constexpr uint32_t kNoColumn = ~0U;

// Calls `step(columns, active, indices)` for up to 4 columns at a time. active[i] is 1 if
// columns[i] is one of the `count` columns, and 0 otherwise. If kMayOverread, the last step also
// takes 4 columns, which avoids a branch on the remainder but reads past the end.
template <bool kMayOverread, typename Step>
[[gnu::always_inline]] inline void ForEachColumnBatch(const uint32_t* columns, int64_t count,
                                                      const Step& step) {
  static constexpr uint8_t kActive[] = {1, 1, 1, 1, 0, 0, 0, 0};
#pragma GCC unroll 1
  for (; count > 4; count -= 4, columns += 4) step(columns, kActive, std::make_index_sequence<4>());
  if (kMayOverread) return step(columns, kActive + 4 - count, std::make_index_sequence<4>());
#pragma GCC unroll 1
  for (; count > 0; --count, ++columns) step(columns, kActive, std::make_index_sequence<1>());
}

// Appends first + i to `found` for each i with marks[columns[i]] = 1, and returns its new end.
// Every mark must be 0 or 1.
template <bool kMayOverread>
[[gnu::always_inline]] inline int64_t* FindMarkedScalar(const uint8_t* marks,
                                                        const uint32_t* columns, int64_t count,
                                                        int64_t first, int64_t* found) {
  ForEachColumnBatch<kMayOverread>(
      columns, count,
      [&]<size_t... kIndex>(const uint32_t* batch, const uint8_t* active, Indices<kIndex...>) {
        const int is_marked[] = {marks[batch[kIndex]] & active[kIndex]...};
        ((*found = first++, found += is_marked[kIndex]), ...);
      });
  return found;
}

// Increments counts[columns[i]] for each i. The `count` columns must be distinct.
template <bool kMayOverread, typename Count>
[[gnu::always_inline]] inline void CountColumnsScalar(const uint32_t* columns, int64_t count,
                                                      Count* counts) {
  ForEachColumnBatch<kMayOverread>(
      columns, count,
      [&]<size_t... kIndex>(const uint32_t* batch, const uint8_t* active, Indices<kIndex...>) {
        Count* const counters[] = {counts + batch[kIndex]...};
        const Count updated[] = {static_cast<Count>(*counters[kIndex] + active[kIndex])...};
        // Stores in reverse order: an inactive column may equal an earlier, active one, whose store
        // must come last.
        constexpr size_t kLast = sizeof...(kIndex) - 1;
        ((*counters[kLast - kIndex] = updated[kLast - kIndex]), ...);
      });
}

// The value arrays that the terms and targets of one ProductIndexMap::Run index. If kPacked, a term
// holds both of its indices in one word.
template <typename S, bool kPacked>
struct RunArrays {
  static constexpr int64_t kWordsPerTerm = kPacked ? 1 : 2;

  const typename S::Operand* a;
  const typename S::Operand* b;
  typename S::Sum* c;
  int64_t term_count;
  uint32_t a_bits;
  uint32_t a_mask;
};

// Computes sizeof...(kLane) adjacent entries of C in a slice of kSliceWidth entries. `words` and
// `targets` point to those of the first entry.
template <int64_t kSliceWidth, typename S, bool kPacked, size_t... kLane>
[[gnu::always_inline]] inline void SumTermsScalar(const RunArrays<S, kPacked>& run,
                                                  const uint32_t* words, const uint16_t* targets,
                                                  Indices<kLane...> /*lanes*/) {
  const auto multiply_term = [&](int64_t lane) __attribute__((always_inline)) {
    const uint32_t word = words[lane];
    return kPacked ? S::Multiply(run.a[word & run.a_mask], run.b[word >> run.a_bits])
                   : S::Multiply(run.a[word], run.b[words[kSliceWidth + lane]]);
  };
  typename S::Sum sums[] = {multiply_term(kLane)...};
#pragma GCC unroll 1
  for (int64_t term = 1; term < run.term_count; ++term) {
    words += run.kWordsPerTerm * kSliceWidth;
    ((sums[kLane] = S::Add(sums[kLane], multiply_term(kLane))), ...);
  }
  ((run.c[targets[kLane]] = sums[kLane]), ...);
}

// Writes first + i for each set bit i of `bits`, which must be nonzero, and returns the end. Always
// writes 4 elements at a time, because up to 3 excess stores cost less than a mispredicted branch.
inline uint32_t* WriteBitIndices(uint32_t first, uint64_t bits, uint32_t* to) {
  uint32_t* end = to + std::popcount(bits);
  do {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i, bits &= bits - 1) *to++ = first + std::countr_zero(bits);
  } while (bits != 0);
  return end;
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
