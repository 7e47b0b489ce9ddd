// Tests α, β and the addend of SpMM: every kernel and loop order, type promotion, and exactness.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <optional>
#include <random>
#include <vector>

#include "sparsewire/spmm.h"
#include "tests/core/spmm_support.h"
#include "tests/support/executors.h"
#include "tests/support/matrices.h"
#include "tests/support/status_matchers.h"

namespace sparsewire::testing {
namespace {

DenseMatrix MakeColumn(ValueType type, const std::vector<double>& values) {
  return MakeDenseMatrix({std::ssize(values), 1, type}, [&](int64_t i) { return values[i]; });
}

DenseMatrix ComputeWithAddend(const CsrMatrix& a, const DenseMatrix& x, const DenseMatrix& z,
                              const SpMMOptions& options = {}, const Context& context = {}) {
  return GetValueOrThrow(SpMM(a, x.view(), options, context, z.view())).matrix;
}

// Returns the result of `iterations` steps X ← 2·A·X − 3·Z.
std::vector<double> IterateReference(const CsrMatrix& a, const DenseMatrix& x, const DenseMatrix& z,
                                     int64_t iterations) {
  const std::vector<double> addend = ToDoubles(z.values.view());
  std::vector<double> y = ToDoubles(x.values.view());
  for (int64_t iteration = 0; iteration < iterations; ++iteration) {
    y = MultiplyReference(a, y, x.cols);
    for (size_t i = 0; i < y.size(); ++i) y[i] = 2 * y[i] - 3 * addend[i];
  }
  return y;
}

TEST(SpMMEpilogue, AppliesInEveryIterationOfEveryKernel) {
  std::mt19937 random(1);
  int trial = 0;
  for (SpMMLayoutOptions layout : ListAllKernelOptions()) {
    for (const int32_t size : {1, 130}) {  // Size 1 is padded to the register block.
      const CsrMatrix a =
          size == 1 ? MakeDense({{2}}) : MakeMixedRows(random, size, size, 6, ValueType::kF64);
      const DenseMatrix x = MakeVectors(size, ++trial % 3 + 1, ValueType::kF64);
      const DenseMatrix z =
          MakeDenseMatrix({size, x.cols, ValueType::kI8}, [](int64_t i) { return i % 17 - 5; });
      layout.tile_width = layout.policy == "csr" ? 0 : 50;
      layout.reorder = trial % 4 == 0 ? Reorder::kRandom : Reorder::kNone;
      const DenseMatrix y =
          ComputeWithAddend(a, x, z, {layout, {.iterations = 2, .alpha = 2, .beta = -3}});
      ASSERT_EQ(ToDoubles(y.values.view()), IterateReference(a, x, z, 2))
          << layout.policy << " in trial " << trial;
    }
  }
}

TEST(SpMMEpilogue, AppliesOnceToEachRowOnSeveralThreads) {
  const CsrMatrix a = MakeIdentity(9000);
  const DenseMatrix x = MakeVectors(9000, 32, ValueType::kF64);
  ThreadExecutor executor(3);
  const DenseMatrix y = ComputeWithAddend(
      a, x, x, {{.policy = "gustavson"}, {.alpha = 2, .beta = -3}}, {.executor = &executor});
  EXPECT_EQ(ToDoubles(y.values.view()), IterateReference(a, x, x, 1));
}

TEST(SpMMEpilogue, AppliesWhenInfCausesRecomputation) {
  const DenseMatrix y =
      ComputeWithAddend(MakeSparse(2, {{{0, 1}}, {{1, 1}}}), MakeColumn(ValueType::kF64, {kInf, 5}),
                        MakeColumn(ValueType::kF64, {1, 1}), {{.policy = "blocked"}, {.alpha = 2}});
  EXPECT_EQ(ToDoubles(y.values.view()), (std::vector<double>{kInf, 11}));
}

TEST(SpMMEpilogue, CombinesAddendWithSemiringAdd) {
  const CsrMatrix path = MakeSparse(4, {{}, {{0, 2}}, {{1, 3}}, {{2, 4}}});
  const DenseMatrix source = MakeColumn(ValueType::kF64, {0, kInf, kInf, kInf});
  const DenseMatrix distances = ComputeWithAddend(
      path, source, source, {{.semiring = Semiring::kMinPlus}, {.iterations = 2}});
  EXPECT_EQ(ToDoubles(distances.values.view()), (std::vector<double>{0, 2, 5, kInf}));
  const DenseMatrix frontier = MakeColumn(ValueType::kF64, {-7, 0, 0, 0});
  const DenseMatrix reached = ComputeWithAddend(
      path, frontier, frontier, {{.semiring = Semiring::kOrAnd}, {.iterations = 2}});
  EXPECT_EQ(ToDoubles(reached.values.view()), (std::vector<double>{1, 1, 1, 0}));
  const DenseMatrix unchanged = ComputeWithAddend(MakeSparse(4, {{}, {}, {}, {}}), source, source,
                                                  {{.semiring = Semiring::kMinPlus}});
  EXPECT_EQ(ToDoubles(unchanged.values.view()), ToDoubles(source.values.view()));
}

TEST(SpMMEpilogue, PromotesTypeOfPreparedPlan) {
  const CsrMatrix a = GetValueOrThrow(MakeDense({{1, 2}, {0, 3}}).As(ValueType::kI64));
  const DenseMatrix x = MakeColumn(ValueType::kI64, {1, 2});
  const SpMMPlan plan = GetValueOrThrow(
      SpMMPlan::Prepare(a, x.shape(), {.transpose_a = true, .reorder = Reorder::kBfs}));
  const auto multiply = [&](const SpMMRunOptions& options) {
    DenseMatrix y(GetValueOrThrow(plan.GetResultShape(options, x.shape())));
    GetValueOrThrow(plan.Multiply(x.view(), y.mutable_view(), options, {}, x.view()));
    return y;
  };
  EXPECT_EQ(multiply({.alpha = 2}).values.view().as<int64_t>()[1], 18);
  EXPECT_EQ(multiply({.iterations = 2, .alpha = 0.5}).values.view().as<double>()[1], 12.5);
  EXPECT_EQ(
      multiply({.alpha_imag = 1, .beta_imag = -2}).values.view().as<std::complex<double>>()[1],
      std::complex<double>(10, 4));
}

TEST(SpMMEpilogue, IntegersAreExactOrRejected) {
  const auto multiply = [](ValueType type, double value, const SpMMOptions& options) {
    const DenseMatrix x = MakeColumn(type, {1, value});
    return SpMM(GetValueOrThrow(MakeIdentity(2).As(type)), x.view(), options, {}, x.view());
  };
  const DenseProduct exact =
      GetValueOrThrow(multiply(ValueType::kI64, 0x1p40 + 1, {.run = {.alpha = 0x1p22, .beta = 1}}));
  EXPECT_EQ(exact.matrix.values.view().as<int64_t>()[1],
            ((int64_t{1} << 40) + 1) * ((1 << 22) + 1));
  constexpr auto kOutOfRange = absl::StatusCode::kOutOfRange;
  EXPECT_TRUE(
      HasStatus(multiply(ValueType::kI64, 0x1p40, {{.reorder = Reorder::kBfs}, {.alpha = 0x1p23}}),
                kOutOfRange, "(1, 0)", "i64"));
  EXPECT_TRUE(HasStatus(multiply(ValueType::kI64, 0x1p40, {{.policy = "sliced"}, {.beta = 0x1p14}}),
                        kOutOfRange, "2^52"));
  EXPECT_TRUE(HasStatus(multiply(ValueType::kI8, 100, {.run = {.alpha = 0x1p30}}), kOutOfRange,
                        "(1, 0)", "i32"));
}

TEST(SpMMEpilogue, RejectsInvalidArguments) {
  const CsrMatrix a = MakeIdentity(2);
  const DenseMatrix x = MakeVectors(2, 1, ValueType::kF64);
  constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;
  EXPECT_TRUE(HasStatus(SpMM(a, x.view(), {.run = {.beta = 2}}), kInvalid, "beta", "addend"));
  EXPECT_TRUE(HasStatus(SpMM(a, x.view(), {{.semiring = Semiring::kMinPlus}, {.alpha = 2}}),
                        kInvalid, "alpha", "min-plus"));
  EXPECT_TRUE(HasStatus(SpMM(a, x.view(), {}, {}, MakeVectors(2, 3, ValueType::kF64).view()),
                        kInvalid, "addend", "2×3"));
  const SpMMPlan plan = GetValueOrThrow(SpMMPlan::Prepare(a, x.shape()));
  DenseMatrix y(plan.result_shape());
  EXPECT_TRUE(HasStatus(plan.Multiply(x.view(), y.mutable_view(), {.beta_imag = 1}), kInvalid,
                        "beta_imag", "addend"));
  EXPECT_TRUE(HasStatus(plan.Multiply(x.view(), y.mutable_view(), {}, {}, y.view()), kInvalid,
                        "overlaps", "addend"));
}

}  // namespace
}  // namespace sparsewire::testing
