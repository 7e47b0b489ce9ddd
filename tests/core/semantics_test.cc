// Tests inputs that sparse libraries commonly get wrong, on every backend and policy.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "tests/support/kernel_options.h"
#include "tests/support/matrices.h"
#include "tests/support/oracle.h"
#include "tests/support/status_matchers.h"

namespace sparsewire::testing {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

class SemanticsTest : public ::testing::TestWithParam<SpGEMMOptions> {
 protected:
  // A kernel that requires a mask gets the full pattern of the product.
  absl::StatusOr<Product> TryMultiply(const CsrMatrix& a, const CsrMatrix& b) const {
    Operands operands{a, b};
    if (options_.policy == "masked" || options_.policy == "inner") {
      operands.mask =
          GetValueOrThrow(SpGEMM(a.Pattern(), b.Pattern(), {.transpose_b = options_.transpose_b}))
              .matrix;
    }
    return SpGEMM(operands, options_);
  }

  CsrMatrix Multiply(const CsrMatrix& a, const CsrMatrix& b) const {
    return GetValueOrThrow(TryMultiply(a, b)).matrix;
  }

  SpGEMMOptions options_ = GetParam();
};

TEST_P(SemanticsTest, UnsortedAndRepeatedColumnsAreSummed) {
  const CsrMatrix a = MakeSparse(2, {{{1, 1}, {0, 2}, {1, 4}}});
  const CsrMatrix b = MakeSparse(2, {{{0, 10}}, {{1, 3}, {1, 5}}});
  EXPECT_TRUE(IsBitwiseEqual(Multiply(a, b), MakeDense({{20, 40}})));
}

TEST_P(SemanticsTest, CancellationLeavesAStoredZeroUnlessZerosAreDropped) {
  EXPECT_TRUE(
      IsBitwiseEqual(Multiply(MakeDense({{2, -1}}), MakeDense({{3}, {6}})), MakeDense({{0}})));
  options_.drop_zeros = true;
  EXPECT_TRUE(
      IsBitwiseEqual(Multiply(MakeDense({{2, -1}}), MakeDense({{3}, {6}})), MakeSparse(1, {{}})));
}

TEST_P(SemanticsTest, InfinityMultipliesOnlyStoredZeros) {
  const CsrMatrix a = MakeDense({{kInf, 2}});
  EXPECT_TRUE(IsBitwiseEqual(Multiply(a, MakeSparse(1, {{}, {{0, 4}}})), MakeDense({{8}})));
  EXPECT_TRUE(std::isnan(GetValuesAsDouble(Multiply(a, MakeDense({{0}, {4}})))[0]));
  // With Inf in B, a dense tile of A would multiply it by a padding zero.
  const CsrMatrix a_with_gap = MakeSparse(2, {{{1, 4}}, {{0, 1}, {1, 1}}});
  EXPECT_TRUE(
      IsBitwiseEqual(Multiply(a_with_gap, MakeDense({{kInf}, {2}})), MakeDense({{8}, {kInf}})));
}

TEST_P(SemanticsTest, InfinityDoesNotMultiplyGapsInANearlyDenseRow) {
  std::vector<Entries> b(2);
  std::vector<double> sums(100, kInf);
  for (int32_t column = 0; column < 100; ++column) {
    if (column != 50) b[0].emplace_back(column, 1);
    b[1].emplace_back(column, 4);
  }
  sums[50] = 8;
  EXPECT_TRUE(
      IsBitwiseEqual(Multiply(MakeDense({{kInf, 2}}), MakeSparse(100, b)), MakeDense({sums})));
}

TEST_P(SemanticsTest, Int8AccumulatesInInt32) {
  const CsrMatrix c =
      Multiply(MakeDense({{100, 100}}, ValueType::kI8), MakeDense({{1}, {1}}, ValueType::kI8));
  EXPECT_TRUE(IsBitwiseEqual(c, MakeDense({{200}}, ValueType::kI32)));
}

TEST_P(SemanticsTest, Int32OverflowIsAnError) {
  static const auto [fits, overflows, b] = [] {
    std::vector<double> row(131072, -128);
    const CsrMatrix full = MakeDense({row}, ValueType::kI8);
    row[0] = -127;
    return std::tuple(MakeDense({row}, ValueType::kI8), full, GetValueOrThrow(full.Transposed()));
  }();
  EXPECT_TRUE(
      IsBitwiseEqual(Multiply(fits, b), MakeDense({{2147483648.0 - 128}}, ValueType::kI32)));
  EXPECT_TRUE(
      HasStatus(TryMultiply(overflows, b), absl::StatusCode::kOutOfRange, "2147483648", "int32"));
}

TEST_P(SemanticsTest, EmptyProductsHaveTheirShapeAndType) {
  const ValueType type = ValueType::kF32;
  EXPECT_TRUE(IsBitwiseEqual(Multiply(MakeSparse(0, {{}, {}}, type), MakeSparse(3, {}, type)),
                             MakeSparse(3, {{}, {}}, type)));
  EXPECT_TRUE(IsBitwiseEqual(Multiply(MakeSparse(2, {{{0, 3}}}), MakeSparse(1, {{}, {{0, 5}}})),
                             MakeSparse(1, {{}})));
  EXPECT_TRUE(IsBitwiseEqual(Multiply(MakeSparse(1, {}), MakeDense({{1, 2}})), MakeSparse(2, {})));
  EXPECT_TRUE(IsBitwiseEqual(Multiply(MakeDense({{1}}), MakeSparse(0, {{}})), MakeSparse(0, {{}})));
}

TEST_P(SemanticsTest, TheResultMayBeWiderThanA) {
  EXPECT_TRUE(IsBitwiseEqual(Multiply(MakeDense({{2}}), MakeSparse(5, {{{0, 1}, {4, 3}}})),
                             MakeSparse(5, {{{0, 2}, {4, 6}}})));
}

TEST_P(SemanticsTest, ALargeIdentitySquaresToItself) {
  static const CsrMatrix identity = MakeIdentity(50000);
  EXPECT_TRUE(IsBitwiseEqual(Multiply(identity, identity), identity));
}

TEST_P(SemanticsTest, MemoryIsIndependentOfColumnCount) {
  constexpr int32_t kWidth = 2'000'000'000;
  const CsrMatrix b = MakeSparse(kWidth, {{{7, 1}, {kWidth - 1, 2}}, {{7, 3}}});
  EXPECT_TRUE(IsBitwiseEqual(Multiply(MakeDense({{2, 1}}), b),
                             MakeSparse(kWidth, {{{7, 5}, {kWidth - 1, 4}}})));
  options_.transpose_b = true;
  EXPECT_TRUE(IsBitwiseEqual(Multiply(b, b), MakeDense({{5, 3}, {3, 9}})));
  EXPECT_LT(GetValueOrThrow(
                WorkingBytes({.a = b.shape(), .b = b.shape(), .mask = Shape{2, 2, 4}}, options_)),
            1 << 20);
}

TEST_P(SemanticsTest, TopKTakesTheLargestSignedValues) {
  const CsrMatrix one = MakeDense({{1}});
  options_.top_k = 1;
  EXPECT_TRUE(IsBitwiseEqual(Multiply(one, MakeDense({{-3, -1, -2}})), MakeSparse(3, {{{1, -1}}})));
  EXPECT_TRUE(IsBitwiseEqual(Multiply(one, MakeDense({{kNan, -kInf, kNan}})),
                             MakeSparse(3, {{{1, -kInf}}})));
  options_.top_k = 2;
  EXPECT_TRUE(
      IsBitwiseEqual(Multiply(one, MakeDense({{4, 4, 5, 4}})), MakeSparse(4, {{{0, 4}, {2, 5}}})));
}

TEST_P(SemanticsTest, AThresholdComparesMagnitudes) {
  options_.threshold = 2;
  EXPECT_TRUE(IsBitwiseEqual(Multiply(MakeDense({{1}}), MakeDense({{-2, 1.5, 3}})),
                             MakeSparse(3, {{{0, -2}, {2, 3}}})));
}

TEST_P(SemanticsTest, UnderflowLeavesAStoredZero) {
  const CsrMatrix tiny = MakeDense({{1e-30}}, ValueType::kF32);
  EXPECT_TRUE(IsBitwiseEqual(Multiply(tiny, tiny), MakeDense({{0}}, ValueType::kF32)));
}

TEST_P(SemanticsTest, MixedTypesArePromoted) {
  const auto get_result_type = [&](ValueType a, ValueType b) {
    return Multiply(MakeDense({{2}}, a), MakeDense({{3}}, b)).type();
  };
  EXPECT_EQ(get_result_type(ValueType::kF32, ValueType::kF64), ValueType::kF64);
  EXPECT_EQ(get_result_type(ValueType::kI8, ValueType::kF32), ValueType::kF32);
  EXPECT_EQ(get_result_type(ValueType::kPattern, ValueType::kI8), ValueType::kI32);
  EXPECT_EQ(get_result_type(ValueType::kF32, ValueType::kI32), ValueType::kF64);
  EXPECT_EQ(get_result_type(ValueType::kI8, ValueType::kI32), ValueType::kI64);
}

INSTANTIATE_TEST_SUITE_P(All, SemanticsTest, ::testing::ValuesIn(ListKernelOptions(true)),
                         [](const auto& test) { return GetKernelName(test.param); });

}  // namespace
}  // namespace sparsewire::testing
