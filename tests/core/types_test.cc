// Tests what the property tests' small values cannot: the full range of i64, and the options that
// complex values reject. Also checks SpMM for every type and semiring against the oracle.
#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <random>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/dispatch/registry.h"
#include "core/matrix/type_rules.h"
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
using Integers = std::vector<int64_t>;

constexpr int64_t kMaxI64 = std::numeric_limits<int64_t>::max();
constexpr int64_t kMinI64 = std::numeric_limits<int64_t>::min();

// Stores every one of the row-major `values`.
CsrMatrix MakeIntegers(int64_t rows, const Integers& values) {
  return GetValueOrThrow(ToCsr({rows, std::ssize(values) / rows, values}));
}

Integers ToIntegers(Values values) {
  return {values.as<int64_t>().begin(), values.as<int64_t>().end()};
}

// Multiplies directly and through a plan that was analyzed with other values, which must agree.
absl::StatusOr<Integers> MultiplyIntegers(const Operands& operands,
                                          const SpGEMMOptions& options = {}) {
  const auto product = SpGEMM(operands, options);
  std::mt19937 random(1);
  for (const Operands& analyzed : {operands, WithNewValues(random, operands, true)}) {
    if (!Case{operands, options}.IsPlannable()) break;
    const auto planned = GetValueOrThrow(Plan::Analyze(analyzed, options)).Multiply(operands);
    EXPECT_EQ(planned.status(), product.status());
    EXPECT_TRUE(!product.ok() || IsBitwiseEqual(planned->matrix, product->matrix));
  }
  if (!product.ok()) return product.status();
  return ToIntegers(product->matrix.values());
}

TEST(TypesTest, PromotionIsCommutativeAndIdempotent) {
  for (size_t i = 0; i < Names<ValueType>::kNames.size(); ++i) {
    const auto a = static_cast<ValueType>(i);
    EXPECT_EQ(PromoteTypes(a, kPattern), a);
    for (size_t j = 0; j <= i; ++j) {
      const auto b = static_cast<ValueType>(j);
      EXPECT_EQ(PromoteTypes(a, b), PromoteTypes(b, a));
      EXPECT_EQ(PromoteTypes(a, PromoteTypes(a, b)), PromoteTypes(a, b));
    }
  }
}

TEST(TypesTest, I64IsExactAtEveryMagnitude) {
  // These cross the limits of the i8 kernels, of the f64 kernels and of unchecked i64 sums.
  for (const int bits : {6, 7, 25, 26, 27, 30, 31}) {
    const int64_t x = (int64_t{1} << bits) - 1;
    const Operands operands{MakeIntegers(1, {x, -x - 2}), MakeIntegers(2, {x, -x, -1, x})};
    EXPECT_EQ(GetValueOrThrow(MultiplyIntegers(operands)),
              Integers({x * x + x + 2, -x * x - (x + 2) * x}));
  }
  const CsrMatrix limits = MakeIntegers(1, {kMinI64, kMaxI64});
  EXPECT_EQ(GetValueOrThrow(MultiplyIntegers({MakeIntegers(1, {1}), limits})),
            Integers({kMinI64, kMaxI64}));
  // The partial sums exceed 2^127, and then cancel.
  const Operands cancelling{
      MakeIntegers(1, {kMaxI64, kMaxI64, kMaxI64, -kMaxI64, -kMaxI64, -kMaxI64, 1}),
      MakeIntegers(7, Integers(7, kMaxI64))};
  EXPECT_EQ(GetValueOrThrow(MultiplyIntegers(cancelling)), Integers({kMaxI64}));
  // Only the minimum must fit.
  EXPECT_EQ(
      GetValueOrThrow(MultiplyIntegers({MakeIntegers(1, {kMaxI64, 5}), MakeIntegers(2, {9, 2})},
                                       {.semiring = Semiring::kMinPlus})),
      Integers({7}));
  const CsrMatrix near = MakeIntegers(1, {(int64_t{1} << 60) - 1, -(int64_t{1} << 60)});
  EXPECT_EQ(GetValueOrThrow(MultiplyIntegers({MakeIntegers(1, {1}), near}, {.threshold = 0x1p60})),
            Integers({-(int64_t{1} << 60)}));
}

