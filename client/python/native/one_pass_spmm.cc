// Implements the one-pass SpMM. A checked chunk goes to the library's `csr` kernel where that
// needs no conversion, and otherwise to a plain loop.
#include "client/python/native/one_pass_spmm.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>
#include <type_traits>

#include "core/base/status.h"
#include "core/dispatch/cost_model.h"
#include "core/dispatch/registry.h"
#include "core/matrix/type_rules.h"
#include "core/matrix/validate.h"
#include "core/spmm/config.h"

namespace sparsewire::python {
namespace {

// More vectors amortize the validation of the whole matrix.
constexpr int64_t kMaxOnePassVectors = 32;

// Up to this many entries, the fixed overhead of SpMM() outweighs its faster kernels.
constexpr int64_t kMaxSmallMatrixNnz = 256;

// With more rows than this for each entry, most of the time goes to empty rows.
constexpr int64_t kMinHypersparseRowsPerEntry = 4;

// The offsets of a chunk fill half of an L1 cache.
constexpr int64_t kMaxOnePassChunkRows = 2048;

// The mean number of products in a task, which is the unit of scheduling and cancellation.
constexpr int64_t kProductsPerOnePassTask = 65536;

bool IsHypersparse(const Shape& a) { return a.rows > kMinHypersparseRowsPerEntry * a.nnz; }

bool HasCsrKernel(ValueType type) {
  return kernels::spmm::HasSpecializedKernels(type, Semiring::kPlusTimes);
}

// Converts `offsets` to int64. Returns false if one is negative or less than its predecessor.
template <typename Index>
bool TryWidenOffsets(std::span<const Index> offsets, int64_t* __restrict wide) {
  using Unsigned = std::make_unsigned_t<Index>;
  Unsigned sign_bits = offsets[0];
  wide[0] = offsets[0];
  for (size_t i = 1; i < offsets.size(); ++i) {
    const Unsigned offset = offsets[i];
    sign_bits |= offset | (offset - offsets[i - 1]);
    wide[i] = offset;
  }
  return static_cast<Index>(sign_bits) >= 0;
}

// Returns whether no sum of products of `values` and an int8 X can overflow int32.
bool AreSumsWithinInt32(std::span<const int8_t> values) {
  if (std::ssize(values) < kMinOverflowingRowLength) return true;
  int64_t l1_norm = 0;
  for (const int8_t value : values) l1_norm += std::abs(value);
  return l1_norm * -INT8_MIN <= INT32_MAX;
}

// Adds a·x to `sum`. Returns false if an integer overflows.
template <typename T, typename Sum>
bool TryAddProduct(T a, T x, Sum& sum) {
  if constexpr (std::is_same_v<T, Boolean>) {
    sum |= a * x != 0 ? 1 : 0;
  } else if constexpr (std::is_integral_v<T>) {
    Sum product = 0;
    return !__builtin_mul_overflow(a, x, &product) && !__builtin_add_overflow(sum, product, &sum);
  } else if constexpr (kIsComplex<T>) {
    // Unlike operator*, and as in the library's kernels, infinities are no special case.
    sum += T(a.real() * x.real() - a.imag() * x.imag(), a.real() * x.imag() + a.imag() * x.real());
  } else {
    sum += a * x;
  }
  return true;
}

// Calls `add_row(row, columns, values)` for each nonempty row of `a`, until it returns false.
template <typename T, typename AddRow>
[[gnu::noinline]] bool TryAddRows(const kernels::Csr a, const AddRow add_row) {
  for (int64_t row = 0, begin = a.offsets[0]; begin < a.nnz; begin = a.offsets[++row]) {
    while (a.offsets[row + 1] == begin) ++row;
    const std::span columns(a.columns + begin, a.columns + a.offsets[row + 1]);
    if (!add_row(row, columns, static_cast<const T*>(a.values) + begin)) return false;
  }
  return true;
}

// y = A·x for one vector, if few rows are empty. Returns false if an integer overflows.
template <typename T, typename Sum>
[[gnu::noinline]] bool TryMultiplyVector(const kernels::Csr a, const T* x, Sum* y) {
  const auto* const values = static_cast<const T*>(a.values);
  int64_t i = a.offsets[0];
  for (int64_t row = 0; row < a.rows; ++row) {
    Sum sum{};
#pragma GCC unroll 1
    for (const int64_t end = a.offsets[row + 1]; i < end; ++i) {
      if (!TryAddProduct(values[i], x[a.columns[i]], sum)) return false;
    }
    y[row] = sum;
  }
  return true;
}

// The operands of TryOnePassSpMM(), except A's row offsets, whose type varies.
struct OnePassOperands {
  // Checks and multiplies a chunk. `offsets` is its part of A's row offsets, from `first_row` on.
  template <typename Index>
  bool TryMultiplyChunk(int64_t first_row, std::span<const Index> offsets) const {
    // NOLINTNEXTLINE(*-member-init): only initialized elements are read.
    std::array<int64_t, kMaxOnePassChunkRows + 1> wide_offsets;
    if (!TryWidenOffsets(offsets, wide_offsets.data()) || offsets.back() > values.size ||
        !AreIndicesInRange(columns.first(offsets.back()).subspan(offsets.front()), cols)) {
      return false;
    }
    const kernels::Csr chunk =
        ToKernelView({std::ssize(offsets) - 1, cols, std::span(wide_offsets).first(offsets.size()),
                      columns.first(offsets.back()), values});
    const Values chunk_values = values.slice(offsets.front(), offsets.back());
    if (kernel == nullptr || !AreSumsWithinInt32(chunk_values.as<int8_t>())) {
      return WithType(values.type,
                      [&]<typename T>(T) { return TryPlainLoop<T>(first_row, chunk); });
    }
    kernel->multiply({.x = x.values.data,
                      .y = y.values.slice(first_row * y.cols, y.values.size).data,
                      .y_stride = y.cols,
                      .vectors = y.cols,
                      .use_prefetch = uses_prefetch,
                      .a = &chunk,
                      .rows = {0, chunk.rows}});
    return true;
  }

