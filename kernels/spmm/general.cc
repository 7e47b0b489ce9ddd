// Row-wise CSR SpMM for the value types and semirings that no specialized kernel supports.
//
// Workspace: none.
// Preconditions: as in csr.h. A, X and Y have task.type, which is f32, f64, i64, c64 or c128.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/common/general_semiring.h"
#include "kernels/spmm/common.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {
namespace {

// Fewer vectors are faster with scalar instructions.
constexpr int64_t kMinSimdVectors = 3;

// The distance, in entries of A, at which rows of X are prefetched. The hardware prefetcher detects
// the rest of a wider row.
constexpr int64_t kPrefetchEntries = 16;
constexpr int64_t kMaxPrefetchedVectors = 16;

// The value of an empty row. Unlike S::kIdentity, it is not NaN.
template <typename S>
consteval typename S::Sum GetDenseIdentity() {
  using T = typename S::Sum;
  if constexpr (S::kIsArithmetic || std::is_integral_v<T>) {
    return S::kIdentity;
  } else {
    return (std::is_same_v<typename S::AddOperator, Min> ? 1 : -1) *
           std::numeric_limits<T>::infinity();
  }
}

template <typename S>
void MultiplyRows(const spmm::Task& task) {
  using T = typename S::Sum;
  const Csr a = *task.a;
  const auto* const x = static_cast<const T*>(task.x);
  const int64_t stride = task.y_stride;
  const int64_t width = task.vectors;
  for (int64_t index = task.rows.begin, end = task.rows.end; index < end; ++index) {
    const int64_t begin = a.offsets[index];
    const ScaledRow<S> row{GetDenseIdentity<S>(), 0, a.columns + begin,
                           static_cast<const T*>(a.values) + begin, a.offsets[index + 1] - begin};
    T* const y = static_cast<T*>(task.y) + index * stride;
    if constexpr (kHasSimdAccumulate) {
      if (width >= kMinSimdVectors) {
        MultiplyRowByVectors(row, x, stride, width, y);
        continue;
      }
    }
    if (!kInOrder && task.use_prefetch) {
      const int64_t later_end = std::min(begin + row.count + kPrefetchEntries, a.nnz);
      for (int64_t i = begin + kPrefetchEntries; i < later_end; ++i) {
        PrefetchArray(x + a.columns[i] * stride, std::min(width, kMaxPrefetchedVectors));
      }
    }
    ForEachUnrolled<kHasSimdAccumulate ? 2 : 4>(
        width, [&]<size_t... kIndex>(int64_t first, Indices<kIndex...>) {
          T sums[] = {(static_cast<void>(kIndex), row.factor)...};
#pragma GCC unroll 1
          for (int64_t i = 0; i < row.count; ++i) {
            const T* const x_row = x + row.columns[i] * stride + first;
            ((sums[kIndex] = S::Add(sums[kIndex], S::Multiply(row.values[i], x_row[kIndex]))), ...);
          }
          ((y[first + kIndex] = sums[kIndex]), ...);
        });
  }
}

template <typename S>
void MultiplyRowsExactly(const spmm::Task& task) {
  const Csr& a = *task.a;
  for (int64_t row = task.rows.begin; row < task.rows.end; ++row) {
    for (int64_t vector = 0; vector < task.vectors; ++vector) {
      ExactSum<S> sum;
      for (int64_t i = a.offsets[row]; i < a.offsets[row + 1]; ++i) {
        const int64_t x =
            static_cast<const int64_t*>(task.x)[a.columns[i] * task.y_stride + vector];
        // The identity of min or max stands for infinity, which no operation makes finite.
        if (x != S::kIdentity) sum.AddProduct(static_cast<const int64_t*>(a.values)[i], x);
      }
      const int64_t index = row * task.y_stride + vector;
      static_cast<int64_t*>(task.y)[index] = sum.ToInt64();
      if (!sum.fits_int64() && index < *task.overflow_index) *task.overflow_index = index;
    }
  }
}

bool MultiplyGeneral(const spmm::Task& task) {
  DispatchGeneralSemiring(task.semiring, task.type, [&]<typename S>(S) {
    if constexpr (std::is_integral_v<typename S::Sum>) {
      if (task.overflow_index != nullptr) return MultiplyRowsExactly<S>(task);
    }
    MultiplyRows<S>(task);
  });
  return true;
}

}  // namespace

extern constinit const spmm::TypedKernel kGeneralSpMMKernel = {
    .get_lane_count = dense::PanelLanes<double, 1>::GetMaxCount,
    .multiply = MultiplyGeneral,
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
