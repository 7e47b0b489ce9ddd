// Makes a kernel skip the products outside a triangle. For each entry A(i,k), a binary search clips
// row k of B to the columns that row i of C keeps. The kernel then multiplies a view of the
// operands in which entry e of A indexes row 2e of B, whose two offsets are those bounds. It thus
// needs no code for triangles, in any type or semiring.
//
// Workspace: 20 bytes for each of up to kMaxClippedRowLength entries of A, and 4 KiB.
#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/common/prefetch.h"
#include "kernels/spgemm/algorithm.h"
#include "kernels/spgemm/entry_points.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

namespace {

// One view has at most this many rows and, unless it is a single row, entries of A. The kernel
// then finds the searched rows of B in the cache.
constexpr int64_t kMaxViewRows = 512;
constexpr int64_t kMaxViewEntries = 2048;

struct ViewArrays {
  ViewArrays(const SpGEMMArguments& args, WorkspaceAllocator& allocator)
      : capacity(std::min(args.a.nnz, kMaxClippedRowLength)),
        a_offsets(allocator.AllocateArray<int64_t>(kMaxViewRows + 1)),
        a_columns(allocator.AllocateArray<uint32_t>(capacity + 1)),
        b_offsets(allocator.AllocateArray<int64_t>(2 * capacity)) {}

  void Initialize() const {}

  int64_t capacity;
  int64_t* a_offsets;
  uint32_t* a_columns;
  int64_t* b_offsets;
};

// Returns the index of the first of the columns [begin, end) of `b` that is at least `limit`, or
// `end`. The branches depend only on the length, and are the same for all short rows.
[[gnu::always_inline]] inline int64_t FindLowerBound(const Csr& b, int64_t begin, int64_t end,
                                                     int64_t limit) {
  constexpr int64_t kScannedCount = 4;
  int64_t count = end - begin;
  for (; count > kScannedCount; count -= count / 2) {
    begin += count / 2 & -int64_t{b.columns[begin + count / 2 - 1] < limit};
  }
  int64_t bound = begin;
#pragma GCC unroll 4
  for (int64_t i = 0; i < kScannedCount; ++i) {
    bound += int{i < count} & int{b.columns[std::min(begin + i, b.nnz - 1)] < limit};
  }
  return bound;
}

// Writes arrays.a_columns and arrays.b_offsets for the entries in `rows` of A.
void ClipRowsOfB(const SpGEMMArguments& args, RowRange rows, const ViewArrays& arrays) {
  const auto [min_diagonal, max_diagonal] = args.diagonals;
  const Csr b = args.b;
  const int64_t first = args.a.offsets[rows.begin];
  const int64_t count = args.a.offsets[rows.end] - first;
  // Each row's index is stored at its first entry, because a loop over each row mispredicts.
  uint32_t* const a_columns = arrays.a_columns;
  for (int64_t i = 0; i < count; ++i) a_columns[i] = 0;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    a_columns[args.a.offsets[row] - first] = static_cast<uint32_t>(row);
  }
  const int64_t distance = std::min<int64_t>(8, (args.a.nnz - first - count) / 2);
  const uint32_t* const k = args.a.columns + first;
  int64_t* to = arrays.b_offsets;
  for (int64_t i = 0, row = 0; i < count; ++i) {
    row = std::max<int64_t>(row, std::exchange(a_columns[i], static_cast<uint32_t>(2 * i)));
    PrefetchLine(b.offsets + k[i + 2 * distance]);
    PrefetchLine(b.columns + std::min(b.offsets[k[i + distance]], b.nnz - 1));
    int64_t begin = b.offsets[k[i]];
    int64_t end = b.offsets[k[i] + 1];
    if (min_diagonal > -DiagonalRange::kUnbounded) {
      begin = FindLowerBound(b, begin, end, row + min_diagonal);
    }
    if (max_diagonal < DiagonalRange::kUnbounded) {
      end = FindLowerBound(b, begin, end, row + max_diagonal + 1);
    }
    *to++ = begin;
    *to++ = end;
  }
}

// Returns the arguments for `rows`, renumbered from the start of their first strip, `base_row`.
SpGEMMArguments MakeClippedView(const SpGEMMArguments& args, RowRange rows, int64_t base_row,
                                const ViewArrays& arrays) {
  const int64_t first_entry = args.a.offsets[rows.begin];
  const int64_t entry_count = args.a.offsets[rows.end] - first_entry;
  assert(entry_count <= arrays.capacity);
  for (int64_t row = base_row; row <= rows.end; ++row) {
    arrays.a_offsets[row - base_row] = std::max<int64_t>(args.a.offsets[row] - first_entry, 0);
  }
  ClipRowsOfB(args, rows, arrays);
  SpGEMMArguments view = args;
  view.a = {rows.end - base_row,
            args.a.cols,
            entry_count,
            arrays.a_offsets,
            arrays.a_columns,
            static_cast<const std::byte*>(args.a.values) + first_entry * BytesPerValue(args.type)};
  view.b.offsets = arrays.b_offsets;
  view.strip_products += base_row / kStripRows;
  if (view.row_thresholds != nullptr) view.row_thresholds += base_row;
  return view;
}

}  // namespace

extern constinit const Workspace kClipWorkspace = kUntypedWorkspaceOf<ViewArrays>;

void MultiplyClipped(const SpGEMMKernel& kernel, const SpGEMMArguments& args, RowRange rows,
                     std::byte* kernel_workspace, std::byte* clip_workspace, Output& output) {
  WorkspaceAllocator allocator(clip_workspace);
  const ViewArrays arrays(args, allocator);
  const int64_t* const offsets = args.a.offsets;
  for (int64_t begin = rows.begin, end = 0; begin < rows.end; begin = end) {
    const int64_t base_row = begin / kStripRows * kStripRows;
    const int64_t max_end = std::min(base_row + kMaxViewRows, rows.end);
    end = begin + 1;
    while (end < max_end && offsets[end + 1] - offsets[begin] <= kMaxViewEntries) ++end;
    Output part = output;
    part.row_ends += begin - rows.begin;
    kernel.multiply(MakeClippedView(args, {begin, end}, base_row, arrays),
                    {begin - base_row, end - base_row}, kernel_workspace, part);
    output.size = part.size;
  }
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
