// The passes that read only patterns: counting products, packing the rows of B into compressed
// bitmaps, and the symbolic phase, which counts the entries of C as unions of those bitmaps.
//
// Workspace: a ColumnSet for the symbolic phase; none for the other passes.
// Preconditions: the symbolic phase requires args.b_packed.
#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/common/prefetch.h"
#include "kernels/spgemm/algorithm.h"
#include "kernels/spgemm/column_set.h"
#include "kernels/spgemm/entry_points.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

namespace {

// Writes the bitmap words of a row, and returns their end. The current word is stored after every
// column, so starting a new word needs no branch.
BitmapWord* PackColumns(const uint32_t* __restrict columns, int64_t count,
                        BitmapWord* __restrict words) {
  if (count == 0) return words;
  BitmapWord word{columns[0] / 32, 0};
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t index = columns[i] / 32;
    const uint32_t is_new_word = index != word.index ? 1 : 0;
    words += is_new_word;
    const uint32_t carried_bits = word.bits & (is_new_word - 1);  // None for a new word.
    word = {index, carried_bits | 1U << (columns[i] % 32)};
    *words = word;
  }
  return words + 1;
}

constexpr int64_t kSaturatedLength = 255;

// Writes the inclusive prefix sums of the lengths of the rows of B that the entries
// [first, first + count) of A index.
void SumRowLengths(const SpGEMMArguments& args, int64_t first, int64_t count, int64_t* sums) {
  constexpr int64_t kPrefetchDistance = 32;
  const int64_t* const b_offsets = args.b.offsets;
  const uint32_t* const a_columns = args.a.columns + first;
  const uint32_t* const later_columns =
      a_columns + std::min(kPrefetchDistance, args.a.nnz - first - count);
  int64_t total = 0;
  ForEachUnrolled<4>(count, [&]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
    const int64_t* const offsets[] = {b_offsets + a_columns[i + kIndex]...};
    const int64_t* const later_offsets[] = {b_offsets + later_columns[i + kIndex]...};
    const int64_t lengths[] = {offsets[kIndex][1] - offsets[kIndex][0]...};
    (PrefetchLine(later_offsets[kIndex]), ...);
    ((sums[i + kIndex] = total += lengths[kIndex]), ...);
  });
}

// As SumRowLengths, from args.b_lengths.
void SumTabulatedLengths(const SpGEMMArguments& args, int64_t first, int64_t count, int64_t* sums) {
  const int64_t* const b_offsets = args.b.offsets;
  const uint8_t* const b_lengths = args.b_lengths;
  const uint32_t* const a_columns = args.a.columns + first;
  int64_t total = 0;
  ForEachUnrolled<8>(count, [&]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
    const size_t rows[] = {a_columns[i + kIndex]...};
    const int64_t lengths[] = {b_lengths[rows[kIndex]]...};
    const int64_t previous_total = total;
    ((sums[i + kIndex] = total += lengths[kIndex]), ...);
    if (total - previous_total < kSaturatedLength) [[likely]] {
      return;
    }
    total = previous_total;
    for (int64_t j = i; j < i + int64_t{sizeof...(kIndex)}; ++j) {
      const size_t k = a_columns[j];
      const int64_t length = b_lengths[k];
      sums[j] = total += length < kSaturatedLength ? length : b_offsets[k + 1] - b_offsets[k];
    }
  });
}

}  // namespace

void MeasureRows(const Csr& b, RowRange rows, uint8_t* lengths) {
  const int64_t* const offsets = b.offsets + rows.begin;
  lengths += rows.begin;
  ForEachUnrolled<8>(rows.end - rows.begin, [&]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
    const int64_t bounds[] = {offsets[i], offsets[i + kIndex + 1]...};
    ((lengths[i + kIndex] =
          static_cast<uint8_t>(std::min(bounds[kIndex + 1] - bounds[kIndex], kSaturatedLength))),
     ...);
  });
}

void CountProducts(const SpGEMMArguments& args, RowRange rows, int64_t step, int64_t* products) {
  assert(step > 0 && 0 <= rows.begin && rows.end <= args.a.rows);
  // Computes prefix sums over fixed-size blocks of A's entries and takes differences at row
  // boundaries. A loop over each row would mispredict its exit.
  constexpr int64_t kBlockEntries = 512;
  constexpr int64_t kPrefetchedSteps = 32;
  int64_t prefix_sums[kBlockEntries + 1];
  prefix_sums[0] = 0;
  const int64_t* const a_offsets = args.a.offsets;
  const int64_t end = a_offsets[rows.end];
  int64_t reported_sum = 0;  // Relative to the current block.
  for (int64_t first = a_offsets[rows.begin]; rows.begin < rows.end; first += kBlockEntries) {
    const int64_t count = std::min(kBlockEntries, end - first);
    (args.b_lengths != nullptr ? SumTabulatedLengths : SumRowLengths)(args, first, count,
                                                                      prefix_sums + 1);
    for (; rows.begin < rows.end; rows.begin += step) {
      const int64_t boundary = a_offsets[std::min(rows.begin + step, rows.end)] - first;
      if (boundary > count) break;
      PrefetchLine(a_offsets + std::min(rows.begin + kPrefetchedSteps * step, rows.end));
      *products++ = prefix_sums[boundary] - std::exchange(reported_sum, prefix_sums[boundary]);
    }
    reported_sum -= prefix_sums[count];
  }
}

void PackRows(const Csr& b, RowRange rows, PackedRow* packed, BitmapWord* words) {
  assert(0 <= rows.begin && rows.end <= b.rows);
  words += b.offsets[rows.begin];
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const uint32_t* columns = b.columns + b.offsets[row];
    const int64_t count = b.offsets[row + 1] - b.offsets[row];
    const bool repeats_pattern = row > rows.begin && count == b.offsets[row] - b.offsets[row - 1] &&
                                 AreColumnsEqual(columns - count, columns, count);
    if (!repeats_pattern) {
      BitmapWord* end = PackColumns(columns, count, words);
      packed[row] = {words, static_cast<uint32_t>(end - words), 0, 1};
      words = end;
      continue;
    }
    // Shares the previous row's words, and joins its group unless that is full.
    const PackedRow& previous = packed[row - 1];
    const auto position = static_cast<uint16_t>((previous.group_position + 1) % kGroupRows);
    packed[row] = {previous.words, previous.word_count, position, 0};
    ++packed[row - position].group_size;
  }
}

constinit const Workspace kSymbolicWorkspace = kUntypedWorkspaceOf<ColumnSet>;

int64_t CountEntries(const SpGEMMArguments& args, RowRange rows, std::byte* workspace) {
  assert(args.b_packed != nullptr || args.b.rows == 0);
  WorkspaceAllocator allocator(workspace);
  ColumnSet pattern(args, allocator);
  int64_t count = 0;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const int64_t begin = args.a.offsets[row];
    const int64_t end = args.a.offsets[row + 1];
    if (end - begin == 1) {
      const uint32_t k = args.a.columns[begin];
      count += args.b.offsets[k + 1] - args.b.offsets[k];
      continue;
    }
    for (int64_t entry = begin; entry < end; ++entry) {
      const PackedRow& b_row = args.b_packed[args.a.columns[entry]];
      pattern.InsertWords(b_row.words, b_row.word_count);
    }
    count += pattern.CountAndClear();
  }
  return count;
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
