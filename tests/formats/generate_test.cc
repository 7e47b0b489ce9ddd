// Tests the structure, reproducibility and parameter checks of the matrix generators.
#include "sparsewire/generate.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "sparsewire/matrix_market.h"

namespace sparsewire {
namespace {

std::vector<int32_t> GetRowColumns(const CsrMatrix& matrix, int64_t row) {
  return {matrix.columns().begin() + matrix.row_offsets()[row],
          matrix.columns().begin() + matrix.row_offsets()[row + 1]};
}

// Runs every generator, mostly with sizes that are not multiples of a block size.
std::vector<CsrMatrix> GenerateAllKinds(const GeneratorOptions& options) {
  return {Generate(Stencil{7, 3, true}, options).value(),
          Generate(Rmat{9, 8}, options).value(),
          Generate(Uniform{101, 997, 11}, options).value(),
          Generate(Blocks{50, 31, 4, 3}, options).value(),
          Generate(TopKAttention{40, 130, 13}, options).value(),
          Generate(DenseColumns{33, 50, 9, 3}, options).value()};
}

// Returns the FNV-1a hash of the matrix's Matrix Market text.
uint32_t HashMatrix(const CsrMatrix& matrix) {
  uint32_t hash = 2166136261;
  for (const char c : FormatMatrixMarket(matrix)) hash = (hash ^ c) * 16777619;
  return hash;
}

TEST(Generate, IsBitwiseReproducibleAcrossPlatforms) {
  std::vector<uint32_t> hashes;
  for (const CsrMatrix& matrix : GenerateAllKinds({})) hashes.push_back(HashMatrix(matrix));
  EXPECT_EQ(hashes, (std::vector<uint32_t>{2767137169, 1041490334, 4069192926, 3310541422,
                                           2197086183, 1000971988}));
}

TEST(Generate, IsCanonicalWithOnePatternForEveryType) {
  const std::vector<CsrMatrix> f64 = GenerateAllKinds({});
  for (const ValueType type : {ValueType::kF32, ValueType::kI8, ValueType::kPattern}) {
    const std::vector<CsrMatrix> typed = GenerateAllKinds({.type = type});
    for (size_t i = 0; i < typed.size(); ++i) {
      EXPECT_EQ(typed[i].type(), type);
      EXPECT_TRUE(IsBitwiseEqual(CsrMatrix::Copy(typed[i].view()).value(), typed[i]));
      EXPECT_TRUE(HaveSamePattern(typed[i], f64[i]));
      const CsrMatrix widened = typed[i].As(ValueType::kF64).value();
      EXPECT_EQ(std::ranges::count(widened.values().as<double>(), 0), 0);
      EXPECT_TRUE(type != ValueType::kF32 || IsBitwiseEqual(widened, f64[i]));
    }
  }
}

TEST(Generate, EveryBooleanIsOne) {
  for (const CsrMatrix& matrix : GenerateAllKinds({.type = ValueType::kBool})) {
    EXPECT_EQ(std::ranges::count(matrix.values().as<Boolean>(), 1), matrix.nnz());
  }
}

TEST(Generate, PatternDependsOnTheSeed) {
  const std::vector<CsrMatrix> first_seed = GenerateAllKinds({.seed = 1});
  const std::vector<CsrMatrix> second_seed = GenerateAllKinds({.seed = 2});
  for (size_t i = 1; i < first_seed.size(); ++i)
    EXPECT_FALSE(HaveSamePattern(first_seed[i], second_seed[i])) << i;
}

TEST(Generate, StencilIsTheLaplacian) {
  EXPECT_EQ(FormatMatrixMarket(Generate(Stencil{2}).value()),
            "%%MatrixMarket matrix coordinate real general\n4 4 12\n1 1 4\n1 2 -1\n1 3 -1\n2 1 -1\n"
            "2 2 4\n2 4 -1\n3 1 -1\n3 3 4\n3 4 -1\n4 2 -1\n4 3 -1\n4 4 4\n");
  EXPECT_EQ(Generate(Stencil{10, 2, true})->nnz(), 28 * 28);
  EXPECT_EQ(Generate(Stencil{10, 3, false})->nnz(), 7 * 1000 - 6 * 100);
  EXPECT_EQ(Generate(Stencil{10, 3, true})->nnz(), 28 * 28 * 28);
}

TEST(Generate, RmatQuadrantsMatchTheirProbabilities) {
  const CsrMatrix graph = Generate(Rmat{16, 1}).value();
  std::vector<double> fractions(4);
  for (int64_t row = 0; row < graph.rows(); ++row) {
    for (const int32_t column : GetRowColumns(graph, row)) {
      fractions[(row >> 15) * 2 + (column >> 15)] += 0x1p-16;
    }
  }
  const std::vector<double> expected = {0.57, 0.19, 0.19, 0.05};
  for (int i = 0; i < 4; ++i) EXPECT_NEAR(fractions[i], expected[i], 0.015);
}

TEST(Generate, RmatSliceEqualsRowsOfTheFullMatrix) {
  const CsrMatrix full = Generate(Rmat{10, 8}).value();
  const CsrMatrix slice = Generate(Rmat{10, 8, 256, 100}).value();
  ASSERT_EQ(slice.rows(), 100);
  for (int64_t row = 0; row < 100; ++row)
    EXPECT_EQ(GetRowColumns(slice, row), GetRowColumns(full, 256 + row));
  EXPECT_TRUE(
      std::ranges::equal(slice.values().as<double>(),
                         full.values().as<double>().subspan(full.row_offsets()[256], slice.nnz())));
  EXPECT_EQ(Generate(Rmat{24, 1, 1 << 23, 10})->cols(), 1 << 24);
}

TEST(Generate, RowsHaveTheRequestedLength) {
  for (const int64_t length : {0, 3, 50, 200}) {
    for (const CsrMatrix& matrix : {Generate(Uniform{20, 200, length}).value(),
                                    Generate(TopKAttention{20, 200, length}).value()}) {
      for (int64_t row = 0; row < 20; ++row)
        EXPECT_EQ(std::ssize(GetRowColumns(matrix, row)), length);
    }
  }
  EXPECT_EQ(Generate(Uniform{3, kMaxCols, 5})->nnz(), 15);
}

TEST(Generate, BlocksAreAlignedAndDense) {
  const CsrMatrix matrix = Generate(Blocks{12, 400, 4, 3}).value();
  for (int64_t row = 0; row < 12; ++row) {
    const std::vector<int32_t> columns = GetRowColumns(matrix, row);
    ASSERT_EQ(columns.size(), 12);
    EXPECT_EQ(columns, GetRowColumns(matrix, row / 4 * 4));
    for (int i = 0; i < 12; ++i) EXPECT_EQ(columns[i], columns[i / 4 * 4] / 4 * 4 + i % 4);
  }
}

TEST(Generate, DenseColumnsHaveAnEntryInEveryRow) {
  const CsrMatrix columns = Generate(DenseColumns{30, 90, 2, 3})->Transposed().value();
  for (const int column : {0, 30, 60}) EXPECT_EQ(GetRowColumns(columns, column).size(), 30);
}

TEST(Generate, RejectsParametersOutOfRange) {
  EXPECT_EQ(Generate(Rmat{25}).status().message(), "scale is 25, but must be from 0 to 24");
  EXPECT_FALSE(Generate(Rmat{4, 1, 10, 7}).ok());
  EXPECT_FALSE(Generate(Stencil{646, 3}).ok());
  EXPECT_FALSE(Generate(Uniform{3, 3, 4}).ok());
  EXPECT_FALSE(Generate(Uniform{-1, 3, 1}).ok());
  EXPECT_FALSE(Generate(Blocks{8, 8, 0, 1}).ok());
  EXPECT_FALSE(Generate(TopKAttention{8, 8, 9}).ok());
}

}  // namespace
}  // namespace sparsewire
