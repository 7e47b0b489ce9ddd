// Implements the BSR product as Gustavson's algorithm on blocks. A symbolic pass counts the blocks
// of each row, and a numeric pass accumulates directly into the result.
#include "core/spgemm/bsr_product.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/runtime/memory.h"
#include "core/spgemm/operands.h"

namespace sparsewire {
namespace {

constexpr int64_t kBlockRowsPerTask = 64;

// Computes one block row of C. `slots` has an element for each block column, which holds the index
// of the last block of C that this thread gave to that column.
using BsrKernel = void (*)(const BsrView& a, const BsrView& b, int64_t row, IndexOrder index_order,
                           int64_t* slots, BsrArrays& c);

// Calls `visit(block of A, block of B, block column of C)` for each block product of `row`.
[[gnu::always_inline]] inline void ForEachBlockProduct(const CsrView& a, const CsrView& b,
                                                       int64_t row, const auto& visit) {
  const int32_t* const a_columns = a.columns.data();
  const int64_t* const b_offsets = b.row_offsets.data();
  const int32_t* const b_columns = b.columns.data();
  for (int64_t i = a.row_offsets[row], a_end = a.row_offsets[row + 1]; i < a_end; ++i) {
    const int64_t* const offsets = b_offsets + a_columns[i];
    for (int64_t j = offsets[0], end = offsets[1]; j < end; ++j) visit(i, j, b_columns[j]);
  }
}

// Returns the slot of `column` in the row whose slots are [begin, end), and appends one if needed.
[[gnu::always_inline]] inline int64_t FindOrAddSlot(int32_t column, int64_t begin, int64_t& end,
                                                    int64_t* slots, int32_t* columns) {
  const bool is_new =
      static_cast<uint64_t>(slots[column] - begin) >= static_cast<uint64_t>(end - begin);
  const int64_t slot = slots[column] = is_new ? end : slots[column];
  end += is_new ? 1 : 0;
  columns[slot] = column;
  return slot;
}

// c += a·b. The local copy of `c` tells the compiler that it aliases neither factor.
template <typename T, int kRows, int kInner, int kCols>
[[gnu::always_inline]] inline void MultiplyAddBlock(const T* a, const T* b, T* c) {
  std::array<T, kRows * kCols> sums;
#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 6
    for (int j = 0; j < kCols; ++j) {
      T sum = c[i * kCols + j];
#pragma GCC unroll 6
      for (int k = 0; k < kInner; ++k) sum += a[i * kInner + k] * b[k * kCols + j];
      sums[i * kCols + j] = sum;
    }
  }
#pragma GCC unroll 36
  for (int i = 0; i < kRows * kCols; ++i) c[i] = sums[i];
}

template <typename T, int kRows, int kInner, int kCols>
void MultiplyBlockRow(const BsrView& a, const BsrView& b, int64_t row, IndexOrder index_order,
                      int64_t* slots, BsrArrays& c) {
  constexpr int64_t kSize = int64_t{kRows} * kCols;
  const auto* const a_values = static_cast<const T*>(a.values.data);
  const auto* const b_values = static_cast<const T*>(b.values.data);
  auto* const c_values = static_cast<T*>(c.blocks.values.mutable_view().data);
  int32_t* const columns = c.pattern.columns.data();
  const int64_t begin = c.pattern.row_offsets[row];
  int64_t end = begin;
  if (index_order == IndexOrder::kSorted) {
    ForEachBlockProduct(a.pattern, b.pattern, row, [&](int64_t, int64_t, int32_t column) {
      FindOrAddSlot(column, begin, end, slots, columns);
    });
    std::sort(columns + begin, columns + end);
    for (int64_t slot = begin; slot < end; ++slot) slots[columns[slot]] = slot;
  }
  std::fill(c_values + begin * kSize, c_values + c.pattern.row_offsets[row + 1] * kSize, T{0});
  ForEachBlockProduct(a.pattern, b.pattern, row, [&](int64_t i, int64_t j, int32_t column) {
    MultiplyAddBlock<T, kRows, kInner, kCols>(
        a_values + i * kRows * kInner, b_values + j * kInner * kCols,
        c_values + FindOrAddSlot(column, begin, end, slots, columns) * kSize);
  });
}

struct BsrKernelEntry {
  std::array<int64_t, 3> sizes;  // The rows of A's blocks, then the rows and columns of B's.
  BsrKernel f32;
  BsrKernel f64;
};

template <int... kSizes>
constexpr BsrKernelEntry kBsrEntry = {
    {kSizes...}, MultiplyBlockRow<float, kSizes...>, MultiplyBlockRow<double, kSizes...>};

// Square blocks, and R·(A·P) for elasticity, whose coarse nodes have 3 unknowns in two dimensions
// and 6 in three.
constexpr std::array kBsrKernels = {kBsrEntry<2, 2, 2>, kBsrEntry<2, 2, 3>, kBsrEntry<3, 2, 3>,
                                    kBsrEntry<3, 3, 3>, kBsrEntry<3, 3, 6>, kBsrEntry<6, 3, 6>,
                                    kBsrEntry<4, 4, 4>, kBsrEntry<6, 6, 6>};

BsrKernel FindBsrKernel(const BsrView& a, const BsrView& b) {
  if (a.pattern.cols != b.pattern.rows || a.size.cols != b.size.rows ||
      a.values.type != b.values.type) {
    return nullptr;
  }
  // Each thread has a slot for each block column.
  if (b.pattern.cols > GetMaxUncompactedColumns(std::ssize(b.pattern.columns))) return nullptr;
  const auto* entry = std::ranges::find(
      kBsrKernels, std::array{a.size.rows, b.size.rows, b.size.cols}, &BsrKernelEntry::sizes);
  if (entry == kBsrKernels.end()) return nullptr;
  if (a.values.type == ValueType::kF32) return entry->f32;
  return a.values.type == ValueType::kF64 ? entry->f64 : nullptr;
}

// Calls `visit(row, slots)` for each of `row_count` rows. Each thread has its own `slot_count`
// slots, which are initially −1.
absl::Status ForEachRowWithSlots(const ThreadGroup& thread_group, int64_t row_count,
                                 int64_t slot_count, const auto& visit) {
  std::vector<std::vector<int64_t>> slots(thread_group.threads(),
                                          std::vector<int64_t>(slot_count, -1));
  return thread_group.ForEach(CeilDiv(row_count, kBlockRowsPerTask), [&](int64_t task, int thread) {
    const int64_t end = std::min((task + 1) * kBlockRowsPerTask, row_count);
    for (int64_t row = task * kBlockRowsPerTask; row < end; ++row) visit(row, slots[thread].data());
  });
}

}  // namespace