  // Multiplies `chunk`, which starts at `first_row`. Returns false if an integer overflows.
  template <typename T>
  bool TryPlainLoop(int64_t first_row, const kernels::Csr& chunk) const {
    using Sum = std::conditional_t<std::is_same_v<T, int8_t>, int32_t,
                                   std::conditional_t<std::is_same_v<T, int32_t>, int64_t, T>>;
    const int64_t width = y.cols;
    const T* const input = x.values.as<T>().data() + (transposes ? first_row : 0);
    Sum* const sums = y.values.as<Sum>().data() + (transposes ? 0 : first_row * width);
    if (transposes) {
      return TryAddRows<T>(chunk, [=](int64_t row, auto row_columns, const T* value) {
        const T factor = input[row];
        for (const int64_t column : row_columns) {
          if (!TryAddProduct(*value++, factor, sums[column])) return false;
        }
        return true;
      });
    }
    if (width == 1 && !IsHypersparse({chunk.rows, cols, chunk.nnz - chunk.offsets[0]})) {
      return TryMultiplyVector(chunk, input, sums);
    }
    std::memset(static_cast<void*>(sums), 0, chunk.rows * width * sizeof(Sum));
    if (width == 1) {
      return TryAddRows<T>(chunk, [=](int64_t row, auto row_columns, const T* value) {
        Sum sum{};
        for (const int64_t column : row_columns) {
          if (!TryAddProduct(*value++, input[column], sum)) return false;
        }
        sums[row] = sum;
        return true;
      });
    }
    return TryAddRows<T>(chunk, [=](int64_t row, auto row_columns, const T* values_of_row) {
      for (const int64_t column : row_columns) {
        const T value = *values_of_row++;
        for (int64_t k = 0; k < width; ++k) {
          if (!TryAddProduct(value, input[column * width + k], sums[row * width + k])) return false;
        }
      }
      return true;
    });
  }

