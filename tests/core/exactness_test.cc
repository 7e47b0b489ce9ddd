// Tests that counts and integers are exact or an error, and that threshold uses the result's type.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "sparsewire/plan.h"
#include "sparsewire/spmm.h"
#include "tests/core/cases.h"
#include "tests/support/matrices.h"
#include "tests/support/oracle.h"
#include "tests/support/status_matchers.h"

namespace sparsewire::testing {
namespace {

using enum absl::StatusCode;
using enum ValueType;
using Doubles = std::vector<double>;

constexpr double kMaxInt32 = std::numeric_limits<int32_t>::max();

Doubles MultiplyToValues(const Operands& operands, const SpGEMMOptions& options) {
  return GetValuesAsDouble(GetValueOrThrow(SpGEMM(operands, options)).matrix);
}

// Returns the pattern in which every entry is stored.
CsrMatrix MakeFullPattern(int64_t rows, int64_t cols) {
  CsrArrays arrays({rows, cols, rows * cols, kPattern});
  std::iota(arrays.columns.begin(), arrays.columns.begin() + cols, 0);
  for (int64_t row = 1; row < rows; ++row) {
    std::copy_n(arrays.columns.begin(), cols, arrays.columns.begin() + row * cols);
  }
  for (int64_t row = 0; row <= rows; ++row) arrays.row_offsets[row] = row * cols;
  return CsrMatrix::AdoptCanonical(std::move(arrays));
}

TEST(ExactnessTest, F32CountsAbove2To24AreExactOrAnError) {
  constexpr int64_t kSide = 4097;  // Its square, 16,785,409, is odd and above 2^24.
  const Operands operands{MakeOnes(1, kSide, kF32), MakeFullPattern(kSide, kSide),
                          MakeFullPattern(kSide, 1)};
  SpGEMMOptions options{.semiring = Semiring::kPlusPair};
  const absl::Status status = SpGEMM(operands, options).status();
  EXPECT_TRUE(HasStatus(status, kOutOfRange, "row 0, column 0", "16785409", "float32"));
  EXPECT_EQ(GetValueOrThrow(Plan::Analyze(operands, options)).Multiply(operands).status(), status);
  options.sum = true;
  EXPECT_EQ(MultiplyToValues(operands, options), Doubles({16785409}));
  // A scaled count is rounded once, like any other floating-point result.
  EXPECT_EQ(MultiplyToValues(operands, {.semiring = Semiring::kPlusPair, .alpha = 0.5}),
            Doubles({static_cast<float>(16785409 / 2.0)}));
}

TEST(ExactnessTest, F32SpMMCountsAbove2To24AreExactOrAnError) {
  constexpr int64_t kLength = (int64_t{1} << 24) + 3;
  const DenseMatrix x({kLength, 1, kF32});  // Plus-pair does not read its values.
  const SpMMPlan plan = GetValueOrThrow(SpMMPlan::Prepare(
      MakeFullPattern(1, kLength), x.shape(), {.policy = "csr", .semiring = Semiring::kPlusPair}));
  std::vector<float> y(1);
  EXPECT_TRUE(HasStatus(plan.Multiply(x.view(), {1, 1, y}), kOutOfRange, "16777219", "f32"));
  GetValueOrThrow(plan.Multiply(x.view(), {1, 1, y}, {.alpha = 3}));
  EXPECT_EQ(y[0], static_cast<float>(3 * kLength));
}

TEST(ExactnessTest, IntegerSumsAreExactOrAnError) {
  // The product has one entry, 2^14 × `length`.
  const auto make_operands = [](int length) {
    const CsrMatrix row = MakeDense({Doubles(length, -128)}, kI8);
    return Operands{row, GetValueOrThrow(row.Transposed())};
  };
  const SpGEMMOptions options{.alpha = kMaxInt32, .sum = true};
  EXPECT_EQ(MultiplyToValues(make_operands(256), options), Doubles({0x1p53 - 0x1p22}));
  EXPECT_TRUE(HasStatus(SpGEMM(make_operands(257), options), kOutOfRange, "row 0, column 0"));

  // Each entry is below 2^53, and their sum is odd and above it.
  const Operands many{MakeDense({{127}}, kI8), MakeDense({Doubles(301, 127)}, kI8)};
  EXPECT_TRUE(HasStatus(SpGEMM(many, options), kOutOfRange, "sum", "10425665886481363"));
  const auto stream = GetValueOrThrow(ProductStream::Open(many, options));
  EXPECT_TRUE(HasStatus(CollectStream(*stream), kOutOfRange, "sum"));

  // Partial sums exceed 2^53, but the total does not.
  Doubles cancelling(2001, 127);
  std::fill(cancelling.begin() + 1001, cancelling.end(), -127);
  EXPECT_EQ(MultiplyToValues({many.a, MakeDense({cancelling}, kI8)}, options),
            Doubles({127 * 127 * kMaxInt32}));
}

TEST(ExactnessTest, ThresholdIsRoundedToTheResultType) {
  const auto count_kept = [](const Doubles& row, ValueType type, double threshold) {
    return MultiplyToValues({MakeDense({{1}}, type), MakeDense({row}, type)},
                            {.threshold = threshold})
        .size();
  };
  EXPECT_EQ(count_kept({0.7, -0.7, std::nextafter(0.7F, 0.0F)}, kF32, 0.7), 2U);
  EXPECT_EQ(count_kept({0.7, std::nextafter(0.7, 0.0)}, kF64, 0.7), 1U);
  EXPECT_EQ(count_kept({0, 1e-40}, kF32, 1e-300), 1U);
  EXPECT_EQ(count_kept({3e38}, kF32, 1e300), 0U);
  EXPECT_EQ(count_kept({4, 5}, kI8, 4.5), 1U);
}

}  // namespace
}  // namespace sparsewire::testing