absl::StatusOr<std::optional<BsrArrays>> TryMultiplyBsr(const BsrView& a, const BsrView& b,
                                                        IndexOrder index_order,
                                                        const ThreadGroup& all_threads) {
  const BsrKernel kernel = FindBsrKernel(a, b);
  if (kernel == nullptr) return std::nullopt;
  const ThreadGroup thread_group = all_threads.LimitThreadCount(a.values.size);
  const int64_t rows = a.pattern.rows;
  const int64_t cols = b.pattern.cols;
  BsrArrays c{CsrArrays({rows, cols, 0, ValueType::kPattern})};
  Buffer<int64_t>& offsets = c.pattern.row_offsets;
  offsets[0] = 0;
  RETURN_IF_ERROR(
      ForEachRowWithSlots(thread_group, rows, cols, [&](int64_t row, int64_t* last_rows) {
        int64_t count = 0;
        ForEachBlockProduct(a.pattern, b.pattern, row, [&](int64_t, int64_t, int32_t column) {
          count += std::exchange(last_rows[column], row) != row ? 1 : 0;
        });
        offsets[row + 1] = count;
      }));
  std::inclusive_scan(offsets.begin(), offsets.end(), offsets.begin());

  const DenseShape shape{offsets[rows], a.size.rows * b.size.cols, a.values.type};
  RETURN_IF_ERROR(ReserveMemory(thread_group.context(), shape.bytes() + 4 * shape.rows));
  c.pattern.columns.resize(shape.rows);
  c.blocks = DenseMatrix(shape);
  RETURN_IF_ERROR(ForEachRowWithSlots(thread_group, rows, cols, [&](int64_t row, int64_t* slots) {
    kernel(a, b, row, index_order, slots, c);
  }));
  return c;
}

}  // namespace sparsewire
