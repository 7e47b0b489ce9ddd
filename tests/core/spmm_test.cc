// Tests SpMM against a reference loop, for every kernel, block size, loop order and value type.
#include "sparsewire/spmm.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/dispatch/cost_model.h"
#include "sparsewire/generate.h"
#include "sparsewire/speedup_sampler.h"
#include "tests/core/spmm_support.h"
#include "tests/support/executors.h"
#include "tests/support/matrices.h"
#include "tests/support/status_matchers.h"

namespace sparsewire::testing {
namespace {

// Returns `options` with cache blocking, which the policy `csr` does not support.
SpMMOptions WithCacheBlocking(SpMMLayoutOptions options, int64_t tile_width,
                              Stationary stationary = Stationary::kAuto) {
  if (options.policy == "csr") return {options};
  options.tile_width = tile_width;
  options.stationary = stationary;
  return {options};
}

class SpMMKernelTest : public ::testing::TestWithParam<SpMMLayoutOptions> {};

TEST_P(SpMMKernelTest, MatchesReference) {
  const bool is_multi_vector = IsMultiVectorPolicy(GetParam());
  // These counts leave a remainder for every lane count, and fill the widest register group.
  const std::vector<int64_t> vector_counts = is_multi_vector
                                                 ? std::vector<int64_t>{1, 7, 16, 30, 95, 260}
                                                 : std::vector<int64_t>{1, 1, 3, 1};
  std::mt19937 random(1);
  int trial = 0;
  for (const ValueType type : {ValueType::kF32, ValueType::kF64, ValueType::kI8}) {
    for (const int64_t vectors : vector_counts) {
      const auto rows =
          static_cast<int32_t>(6 + random() % (is_multi_vector ? 1500 / (vectors + 12) : 300));
      const auto cols = static_cast<int32_t>(30 + random() % 90);
      const CsrMatrix a = MakeMixedRows(random, rows, cols, vectors > 3 ? 12 : cols, type);
      const DenseMatrix x = MakeVectors(cols, vectors, type);
      const int64_t tile_width = trial % 5 < 2 ? 0 : 1 + random() % 40;
      const SpMMOptions options =
          WithCacheBlocking(GetParam(), tile_width, static_cast<Stationary>(trial++ % 4));
      const DenseProduct y = PrepareAndMultiply(a, x, options);
      ASSERT_EQ(ToDoubles(y.matrix.values.view()), MultiplyReference(a, x)) << "in trial " << trial;
      EXPECT_EQ(y.report.backend, GetParam().backend);
      EXPECT_EQ(y.report.policy, GetParam().policy);
      EXPECT_EQ(y.report.block_rows, GetParam().block_rows);
      EXPECT_EQ(y.report.products, a.nnz() * vectors);
      EXPECT_GE(y.report.fill, 1);
    }
  }
}

TEST_P(SpMMKernelTest, MatchesReferenceAcrossChunksAndWithPrefetching) {
  // Only a few rows of X fit this L1 cache.
  MachineProfile profile = GetProfile({});
  profile.tile_bytes = 512;
  const CsrMatrix a = GetValueOrThrow(Generate(Uniform{1601, 200, 3}, {.type = ValueType::kI8}));
  const bool is_multi_vector = IsMultiVectorPolicy(GetParam());
  const DenseMatrix x = MakeVectors(a.cols(), is_multi_vector ? 8 : 1, ValueType::kF64);
  for (const int64_t tile_width : {200, 7}) {
    const SpMMOptions options = WithCacheBlocking(GetParam(), tile_width);
    const DenseProduct y = PrepareAndMultiply(a, x, options, {.profile = &profile});
    EXPECT_EQ(ToDoubles(y.matrix.values.view()), MultiplyReference(a, x)) << tile_width;
  }
}

// The columns of a group span at most 65535 with 16-bit indices, and more with 32-bit ones.
TEST_P(SpMMKernelTest, MatchesReferenceAroundLimitOf16BitIndices) {
  constexpr int32_t kCols = 65550;
  const DenseMatrix x = MakeDenseMatrix({kCols, 1}, [](int64_t i) { return i; });
  for (const int32_t span : {65535, 65536}) {
    std::vector<Entries> rows(150, {{7, 1}, {300, 2}, {7 + span, 3}});
    for (int32_t i = 0; i < 100; ++i) rows[75].insert(rows[75].end() - 1, {400 + 600 * i, 1});
    const CsrMatrix a = MakeSparse(kCols, rows);
    EXPECT_EQ(ComputeResult(a, x, WithCacheBlocking(GetParam(), kCols)), MultiplyReference(a, x))
        << span;
  }
}

// The last block of a row is shifted left, over an entry that the previous tile holds.
TEST_P(SpMMKernelTest, CountsEntryInOverlappingBlocksOnce) {
  for (const int cols : {4, 5}) {
    const CsrMatrix a = MakeDense(std::vector(7, std::vector<double>(cols, 1)));
    const DenseMatrix x = MakeDenseMatrix({cols, 1}, [](int64_t i) { return 1 << i; });
    const SpMMOptions options = WithCacheBlocking(GetParam(), 1);
    EXPECT_EQ(ComputeResult(a, x, options), MultiplyReference(a, x)) << cols;
  }
}

TEST_P(SpMMKernelTest, InfAffectsOnlyRowsThatIndexIt) {
  std::mt19937 random(2);
  for (const ValueType type : {ValueType::kF32, ValueType::kF64}) {
    const CsrMatrix a = MakeMixedRows(random, 41, 20, 6, type);
    for (const int64_t inf_index : {0, 21, 39}) {
      const DenseMatrix x =
          MakeDenseMatrix({20, 2, type}, [&](int64_t i) { return i == inf_index ? kInf : 1; });
      const std::vector<double> y = ComputeResult(a, x, {GetParam()});
      const std::vector<double> expected = MultiplyReference(a, x);
      for (size_t i = 0; i < y.size(); ++i) {
        ASSERT_TRUE(y[i] == expected[i] || (std::isnan(y[i]) && std::isnan(expected[i]))) << i;
      }
    }
  }
}

TEST_P(SpMMKernelTest, SupportsMatricesSmallerThanBlock) {
  const DenseMatrix x = MakeDenseMatrix({1, 2, ValueType::kF64}, [](int64_t i) { return i + 3; });
  EXPECT_EQ(ComputeResult(MakeDense({{2}}), x, {GetParam()}), (std::vector<double>{6, 8}));
  EXPECT_EQ(ComputeResult(MakeSparse(1, {{}, {}}), x, {GetParam()}), std::vector<double>(4));
}

INSTANTIATE_TEST_SUITE_P(, SpMMKernelTest, ::testing::ValuesIn(ListAllKernelOptions()),
                         [](const auto& test) {
                           return absl::StrCat(Name(test.param.backend), "_", test.param.policy,
                                               "_", test.param.block_rows, "x",
                                               test.param.block_cols);
                         });

TEST(SpMM, IteratesAndTransposes) {
  std::mt19937 random(3);
  const CsrMatrix a = MakeMixedRows(random, 50, 50, 5, ValueType::kF64);
  const CsrMatrix transposed = GetValueOrThrow(a.Transposed());
  const DenseMatrix x = MakeVectors(50, 3, ValueType::kF32);
  std::vector<double> expected = ToDoubles(x.values.view());
  for (int64_t iterations = 1; iterations <= 3; ++iterations) {
    expected = MultiplyReference(transposed, expected, 3);
    for (const Reorder reorder : {Reorder::kNone, Reorder::kBfs}) {
      EXPECT_EQ(ComputeResult(a, x, {{.transpose_a = true, .reorder = reorder}, {iterations}}),
                expected);
    }
  }
}

TEST(SpMM, IsBitwiseEqualForAnySplitAndReportsLoadVariation) {
  const CsrMatrix a =
      GetValueOrThrow(Generate(Rmat{.scale = 11, .edge_factor = 12}, {.type = ValueType::kF32}));
  const DenseMatrix x = MakeDenseMatrix({a.cols(), 24, ValueType::kF32}, [](int64_t i) {
    return 1 / static_cast<double>(i % 97 + 3);
  });
  const SpMMPlan plan = GetValueOrThrow(SpMMPlan::Prepare(a, x.shape()));
  DenseMatrix y(plan.result_shape());
  EXPECT_EQ(
      GetValueOrThrow(plan.Multiply(x.view(), y.mutable_view(), {.threads = 1})).load_variation, 0);
  const std::vector<double> single_thread_result = ToDoubles(y.values.view());
  const auto measure_load_variation = [&](Split split) {
    ThreadExecutor executor(3);
    const SpMMReport report = GetValueOrThrow(
        plan.Multiply(x.view(), y.mutable_view(), {.split = split}, {.executor = &executor}));
    EXPECT_EQ(ToDoubles(y.values.view()), single_thread_result);
    EXPECT_EQ(report.threads, 3);
    return report.load_variation;
  };
  EXPECT_LT(2 * measure_load_variation(Split::kNonzeros), measure_load_variation(Split::kRows));
}

TEST(SpMM, AccumulatesInt8InInt32AndRejectsOverflow) {
  const auto compute_dot_product = [](int64_t length, int8_t value) {
    const DenseMatrix x =
        MakeDenseMatrix({length, 1, ValueType::kI8}, [&](int64_t) { return value; });
    return SpMM(GetValueOrThrow(ToCsr({1, length, x.values.view()})), x.view(),
                {{.policy = length == 2 ? "inner" : "auto"}});
  };
  EXPECT_EQ(GetValueOrThrow(compute_dot_product(2, 100)).matrix.values.view().as<int32_t>()[0],
            20000);
  EXPECT_EQ(
      GetValueOrThrow(compute_dot_product(1 << 17, 127)).matrix.values.view().as<int32_t>()[0],
      127 * 127 << 17);
  EXPECT_EQ(GetValueOrThrow(compute_dot_product(1 << 19, 40)).matrix.values.view().as<int32_t>()[0],
            40 * 40 << 19);
  EXPECT_TRUE(HasStatus(compute_dot_product(1 << 17, -128), absl::StatusCode::kOutOfRange, "(0, 0)",
                        "2147483648", "i32"));
}

// The sums 2³¹ − 2¹⁴ and 2³¹ are on either side of the int32 limit.
TEST(SpMM, Int8IsExactOrRejectedOnEveryPath) {
  constexpr int64_t kLength = int64_t{1} << 17;
  DenseMatrix x = MakeDenseMatrix({kLength, 1, ValueType::kI8}, [](int64_t) { return -128; });
  const CsrMatrix column = GetValueOrThrow(ToCsr(x.view()));
  int8_t& first_value = x.values.mutable_view().as<int8_t>()[0];
  for (SpMMLayoutOptions options : {SpMMLayoutOptions{.policy = "csr"},
                                    {.policy = "blocked", .tile_width = 4096},
                                    {.policy = "outer"},
                                    {.policy = "sliced", .reorder = Reorder::kRandom}}) {
    options.transpose_a = true;
    const SpMMPlan plan = GetValueOrThrow(SpMMPlan::Prepare(column, x.shape(), options));
    DenseMatrix y(plan.result_shape());
    first_value = 0;
    ASSERT_TRUE(plan.Multiply(x.view(), y.mutable_view()).ok());
    EXPECT_EQ(y.values.view().as<int32_t>()[0], (kLength - 1) << 14) << options.policy;
    first_value = -128;
    EXPECT_TRUE(HasStatus(plan.Multiply(x.view(), y.mutable_view()), absl::StatusCode::kOutOfRange,
                          "(0, 0)", "2147483648"));
  }
}

TEST(SpMM, ReportsProgressWithinOneLongRow) {
  constexpr int64_t kLength = 17000;
  constexpr int64_t kVectors = 513;  // The last strip has a single vector.
  const CsrMatrix row = MakeOnes(1, kLength, ValueType::kI8);
  DenseMatrix x({kLength, kVectors, ValueType::kI8});
  const std::span<int8_t> values = x.values.mutable_view().as<int8_t>();
  std::ranges::fill(values, 1);
  std::vector<double> expected;
  for (int64_t i = 0; i < kVectors; ++i) {
    values[i] = static_cast<int8_t>(i % 100);
    expected.push_back(static_cast<double>(kLength - 1 + i % 100));
  }
  const SpMMPlan plan = GetValueOrThrow(SpMMPlan::Prepare(row, x.shape(), {.policy = "csr"}));
  DenseMatrix y(plan.result_shape());
  int call_count = 0;
  const Context context{.on_progress = [&](double) {
    ++call_count;
    return absl::OkStatus();
  }};
  ASSERT_TRUE(plan.Multiply(x.view(), y.mutable_view(), {}, context).ok());
  EXPECT_EQ(ToDoubles(y.values.view()), expected);
  EXPECT_GE(call_count, 3);  // At the start, and after each half of the vectors.
}

// With split=rows, one thread gets all entries, and the other waits for it.
TEST(SpMM, UnbalancedPartitionsCompleteWithProgressCallback) {
  std::vector<Entries> rows(4096);
  for (int32_t i = 0; i < 32768; ++i) rows[4095 - i / 64].emplace_back(i % 64, 1);
  const CsrMatrix a = MakeSparse(64, rows, ValueType::kF32);
  const DenseMatrix x = MakeVectors(64, 130, ValueType::kF32);
  ThreadExecutor threads(2);
  ManualExecutor saturated;
  const std::vector<double> expected = ComputeResult(a, x, {.run = {.threads = 1}});
  for (Executor* executor : std::initializer_list<Executor*>{&threads, &saturated}) {
    const Context context{.executor = executor,
                          .on_progress = [](double) { return absl::OkStatus(); }};
    const DenseProduct y = PrepareAndMultiply(a, x, {.run = {.split = Split::kRows}}, context);
    EXPECT_GT(y.report.threads, 1);
    EXPECT_EQ(ToDoubles(y.matrix.values.view()), expected);
  }
}

TEST(SpMM, ReselectKernelReusesTheTransformedMatrix) {
  const CsrMatrix a = MakeRandomMatrix(700, 600, 4);
  const DenseMatrix x = MakeVectors(700, 3, ValueType::kF64);
  SpMMLayoutOptions options{.transpose_a = true, .reorder = Reorder::kBfs};
  const DenseProduct expected = PrepareAndMultiply(a, x, {options});
  options.policy = "csr";
  const SpMMPlan csr_plan = GetValueOrThrow(SpMMPlan::Prepare(a, x.shape(), options));
  int64_t reserved_bytes = 0;
  const SpMMPlan plan = GetValueOrThrow(csr_plan.ReselectKernel({.admit = [&](int64_t bytes) {
    reserved_bytes += bytes;
    return absl::OkStatus();
  }}));
  EXPECT_LT(reserved_bytes, plan.bytes());  // Only the layout is reserved.
  DenseMatrix y(plan.result_shape());
  const SpMMReport report = GetValueOrThrow(plan.Multiply(x.view(), y.mutable_view()));
  EXPECT_EQ(report.policy, expected.report.policy);
  EXPECT_EQ(report.reorder, Reorder::kBfs);
  EXPECT_TRUE(IsBitwiseEqual(y, expected.matrix));
}

TEST(SpMM, SupportsPatternsAndEmptyShapes) {
  const DenseMatrix x = MakeVectors(2, 1, ValueType::kF32);
  const DenseProduct y = PrepareAndMultiply(MakeDense({{5, 7}}).Pattern(), x);
  EXPECT_EQ(y.matrix.shape(), (DenseShape{1, 1, ValueType::kF32}));
  EXPECT_EQ(ToDoubles(y.matrix.values.view()), MultiplyReference(MakeDense({{1, 1}}), x));
  EXPECT_EQ(ComputeResult(MakeSparse(0, {{}, {}}), MakeVectors(0, 3, ValueType::kF64)),
            std::vector<double>(6));
  EXPECT_EQ(PrepareAndMultiply(MakeIdentity(2), MakeVectors(2, 0, ValueType::kF64)).matrix.shape(),
            (DenseShape{2, 0}));
}

TEST(SpMM, RejectsInvalidOperandsAndOptions) {
  const CsrMatrix a = MakeDense({{1, 2}});
  DenseMatrix x = MakeVectors(2, 1, ValueType::kF64);
  const auto get_status = [&](const SpMMOptions& options) {
    return SpMM(a, x.view(), options).status();
  };
  EXPECT_TRUE(HasStatus(get_status({{.transpose_a = true}}), absl::StatusCode::kInvalidArgument,
                        "dimension mismatch", "transpose_a", "X.rows (2)"));
  EXPECT_TRUE(HasStatus(get_status({{.policy = "tiled"}}), absl::StatusCode::kInvalidArgument,
                        "tiled", "gustavson"));
  EXPECT_TRUE(
      HasStatus(get_status({{.block_rows = 5}}), absl::StatusCode::kInvalidArgument, "5x0", "3x3"));
  EXPECT_TRUE(
      HasStatus(get_status({{}, {.iterations = 2}}), absl::StatusCode::kInvalidArgument, "square"));
  EXPECT_TRUE(HasStatus(get_status({{}, {.iterations = 0}}), absl::StatusCode::kInvalidArgument,
                        "iterations"));
  EXPECT_TRUE(HasStatus(SpMM(a, {2, 2, x.values.view()}), absl::StatusCode::kInvalidArgument, "X",
                        "2 values"));
  const SpMMPlan plan = GetValueOrThrow(SpMMPlan::Prepare(MakeIdentity(2), x.shape()));
  DenseMatrix wide = MakeVectors(2, 2, ValueType::kF64);
  EXPECT_TRUE(HasStatus(plan.Multiply(x.view(), wide.mutable_view()),
                        absl::StatusCode::kInvalidArgument, "2×1", "2×2"));
  EXPECT_TRUE(HasStatus(plan.Multiply(x.view(), x.mutable_view()),
                        absl::StatusCode::kInvalidArgument, "overlaps"));
}

TEST(SpMM, ReservesMemoryAndIsCancellable) {
  const CsrMatrix a = MakeIdentity(500);
  const DenseMatrix x = MakeVectors(500, 2, ValueType::kF64);
  int64_t reserved_bytes = 0;
  const SpMMPlan plan =
      GetValueOrThrow(SpMMPlan::Prepare(a, x.shape(), {}, {.admit = [&](int64_t bytes) {
                                          reserved_bytes += bytes;
                                          return absl::OkStatus();
                                        }}));
  EXPECT_GE(plan.bytes(), a.nnz() * 12);
  EXPECT_GE(reserved_bytes, plan.bytes());
  int call_count = 0;
  const Context cancelling_context{.on_progress = [&](double) {
    return ++call_count < 5 ? absl::OkStatus() : absl::CancelledError("cancelled by test");
  }};
  EXPECT_TRUE(HasStatus(SpMM(a, x.view(), {{}, {.iterations = kMaxIterations}}, cancelling_context),
                        absl::StatusCode::kCancelled, "cancelled by test"));
}

TEST(SpMM, ProgressIncreasesWithIterations) {
  std::vector<double> fractions;
  const Context recording_context{.on_progress = [&](double fraction) {
    fractions.push_back(fraction);
    return absl::OkStatus();
  }};
  PrepareAndMultiply(MakeIdentity(50), MakeVectors(50, 2, ValueType::kF64),
                     {{.reorder = Reorder::kBfs}, {.iterations = 4, .baseline = Baseline::kFull}},
                     recording_context);
  EXPECT_TRUE(std::ranges::is_sorted(fractions));
  EXPECT_NE(std::ranges::count(fractions, 0.75), 0);
}

TEST(SpMM, MeasuresSpeedupOnlyOnRequest) {
  const CsrMatrix a = MakeIdentity(300);
  const DenseMatrix x = MakeVectors(300, 1, ValueType::kF64);
  EXPECT_FALSE(PrepareAndMultiply(a, x).report.speedup);
  EXPECT_TRUE(PrepareAndMultiply(a, x, {{}, {.baseline = Baseline::kFull}}).report.speedup);
  SpeedupSampler sampler;
  const SpMMReport sampled = PrepareAndMultiply(a, x, {}, {.sampler = &sampler}).report;
  EXPECT_EQ(sampled.speedup.has_value(), sampled.backend == Backend::kRvv);
}

TEST(SpMM, SupportsXThatIsNotCacheLineAligned) {
  const CsrMatrix a = GetValueOrThrow(Generate(Uniform{4500, 2100, 1}, {.type = ValueType::kI8}));
  const DenseMatrix padded = MakeVectors(2101, 16, ValueType::kF32);
  const std::span<const float> values = padded.values.view().as<float>();
  ASSERT_EQ(reinterpret_cast<uintptr_t>(values.data()) % 64, 0);
  const DenseView x{2100, 16, values.subspan(1, 2100 * 16)};
  const DenseProduct y = GetValueOrThrow(SpMM(a, x, {{.policy = "gustavson", .tile_width = 2100}}));
  EXPECT_EQ(ToDoubles(y.matrix.values.view()), MultiplyReference(a, ToDoubles(x.values), 16));
}

// An out-of-order core prefetches rows of X only from 4 MiB on.
TEST(SpMM, MatchesReferenceWithLargeX) {
  const CsrMatrix a = GetValueOrThrow(Generate(Uniform{100, 60'000, 3}, {.type = ValueType::kI8}));
  for (const ValueType type : {ValueType::kF64, ValueType::kI64}) {
    const DenseMatrix x = MakeVectors(a.cols(), 9, type);
    const std::vector<double> expected = MultiplyReference(a, x);
    EXPECT_EQ(ComputeResult(a, x, {{.policy = "csr"}}), expected);
    EXPECT_EQ(ComputeResult(a, x, {{.policy = "gustavson", .tile_width = a.cols()}}), expected);
  }
}

TEST(DenseMatrix, ConvertsToAndFromCsr) {
  const DenseMatrix dense = GetValueOrThrow(ToDense(MakeSparse(2, {{{1, 5}}, {}})));
  EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(ToCsr(dense.view())), MakeDense({{0, 5}, {0, 0}})));
}

}  // namespace
}  // namespace sparsewire::testing