TEST(TypesTest, I64OverflowNamesTheEntry) {
  const CsrMatrix one = MakeIntegers(1, {1});
  const CsrMatrix large = MakeIntegers(1, {1, int64_t{1} << 62});
  const auto overflows = [](const Operands& operands, const SpGEMMOptions& options = {}) {
    return HasStatus(MultiplyIntegers(operands, options), kOutOfRange, "row 0, column 1", "int64");
  };
  EXPECT_TRUE(overflows({MakeIntegers(1, {2}), large}));
  EXPECT_TRUE(overflows({MakeIntegers(1, {kMaxI64 - 1}), large}, {.semiring = Semiring::kMaxPlus}));
  EXPECT_TRUE(overflows({one, large}, {.alpha = 2}));
  EXPECT_TRUE(overflows({.a = one, .b = large, .addend = large}));
  EXPECT_TRUE(overflows({one, MakeIntegers(1, {4}), large}));
  // The sum 2^128 + 1 is 1 in 128 bits.
  EXPECT_TRUE(
      HasStatus(MultiplyIntegers({MakeIntegers(1, {kMinI64, kMinI64, kMinI64, kMinI64, 1}),
                                  MakeIntegers(5, {kMinI64, kMinI64, kMinI64, kMinI64, 1})}),
                kOutOfRange));
  EXPECT_TRUE(HasStatus(MultiplyIntegers({MakeIntegers(2, {1, 1}), large}, {.sum = true}),
                        kOutOfRange, "sum"));

  // An entry that the mask removes may overflow.
  Operands masked{.a = MakeIntegers(1, {2}), .b = large, .mask = MakeSparse(2, {{{0, 1}}})};
  EXPECT_EQ(GetValueOrThrow(MultiplyIntegers(masked)), Integers({2}));
  EXPECT_TRUE(overflows(masked, {.complement_mask = true}));
  EXPECT_TRUE(HasStatus(SpGEMM(one, one, {.alpha = 0x1p53}), kInvalidArgument, "alpha", "2^53"));
}

