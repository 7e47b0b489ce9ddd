// Tests the compact forms of an SpMV layout: diagonal groups, compacted rows and sections.
#include <gtest/gtest.h>

#include <vector>

#include "core/spmm/layout.h"
#include "core/spmm/selection.h"
#include "tests/core/spmm_support.h"
#include "tests/support/executors.h"
#include "tests/support/matrices.h"

namespace sparsewire::testing {
namespace {

std::vector<SpMMLayoutOptions> ListSlicedOptions() {
  std::vector<SpMMLayoutOptions> options = ListAllKernelOptions();
  std::erase_if(options, [](const auto& kernel) { return kernel.policy != "sliced"; });
  return options;
}

spmm::Layout BuildLayout(const CsrMatrix& a, const SpMMLayoutOptions& options) {
  const auto selection = GetValueOrThrow(spmm::SelectConfig(a, 1, options, GetDefaultProfile()));
  return GetValueOrThrow(spmm::Layout::Build(a, selection.config, {}));
}

// Returns 15 diagonals in groups of three, without every 50th entry.
CsrMatrix MakeDiagonalMatrix(int32_t size, ValueType type) {
  std::vector<Entries> rows(size);
  for (int32_t row = 0, count = 0; row < size; ++row) {
    for (int32_t diagonal = 0; diagonal < 15; ++diagonal) {
      const int32_t column = row - 19 + diagonal / 3 * 9 + diagonal % 3;
      if (column < 0 || column >= size || ++count % 50 == 0) continue;
      rows[row].emplace_back(column, count % 7 + 1);
    }
  }
  return MakeSparse(size, rows, type);
}

TEST(SpMMLayout, DiagonalGroupsMatchReference) {
  for (const SpMMLayoutOptions& options : ListSlicedOptions()) {
    for (const ValueType type : {ValueType::kF32, ValueType::kF64, ValueType::kI8}) {
      const CsrMatrix a = MakeDiagonalMatrix(701, type);
      const DenseMatrix x = MakeVectors(a.cols(), type == ValueType::kF32 ? 2 : 1, type);
      EXPECT_EQ(ComputeResult(a, x, {options}), MultiplyReference(a, x)) << Name(type);
    }
  }
}

TEST(SpMMLayout, DiagonalPaddingDoesNotPropagateInf) {
  const CsrMatrix a = MakeDiagonalMatrix(401, ValueType::kF64);
  const DenseMatrix x =
      MakeDenseMatrix({a.cols(), 1}, [](int64_t i) { return i >= 200 && i % 41 == 0 ? kInf : 1; });
  for (const SpMMLayoutOptions& options : ListSlicedOptions()) {
    EXPECT_EQ(ComputeResult(a, x, {options}), MultiplyReference(a, x));
  }
}

TEST(SpMMLayout, DiagonalGroupsNeedFewerIndices) {
  const CsrMatrix a = MakeDiagonalMatrix(4000, ValueType::kF64);
  for (const SpMMLayoutOptions& options : ListSlicedOptions()) {
    EXPECT_LT(BuildLayout(a, options).bytes, a.nnz() * int64_t{sizeof(double) + sizeof(uint16_t)});
  }
}

TEST(SpMMLayout, CompactedRowsMatchReference) {
  // The first rows are all nonempty, and more than a chunk of rows in the middle is empty.
  std::vector<Entries> rows(21000);
  for (int32_t row = 0; row < std::ssize(rows); ++row) {
    if (row >= 40 && (row % 5 != 4 || (row > 1000 && row < 18000))) continue;
    for (int32_t column = row % 30; column < 90; column += 7 + row % 40) {
      rows[row].emplace_back(column, column % 5 + 1);
    }
  }
  ThreadExecutor executor(2);
  for (SpMMLayoutOptions options : ListSlicedOptions()) {
    options.tile_width = 32;
    for (const ValueType type : {ValueType::kF64, ValueType::kI8}) {
      const CsrMatrix a = MakeSparse(90, rows, type);
      EXPECT_GT(BuildLayout(a, options).config.compacted_rows, 0);
      const DenseMatrix x = MakeVectors(a.cols(), type == ValueType::kF64 ? 1 : 3, type);
      std::vector<double> expected = MultiplyReference(a, x);
      for (double& value : expected) value *= 2;
      const DenseProduct y =
          PrepareAndMultiply(a, x, {options, {.alpha = 2}}, {.executor = &executor});
      EXPECT_EQ(ToDoubles(y.matrix.values.view()), expected) << Name(type);
    }
  }
}

TEST(SpMMLayout, SectionsLimitPaddingOfUnevenRows) {
  std::vector<Entries> rows(150);
  for (int32_t row = 0; row < std::ssize(rows); ++row) {
    for (int32_t i = 0; i <= row; ++i) rows[row].emplace_back(3 * i, i % 5 + 1);
  }
  const CsrMatrix a = MakeSparse(450, rows, ValueType::kF32);
  const DenseMatrix x = MakeVectors(a.cols(), 1, a.type());
  for (const SpMMLayoutOptions& options : ListSlicedOptions()) {
    const DenseProduct y = PrepareAndMultiply(a, x, {options});
    EXPECT_EQ(ToDoubles(y.matrix.values.view()), MultiplyReference(a, x));
    EXPECT_LT(y.report.fill, 1.1);
  }
}

}  // namespace
}  // namespace sparsewire::testing
