// Row-wise CSR SpMV and SpMM (policy `csr`), for multiplications that would not amortize a layout.
// It multiplies only stored entries, so it is also correct if X contains Inf or NaN.
//
// Workspace: none.
// Preconditions: task.a is canonical and contains task.rows. X and Y are row-major, and both have
// the stride task.y_stride, which is at least task.vectors.
#pragma once

#include <algorithm>
#include <cassert>

#include "kernels/spmm/common.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA::dense {

// A scalar loop sums a shorter row in less time than the horizontal reduction of a vector takes.
inline constexpr int64_t kMinVectorizedRowLength = 16;

// The distance, in entries of A, at which rows of X are prefetched.
inline constexpr int64_t kCsrPrefetchEntries = 24;

// y = A·x for one vector. The lanes hold consecutive entries of a row.
template <typename T>
void MultiplyCsrByVector(const Csr a, const RowRange rows, const InputType<T>* x, T* y) {
  const RowLanes<T> lanes;
  const int64_t lane_count = lanes.count();
  const auto* const values = static_cast<const InputType<T>*>(a.values);
  const bool can_gather = a.cols <= int64_t{UINT32_MAX / sizeof(T)};  // Byte offsets have 32 bits.
  const int64_t min_length = can_gather ? std::max(lane_count, kMinVectorizedRowLength) : INT64_MAX;
  int64_t i = a.offsets[rows.begin];
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const int64_t end = a.offsets[row + 1];
    T sum = 0;
    if (end - i >= min_length) [[unlikely]] {
      auto sums = lanes.MakeZero();
      for (; i + lane_count <= end; i += lane_count) {
        const auto x_values = lanes.GatherRows(x, a.columns + i);
        sums = lanes.MultiplyAdd(sums, lanes.Load(values + i), x_values);
      }
      sum = lanes.ReduceSum(sums);
    }
#pragma GCC unroll 1
    for (; i < end; ++i) sum += values[i] * x[a.columns[i]];
    y[row] = sum;
  }
}

// Y = A·X for the lanes.count() vectors from `first_vector` on. The lanes hold vectors.
template <bool kPrefetchX, typename LaneOps>
[[gnu::noinline, gnu::flatten]] void MultiplyCsrByStrip(const spmm::Task& task, LaneOps lanes,
                                                        int64_t first_vector) {
  using T = typename LaneOps::Value;
  const Csr a = *task.a;
  const RowRange rows = task.rows;
  const int64_t stride = task.y_stride;
  const auto* const values = static_cast<const InputType<T>*>(a.values);
  const auto* const x = static_cast<const InputType<T>*>(task.x) + first_vector;
  T* const y = static_cast<T*>(task.y) + first_vector;
  int64_t i = a.offsets[rows.begin];
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    auto sums = lanes.MakeZero();
    for (const int64_t end = a.offsets[row + 1]; i < end; ++i) {
      const T value = values[i];
      const auto* const x_row = x + a.columns[i] * stride;
      if (kPrefetchX) {
        const auto* const later_row =
            x + a.columns[std::min(i + kCsrPrefetchEntries, a.nnz - 1)] * stride;
        PrefetchLine(later_row);
        if (!kInOrder) PrefetchLine(later_row + lanes.count() - 1);
      }
      sums = lanes.MultiplyAdd(sums, value, lanes.Load(x_row));
    }
    lanes.Store(y + row * stride, sums);
  }
}

template <typename T>
bool MultiplyCsr(const spmm::Task& task) {
  assert(0 <= task.rows.begin && task.rows.begin <= task.rows.end && task.rows.end <= task.a->rows);
  assert(task.y_stride >= task.vectors);
  if (task.y_stride == 1) {
    MultiplyCsrByVector(*task.a, task.rows, static_cast<const InputType<T>*>(task.x),
                        static_cast<T*>(task.y));
  } else {
    StripMine(PanelLanes<T, 1>(), 0, task.vectors, [&](auto lanes, int64_t first_vector) {
      task.use_prefetch ? MultiplyCsrByStrip<true>(task, lanes, first_vector)
                        : MultiplyCsrByStrip<kInOrder>(task, lanes, first_vector);
    });
  }
  return true;
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA::dense