TEST(TypesTest, GeneralKernelMatchesTheOracleOnShortDenseAndScatteredRows) {
  std::mt19937 random(5);
  // With AVX2, a row of C with up to 2 · 44 products is sorted in a batch. One with 3 · 44 is found
  // by a scan of marks if B is narrow, and by a bitmap sort if B is wide.
  const CsrMatrix a_pattern = MakeMixedRows(random, 300, 40, 10, kPattern);
  for (const int64_t column_count : {100, 40'000}) {
    for (const auto& [type, semiring] :
         {std::pair(kC128, Semiring::kPlusTimes), std::pair(kI64, Semiring::kMaxPlus)}) {
      const Operands operands{
          WithRandomValues(random, a_pattern, type),
          WithRandomValues(random, MakeRandomMatrix(40, column_count, 44), type)};
      const Product product = GetValueOrThrow(SpGEMM(operands, {.semiring = semiring}));
      ASSERT_GE(product.report.products, column_count);  // Fewer products take two passes.
      EXPECT_TRUE(IsProduct(product.matrix, operands, {.semiring = semiring}));
    }
  }
}

TEST(TypesTest, EntryOutsideTheTriangleMayOverflow) {
  const CsrMatrix one = MakeIntegers(1, {1});
  const CsrMatrix large = MakeIntegers(1, {1, int64_t{1} << 62});
  EXPECT_EQ(
      GetValueOrThrow(MultiplyIntegers({one, large}, {.alpha = 2, .triangle = Triangle::kLower})),
      Integers({2}));
  EXPECT_EQ(GetValueOrThrow(MultiplyIntegers({.a = one, .b = large, .addend = large},
                                             {.triangle = Triangle::kLower})),
            Integers({2}));
}

TEST(TypesTest, UnsupportedOptionsAreRejectedByName) {
  const CsrMatrix complex = MakeDense({{1}}, kC128);
  const CsrMatrix large = MakeIntegers(1, {int64_t{1} << 30});
  EXPECT_TRUE(HasStatus(SpGEMM(complex, complex, {.top_k = 1}), kInvalidArgument, "top_k", "c128"));
  EXPECT_TRUE(HasStatus(SpGEMM(complex, complex, {.semiring = Semiring::kMaxTimes}),
                        kInvalidArgument, "max-times", "c128"));
  for (const CsrMatrix& a : {complex, large}) {
    EXPECT_TRUE(HasStatus(SpGEMM(a, a, {.policy = "expand"}), kInvalidArgument, "policy expand"));
  }
  const DenseMatrix x = GetValueOrThrow(ToDense(complex));
  EXPECT_TRUE(HasStatus(SpMM(complex, x.view(), {{.semiring = Semiring::kMinPlus}}),
                        kInvalidArgument, "min-plus", "c128"));
  EXPECT_TRUE(
      HasStatus(SpMM(complex, x.view(), {{.tile_width = 4}}), kInvalidArgument, "tile_width"));
}

TEST(TypesTest, IntegerSpMMIsExactOrAnError) {
  const auto multiply = [](const CsrMatrix& a, const Integers& x,
                           const SpMMOptions& options = {}) -> absl::StatusOr<Integers> {
    const auto y = SpMM(a, {a.cols(), std::ssize(x) / a.cols(), x}, options);
    if (!y.ok()) return y.status();
    return ToIntegers(y->matrix.values.view());
  };
  const CsrMatrix a = MakeIntegers(2, {1, 0, 1, -1});
  EXPECT_EQ(GetValueOrThrow(multiply(a, {kMaxI64, 1})), Integers({kMaxI64, kMaxI64 - 1}));
  for (const Reorder reorder : {Reorder::kNone, Reorder::kBfs}) {
    EXPECT_TRUE(HasStatus(multiply(a, {0, kMaxI64, 0, -1}, {{.reorder = reorder}}), kOutOfRange,
                          "entry (1, 1)"));
  }
  EXPECT_EQ(GetValueOrThrow(multiply(a, {5, 7}, {{.policy = "sliced"}})), Integers({5, -2}));
  EXPECT_TRUE(HasStatus(multiply(a, {kMaxI64, 1}, {{.policy = "sliced"}}), kOutOfRange, "policy"));
  // Shortest paths of two edges, where the largest value stands for infinity.
  const CsrMatrix path = MakeSparse(3, {{}, {{0, 4}}, {{1, 5}}}, kI64);
  EXPECT_EQ(GetValueOrThrow(multiply(path, {0, kMaxI64, kMaxI64},
                                     {{.semiring = Semiring::kMinPlus}, {.iterations = 2}})),
            Integers({kMaxI64, kMaxI64, 9}));
}

// Returns the entries of `y` in the rows where `a` has entries, and checks that the others hold the
// identity of the add operator.
CsrMatrix RemoveEmptyRows(const DenseMatrix& y, const CsrMatrix& a, Semiring semiring) {
  const CsrMatrix full = GetValueOrThrow(ToCsr(y.view()));
  const std::vector<std::complex<double>> values = GetValuesAsComplex(full);
  const double infinity = full.type() == kI64 ? 0x1p63 : kInf;
  const double identity = GetTraits(semiring).zero_is_identity            ? 0
                          : GetTraits(semiring).add == AddOperation::kMin ? infinity
                                                                          : -infinity;
  std::vector<int32_t> rows;
  std::vector<int32_t> columns;
  std::vector<std::complex<double>> kept;
  for (int32_t i = 0; i < std::ssize(values); ++i) {
    if (a.columns_of(i / y.cols).empty()) {
      EXPECT_EQ(values[i], identity);
      continue;
    }
    rows.push_back(static_cast<int32_t>(i / y.cols));
    columns.push_back(static_cast<int32_t>(i % y.cols));
    kept.push_back(values[i]);
  }
  return GetValueOrThrow(
      GetValueOrThrow(CsrMatrix::FromTriplets({y.rows, y.cols, rows, columns, kept}))
          .As(full.type()));
}

TEST(TypesTest, SpMMMatchesTheOracleForEveryTypeAndSemiring) {
  std::mt19937 random(3);
  for (const ValueType type : {kF32, kF64, kI8, kI32, kI64, kC64, kC128, kBool}) {
    for (size_t index = 0; index < Names<Semiring>::kNames.size(); ++index) {
      const auto semiring = static_cast<Semiring>(index);
      const bool is_ordered = !GetTraits(semiring).zero_is_identity;
      if (is_ordered && IsComplexType(type)) continue;
      for (const int vectors : {1, 2, 19}) {
        SCOPED_TRACE(absl::StrCat(Name(type), ", ", Name(semiring), ", ", vectors, " vectors"));
        const ValueType a_type = random() % 4 == 0 ? kPattern : type;
        const CsrMatrix a =
            WithRandomValues(random, MakeMixedRows(random, 9, 9, 6, kPattern), a_type);
        const CsrMatrix x = WithRandomValues(random, MakeOnes(9, vectors), type);
        const SpMMLayoutOptions layout{
            .transpose_a = random() % 3 == 0,
            .backend = GetSpMMKernels()[random() % GetSpMMKernels().size()].backend,
            .reorder = random() % 3 == 0 ? Reorder::kBfs : Reorder::kNone,
            .conjugate_a = random() % 2 == 0,
            .semiring = semiring};
        const DenseMatrix dense_x = GetValueOrThrow(ToDense(x));
        const DenseMatrix y = GetValueOrThrow(SpMM(a, dense_x.view(), {layout})).matrix;
        const CsrMatrix oriented = layout.transpose_a ? GetValueOrThrow(a.Transposed()) : a;
        const CsrMatrix widened_x = type == kI8 && is_ordered ? GetValueOrThrow(x.As(kI64)) : x;
        EXPECT_TRUE(IsProduct(RemoveEmptyRows(y, oriented, semiring), {oriented, widened_x},
                              {.conjugate_a = layout.conjugate_a, .semiring = semiring}));
        if (y.shape().type == kI32) continue;
        const auto twice = GetValueOrThrow(SpMM(a, dense_x.view(), {layout, {.iterations = 2}}));
        EXPECT_TRUE(
            IsBitwiseEqual(twice.matrix, GetValueOrThrow(SpMM(a, y.view(), {layout})).matrix));
      }
    }
  }
}

}  // namespace
}  // namespace sparsewire::testing
