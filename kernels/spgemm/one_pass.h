// The general kernel's algorithm for AVX2, which reads B once. Short rows go through a RowBatch.
// Other rows use a dense array of sums, and mark their columns in an array of bytes: a mark is one
// store that depends on no load, and a vector scan of the marks yields the columns in order.
//
// Workspace: one sum and about 5 bytes for each column of C, up to kMaxWidth columns.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/common/general_semiring.h"
#include "kernels/simd/simd.h"
#include "kernels/spgemm/algorithm.h"
#include "kernels/spgemm/bitmap_rank.h"
#include "kernels/spgemm/row_batch.h"
#include "kernels/spgemm/scaled_rows.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

class OnePassAlgorithm {
 public:
  OnePassAlgorithm(const SpGEMMArguments& args, WorkspaceAllocator& allocator)
      : args_(args),
        // Initializing more sums than there are products would dominate the time.
        width_(std::min({args.b.cols, args.products, kMaxWidth})),
        has_sums_(allocator.AllocateArray<bool>(1)),
        sums_(allocator.AllocateArray<std::byte>(width_ * BytesPerValue(args.type))),
        marks_(allocator.AllocateArray<uint8_t>(width_ + kMarksPerWord)),
        list_(allocator.AllocateArray<uint32_t>(width_ + 1)),
        ranker_(width_, allocator) {}

  // The precondition of Multiply.
  bool IsApplicable() const {
    return kHasSimdMarks && !args_.may_overflow && width_ == args_.b.cols &&
           std::max(args_.a.nnz, args_.b.nnz) <= UINT32_MAX;
  }

  void Initialize() const { *has_sums_ = false; }

  void Multiply(RowRange rows, Output& output) const {
    DispatchGeneralSemiring(args_.semiring, args_.type, [&]<typename S>(S) {
      if constexpr (kHasSimdMarks) MultiplyRows<S>(rows, output);
    });
  }

 private:
  // Limits a thread's sums to 16 MiB.
  static constexpr int64_t kMaxWidth = kHasSimdMarks ? int64_t{1} << 20 : 0;

  // A row that spans more words of marks than this for each product is sorted instead of scanned.
  static constexpr int64_t kMaxWordsPerProduct = 4;

  template <typename S>
  [[gnu::noinline]] void MultiplyRows(RowRange rows, Output& output) const {
    RowBatch batch(args_);
    for (int64_t row = rows.begin; row < rows.end;) {
      int64_t* const row_ends = output.row_ends + (row - rows.begin);
      if (const int64_t row_count = batch.SortRows({row, rows.end}); row_count > 0) {
        batch.CompressRows<S>(row_ends, output);
        row += row_count;
      } else {
        MultiplyLongRow<S>(row++, output);
        *row_ends = output.size;
      }
    }
  }

  // Appends `row`, which must have a product.
  template <typename S>
  [[gnu::noinline]] void MultiplyLongRow(int64_t row, Output& output) const {
    auto* const sums = static_cast<typename S::Sum*>(sums_);
    uint8_t* const marks = marks_;
    if (!std::exchange(*has_sums_, true)) {
      FillArray(sums, width_, S::kIdentity);
      FillArray(marks, width_ + kMarksPerWord, uint8_t{0});
    }
    ColumnList products;
    const auto accumulate = [&](ScaledRow<S> b) __attribute__((always_inline)) {
      products.count += b.count;
      products.ExtendBounds(b.columns, b.count);
      // Consecutive stores to one cache line are faster than stores that alternate between arrays.
      ForEachUnrolled<4>(b.count, [&]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
        const size_t columns[] = {b.columns[i + kIndex]...};
        ((sums[columns[kIndex]] =
              S::Add(sums[columns[kIndex]], S::Multiply(b.factor, b.values[i + kIndex]))),
         ...);
        ((marks[columns[kIndex]] = kMark), ...);
      });
    };
    ForEachScaledRow<S>(args_, args_.a.offsets[row], args_.a.offsets[row + 1], accumulate);
    uint32_t* const columns = output.columns + output.size;
    const int64_t count = DrainMarks(row, products, columns);
    GatherAndReset(sums, columns, count, S::kIdentity, GetValues<S>(output) + output.size);
    output.size += count;
  }

  // Writes the marked columns in increasing order, clears their marks, and returns their number.
  // `products` has the count and the bounds of the products of `row`.
  [[gnu::noinline]] int64_t DrainMarks(int64_t row, ColumnList products, uint32_t* to) const {
    uint8_t* const marks = marks_;
    uint32_t* list_end = list_;
    const size_t first_word = products.min_column / kMarksPerWord;
    const size_t last_word = products.max_column / kMarksPerWord;
    if (static_cast<int64_t>(last_word - first_word) > kMaxWordsPerProduct * products.count) {
      for (int64_t i = args_.a.offsets[row]; i < args_.a.offsets[row + 1]; ++i) {
        const int64_t* const offsets = args_.b.offsets + args_.a.columns[i];
        for (int64_t j = offsets[0], end = offsets[1]; j < end; ++j) {
          const uint32_t column = *list_end = args_.b.columns[j];
          list_end += std::exchange(marks[column], 0) / kMark;
        }
      }
      return ranker_.SortColumns(
          {list_, list_end - list_, products.min_column, products.max_column}, to);
    }
    // Lists the nonzero words first, because a branch on each word is unpredictable.
#pragma GCC unroll 4
    for (size_t word = first_word; word <= last_word; ++word) {
      *list_end = static_cast<uint32_t>(word * kMarksPerWord);
      list_end += HasMark(marks + word * kMarksPerWord) ? 1 : 0;
    }
    uint32_t* end = to;
    for (const uint32_t* first = list_; first != list_end; ++first) {
      end = DrainMarkWord(marks, *first, end);
    }
    return end - to;
  }

  const SpGEMMArguments& args_;
  int64_t width_;
  bool* has_sums_;  // Whether sums_ and marks_ are initialized, which the first long row does.
  void* sums_;      // All equal the identity between rows.
  uint8_t* marks_;  // All are 0 between rows.
  uint32_t* list_;
  ColumnRanker ranker_;
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
