// Tests what similarity search uses: triangles, thresholds and top-k inside the kernels, and
// prepared matrices.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <memory>
#include <random>
#include <vector>

#include "core/runtime/cancellation.h"
#include "tests/core/cases.h"
#include "tests/support/kernel_options.h"
#include "tests/support/matrices.h"
#include "tests/support/oracle.h"
#include "tests/support/status_matchers.h"

namespace sparsewire::testing {
namespace {

// The rows of A are long enough for each path of the dense accumulator: a list, a spilled list and
// a scan. Sums of both signs reach each threshold.
TEST(SearchTest, KernelFiltersMatchTheOracleOnLongRows) {
  std::mt19937 random(1);
  for (const auto& [cols, type] :
       {std::pair{3000, ValueType::kF32}, {3000, ValueType::kI8}, {24000, ValueType::kF64}}) {
    const Operands operands = WithNewValues(
        random, {MakeMixedRows(random, 24, 40, 16, type), MakeRandomMatrix(40, cols, 200, type)},
        /*exact=*/true);
    const SpGEMMOptions filters[] = {
        {.threshold = 1, .top_k = 3},
        {.threshold = 9, .top_k = 10},
        {.threshold = 8.5},
        {.similarity = Similarity::kJaccard, .threshold = 0.25, .top_k = 10},
        {.similarity = Similarity::kCosine, .threshold = 0.5},
        {.drop_diagonal = true, .diagonal_offset = 900, .top_k = 64},
        {.triangle = Triangle::kLower, .diagonal_offset = 2000, .threshold = 2, .top_k = 5},
        {.triangle = Triangle::kStrictUpper, .diagonal_offset = 1000},
    };
    for (SpGEMMOptions options : filters) {
      const Oracle oracle(operands, options);
      for (const SpGEMMOptions& kernel : ListKernelOptions(false)) {
        options.backend = kernel.backend;
        options.policy = kernel.policy;
        options.tile_width = kernel.tile_width;
        EXPECT_TRUE(oracle.Matches(SortRows(GetValueOrThrow(SpGEMMUnsorted(operands, options)))))
            << Case{operands, options}.Describe();
      }
    }
  }
}

// Each block has several clipped views. The long row exceeds kernels::kMaxClippedRowLength.
TEST(SearchTest, TriangleIsExactAcrossViewsAndBesideAVeryLongRow) {
  const CsrMatrix square = MakeRandomMatrix(1500, 1500, 2);
  const Operands long_row{MakeOnes(1, 66000), MakeRandomMatrix(66000, 400, 1)};
  for (const Operands& operands : {Operands{square, square}, long_row}) {
    SpGEMMOptions options{.triangle = Triangle::kLower, .diagonal_offset = 50, .top_k = 2};
    const Oracle oracle(operands, options);
    for (const char* policy : {"adaptive", "expand", "general"}) {
      options.policy = policy;
      EXPECT_TRUE(oracle.Matches(GetValueOrThrow(SpGEMM(operands, options)).matrix)) << policy;
    }
  }
}

TEST(SearchTest, ThresholdKeepsNegativeEntriesThatRankBelowPrunedOnes) {
  std::vector<double> row(2000, 1);
  row[7] = -5;
  row[9] = std::nan("");
  const Operands operands{MakeDense({{5}, {1}, {1}}), MakeDense({row})};
  const SpGEMMOptions options{.threshold = 2, .top_k = 2, .policy = "adaptive"};
  const CsrMatrix result = GetValueOrThrow(SpGEMM(operands, options)).matrix;
  EXPECT_EQ(GetValuesAsDouble(result), (std::vector<double>{5, 5, -5, -5}));
}

TEST(SearchTest, SortByValueRanksTiesByColumnAndNanLast) {
  const Operands operands{MakeIdentity(1), MakeDense({{2, std::nan(""), -1, 5, 2}})};
  const auto get_columns = [&](bool smallest) {
    const UnsortedProduct product = GetValueOrThrow(
        SpGEMMUnsorted(operands, {.top_k = 9, .smallest = smallest, .sort_by_value = true}));
    EXPECT_EQ(product.index_order, IndexOrder::kUnsorted);
    return std::vector(product.arrays.columns.begin(), product.arrays.columns.end());
  };
  EXPECT_EQ(get_columns(false), (std::vector{3, 0, 4, 2, 1}));
  EXPECT_EQ(get_columns(true), (std::vector{2, 0, 4, 3, 1}));
  EXPECT_TRUE(HasStatus(SpGEMM(operands, {.top_k = 9, .sort_by_value = true}),
                        absl::StatusCode::kInvalidArgument, "sort_by_value"));
}

TEST(SimilarityTest, EntriesEqualToTheThresholdAreKept) {
  // The sets {0, …, 9} and {0, …, 6}, whose first values are stored zeros.
  std::vector<Entries> sets(2);
  for (int32_t i = 0; i < 17; ++i) sets[i / 10].emplace_back(i % 10, i % 10 == 0 ? 0 : 3);
  for (const ValueType type : {ValueType::kF32, ValueType::kI8}) {
    const CsrMatrix a = GetValueOrThrow(MakeSparse(10, sets).As(type));
    for (const auto& [similarity, expected] : {std::pair{Similarity::kJaccard, 0.7},
                                               {Similarity::kDice, 14.0 / 17},
                                               {Similarity::kCosine, 54 / std::sqrt(81 * 54)}}) {
      const SpGEMMOptions options{.transpose_b = true,
                                  .similarity = similarity,
                                  .threshold = expected,
                                  .policy = "adaptive"};
      const double rounded = type == ValueType::kF32 ? static_cast<float>(expected) : expected;
      EXPECT_EQ(GetValuesAsDouble(GetValueOrThrow(SpGEMM(a, a, options)).matrix),
                (std::vector<double>{1, rounded, rounded, 1}));
    }
  }
}

TEST(SimilarityTest, CosineDoesNotDependOnTheScaleOfAVector) {
  const CsrMatrix b = MakeDense({{4e300, 0x1p-1074}, {3e300, 0}});
  for (const double scale : {0x1p-1074, 1e-200, 1.0, 1e307}) {
    const SpGEMMOptions options{
        .similarity = Similarity::kCosine, .threshold = 0.5, .policy = "adaptive"};
    const std::vector<double> cosines = GetValuesAsDouble(
        GetValueOrThrow(SpGEMM(MakeDense({{3 * scale, 4 * scale}}), b, options)).matrix);
    ASSERT_EQ(cosines.size(), 2) << scale;
    EXPECT_DOUBLE_EQ(cosines[0], 0.96);
    EXPECT_DOUBLE_EQ(cosines[1], 0.6);
  }
}

TEST(SimilarityTest, CosineIsZeroForAZeroVectorAndNanForANonFiniteOne) {
  const double infinity = std::numeric_limits<double>::infinity();
  const CsrMatrix a = MakeSparse(2, {{{0, 0}}, {{0, 1}, {1, infinity}}, {{0, -2}}});
  const std::vector<double> cosines = GetValuesAsDouble(
      GetValueOrThrow(SpGEMM(a, MakeSparse(1, {{{0, 5}}, {}}), {.similarity = Similarity::kCosine}))
          .matrix);
  ASSERT_EQ(cosines.size(), 3);
  EXPECT_EQ(cosines[0], 0);
  EXPECT_TRUE(std::isnan(cosines[1]));
  EXPECT_EQ(cosines[2], -1);
}

TEST(SearchTest, ExtremeDiagonalOffsetsDoNotOverflow) {
  using Limits = std::numeric_limits<int64_t>;
  const CsrMatrix ones = MakeOnes(3, 3, ValueType::kF64);
  for (const auto& [offset, expected_nnz] : {std::pair{Limits::min(), 9}, {Limits::max(), 0}}) {
    const SpGEMMOptions options{
        .triangle = Triangle::kStrictUpper, .diagonal_offset = offset, .policy = "adaptive"};
    EXPECT_EQ(GetValueOrThrow(SpGEMM(ones, ones, options)).matrix.nnz(), expected_nnz);
  }
}

TEST(PreparedMatrixTest, EachFormIsBuiltOnceAndReservedUntilEviction) {
  const CsrMatrix a = MakeRandomMatrix(30, 50, 5);
  auto reservation = std::make_shared<int>();
  std::vector<int64_t> form_bytes;
  const CsrMatrix b = a.Pattern().Prepared([&](int64_t bytes) {
    form_bytes.push_back(bytes);
    return reservation;
  });
  for (const char* policy : {"blocked", "ranked", "blocked", "ranked"}) {
    const SpGEMMOptions options{.transpose_b = true, .policy = policy};
    EXPECT_TRUE(IsProduct(GetValueOrThrow(SpGEMM(a, b, options)).matrix, {a, b}, options));
  }
  // The transpose, its values as f64, its packed rows and its row records.
  ASSERT_EQ(form_bytes.size(), 4);
  EXPECT_EQ(form_bytes[0], GetValueOrThrow(b.Transposed()).shape().bytes());
  EXPECT_EQ(form_bytes[1], 8 * b.nnz());
  EXPECT_EQ(reservation.use_count(), 1 + 4);

  const SpGEMMOptions options{.transpose_b = true, .policy = "blocked"};
  const auto stream = GetValueOrThrow(ProductStream::Open({a, b}, options));
  EXPECT_EQ(b.EvictCachedForms(), form_bytes[0] + form_bytes[1] + form_bytes[2] + form_bytes[3]);
  EXPECT_EQ(reservation.use_count(), 1);
  EXPECT_TRUE(IsProduct(GetValueOrThrow(CollectStream(*stream)), {a, b}, options));
}

TEST(PreparedMatrixTest, FormWithoutReservationIsNotCached) {
  const CsrMatrix a = MakeRandomMatrix(30, 50, 5).Prepared([](int64_t) { return nullptr; });
  const SpGEMMOptions options{.transpose_b = true};
  EXPECT_TRUE(IsProduct(GetValueOrThrow(SpGEMM(a, a, options)).matrix, {a, a}, options));
  EXPECT_EQ(a.EvictCachedForms(), 0);
}

// The i64 kernel needs the largest magnitude in B, `blocked` whether B is finite, and a product
// with at least nnz(B) multiplications whether all values of B are equal.
TEST(PreparedMatrixTest, ValuesOfBAreScannedOnce) {
  constexpr int32_t kLength = 2 * kStepElements + 1;
  const CsrMatrix ones = MakeOnes(1, kLength, ValueType::kF32);
  const auto count_saved_scans = [&](ValueType type, const SpGEMMOptions& options) {
    const Operands operands{MakeOnes(1, 1, type), GetValueOrThrow(ones.As(type)).Prepared()};
    const auto count_checks = [&] {
      int count = 0;
      const auto on_progress = [&](double) { return ++count, absl::OkStatus(); };
      GetValueOrThrow(ProductStream::Open(operands, options, {.on_progress = on_progress}));
      return count;
    };
    const int first_count = count_checks();
    return (first_count - count_checks()) / (kLength / kStepElements);
  };
  EXPECT_EQ(count_saved_scans(ValueType::kI64, {.semiring = Semiring::kMaxMin}), 1);
  EXPECT_EQ(count_saved_scans(ValueType::kF32, {.policy = "expand"}), 1);
  EXPECT_EQ(count_saved_scans(ValueType::kF32, {.policy = "blocked"}), 2);
}

// Each pass over an operand calls on_progress once for every 2^17 elements.
TEST(PreparedMatrixTest, QueryMakesNoPassOverB) {
  constexpr int32_t kRowCount = 1 << 18;
  const CsrMatrix b = MakeIdentity(kRowCount).Pattern().Prepared();
  const CsrMatrix query = MakeRandomMatrix(1, kRowCount, 6000);
  const auto count_checks = [&](Similarity similarity) {
    int count = 0;
    const auto on_progress = [&](double) {
      ++count;
      return absl::OkStatus();
    };
    const Product product = GetValueOrThrow(SpGEMM(
        query, b, {.transpose_b = true, .similarity = similarity}, {.on_progress = on_progress}));
    EXPECT_EQ(product.report.policy, "expand");  // It initializes no workspace.
    return count;
  };
  EXPECT_GT(count_checks(Similarity::kNone), 10);
  EXPECT_LE(count_checks(Similarity::kNone), 3);
  for (const Similarity similarity : {Similarity::kJaccard, Similarity::kCosine}) {
    EXPECT_GT(count_checks(similarity), 6);
    EXPECT_LE(count_checks(similarity), 3);
  }
}

}  // namespace
}  // namespace sparsewire::testing