  int64_t cols;
  std::span<const int32_t> columns;
  Values values;
  bool transposes;
  DenseView x;
  MutableDenseView y;
  const kernels::spmm::TypedKernel* kernel = nullptr;  // Null selects the plain loop.
  bool uses_prefetch = false;
};

template <typename Index>
absl::StatusOr<bool> TryMultiplyChunks(std::span<const Index> offsets, const Shape& a,
                                       const OnePassOperands& operands,
                                       const ThreadGroup& thread_group) {
  if (std::ssize(offsets) != a.rows + 1 || offsets.front() != 0 || offsets.back() != a.nnz) {
    return false;
  }
  const int64_t vectors = operands.y.cols;
  const int64_t task_count = 1 + (a.nnz + a.rows) * vectors / kProductsPerOnePassTask;
  const int64_t task_rows = 1 + a.rows / task_count;
  // In a transposed product, any two tasks may add to the same element of Y.
  const int64_t parallel_work =
      operands.transposes ? 0 : a.nnz * vectors / spmm::kProductsPerWorkUnit;
  std::atomic<bool> is_valid = true;
  const auto run_task = [&](int64_t task, int /*thread_index*/) {
    const int64_t end_row = std::min((task + 1) * task_rows, a.rows);
    for (int64_t row = task * task_rows; row < end_row && is_valid; row += kMaxOnePassChunkRows) {
      const int64_t row_count = std::min(kMaxOnePassChunkRows, end_row - row);
      if (!operands.TryMultiplyChunk(row, offsets.subspan(row, row_count + 1))) is_valid = false;
    }
  };
  RETURN_IF_ERROR(thread_group.LimitThreadCount(parallel_work).ForEach(task_count, run_task));
  return is_valid.load();
}

}  // namespace

bool PrefersOnePass(const Shape& a, const DenseShape& x, bool transposes) {
  if (a.type != x.type || x.cols == 0) return false;
  if (x.cols == 1) return true;
  return !transposes && x.cols <= kMaxOnePassVectors &&
         (HasCsrKernel(a.type) || IsHypersparse(a) || a.nnz <= kMaxSmallMatrixNnz);
}

absl::StatusOr<bool> TryOnePassSpMM(CompressedArrays& arrays, const Shape& a, bool transposes,
                                    const DenseView& x, const MutableDenseView& y,
                                    const ThreadGroup& thread_group) {
  const auto columns = arrays.columns.ToInt32("", "", a.cols);
  const std::optional<Values> values = arrays.values.GetEntryValues();
  if (!columns.ok() || !values || std::ssize(*columns) != a.nnz) return false;
  OnePassOperands operands{a.cols, *columns, *values, transposes, x, y};
  if (transposes) {
    std::memset(y.values.data, 0, y.values.bytes());
  } else if (HasCsrKernel(a.type) && !(x.cols == 1 && IsHypersparse(a))) {
    const bool uses_hints = GetProfile(thread_group.context()).spmm_prefetch_hints;
    operands.kernel = &GetPrefetchVariant(GetCsrKernel(Backend::kAuto), uses_hints)
                           .kernel->GetTypedKernel(y.values.type);
    operands.uses_prefetch = spmm::StallsOutOfOrderCore(a, x.values.bytes());
  }
  if (const auto offsets = arrays.row_offsets.GetVector<int32_t>()) {
    return TryMultiplyChunks(*offsets, a, operands, thread_group);
  }
  const auto offsets = arrays.row_offsets.GetVector<int64_t>();
  if (!offsets) return false;
  return TryMultiplyChunks(*offsets, a, operands, thread_group);
}

}  // namespace sparsewire::python
