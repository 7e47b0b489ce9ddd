// Tests the SpGEMM entry points: SpGEMM, ProductStream, Estimate and Plan.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "sparsewire/generate.h"
#include "sparsewire/machine.h"
#include "sparsewire/plan.h"
#include "sparsewire/speedup_sampler.h"
#include "tests/core/cases.h"
#include "tests/support/executors.h"
#include "tests/support/kernel_options.h"
#include "tests/support/matrices.h"
#include "tests/support/oracle.h"
#include "tests/support/status_matchers.h"

namespace sparsewire::testing {
namespace {

CsrMatrix MakeGraph() { return GetValueOrThrow(Generate(Rmat{.scale = 8, .edge_factor = 12})); }

// Returns a context that rejects every reservation above `max_bytes`.
Context MakeLimitedContext(int64_t max_bytes) {
  return {.admit = [max_bytes](int64_t bytes) {
    return bytes <= max_bytes ? absl::OkStatus() : absl::ResourceExhaustedError("over budget");
  }};
}

void ExpectAllEntryPointsMatchOracle(std::mt19937& random, const Case& test_case) {
  SCOPED_TRACE(test_case.Describe());
  const auto& [operands, options] = test_case;
  ThreadExecutor executor(3);
  const Context context{.executor = &executor};
  const Product product = GetValueOrThrow(SpGEMM(operands, options, context));
  ASSERT_TRUE(IsProduct(product.matrix, operands, options));

  const auto stream = GetValueOrThrow(ProductStream::Open(operands, options, context));
  EXPECT_GE(stream->shape().nnz, product.matrix.nnz());
  EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(CollectStream(*stream)), product.matrix));
  EXPECT_EQ(stream->report().nnz, product.report.nnz);

  const ProductSize size = GetValueOrThrow(Estimate(operands, options, context));
  EXPECT_EQ(size.result, product.matrix.shape());
  EXPECT_EQ(size.products, product.report.products);

  if (!operands.third) {
    const Context exact = MakeLimitedContext(size.result.bytes());
    EXPECT_TRUE(
        IsBitwiseEqual(GetValueOrThrow(SpGEMM(operands, options, exact)).matrix, product.matrix));
    EXPECT_TRUE(IsProduct(SortRows(GetValueOrThrow(SpGEMMUnsorted(operands, options, exact))),
                          operands, options));
  }
  EXPECT_TRUE(IsProduct(SortRows(GetValueOrThrow(SpGEMMUnsorted(operands, options, context))),
                        operands, options));

  if (options.top_k > 0 && !options.sum) {
    SpGEMMOptions by_value = options;
    by_value.sort_by_value = true;
    const UnsortedProduct ranked = GetValueOrThrow(SpGEMMUnsorted(operands, by_value, context));
    EXPECT_TRUE(IsSortedByValue(ranked.arrays.view(), options.smallest));
    EXPECT_TRUE(IsBitwiseEqual(SortRows(ranked), product.matrix));
  }

  Operands prepared = operands;
  prepared.a = operands.a.Prepared();
  prepared.b = operands.b.Prepared();
  if (operands.third) prepared.third = operands.third->Prepared();
  for (const char* cache_state : {"empty", "filled"}) {
    EXPECT_TRUE(
        IsBitwiseEqual(GetValueOrThrow(SpGEMM(prepared, options, context)).matrix, product.matrix))
        << cache_state;
  }

  const auto plan = Plan::Analyze(random() % 2 == 0 ? operands : prepared, options, context);
  if (!test_case.IsPlannable()) {
    EXPECT_TRUE(HasStatus(plan, absl::StatusCode::kInvalidArgument, "a plan cannot use"));
    return;
  }
  const Operands updated = WithNewValues(random, operands, false);
  EXPECT_TRUE(IsProduct(GetValueOrThrow(GetValueOrThrow(plan).Multiply(updated, context)).matrix,
                        updated, options));
}

// Pass --gtest_random_seed to draw different cases.
TEST(CombinationsTest, RandomOptionsMatchTheOracle) {
  std::mt19937 random(GTEST_FLAG_GET(random_seed));
  for (int i = 0; i < 400 && !HasFailure(); ++i) {
    ExpectAllEntryPointsMatchOracle(random, DrawCase(random, i % 20 == 0 ? 150 : 40));
  }
}

// A server calls WorkingBytes() with the shapes that a client declares.
TEST(EntryPointsTest, WorkingBytesAcceptsAnInnerDimensionAboveTheRowLimit) {
  const Shape wide{2, 4 * kMaxRows, 2 * kMaxRows};
  EXPECT_GT(GetValueOrThrow(WorkingBytes({wide, wide, Shape{2, 2, 1}}, {.transpose_b = true})),
            wide.bytes());
}

TEST(EntryPointsTest, InvalidShapesAndOptionsAreRejectedByName) {
  const CsrMatrix two = MakeIdentity(2);
  const CsrMatrix wide = MakeDense({{1, 2, 3}, {4, 5, 6}});
  const CsrMatrix bytes = GetValueOrThrow(two.As(ValueType::kI8));
  const struct {
    Operands operands;
    SpGEMMOptions options;
    std::vector<std::string> substrings;
  } invalid_calls[] = {
      {{wide, two}, {}, {"dimension mismatch", "A is 2×3", "B is 2×2"}},
      {{two, wide}, {.transpose_b = true}, {"B transposed is 3×2"}},
      {{two, wide, two}, {}, {"B is 2×3", "the third factor is 2×2"}},
      {{MakeSparse(kMaxCols, {{}, {}}), two}, {.transpose_a = true}, {"the product", "rows"}},
      {{.a = two, .b = two, .mask = wide}, {}, {"the mask is 2×3"}},
      {{.a = two, .b = two, .addend = wide}, {}, {"the addend is 2×3"}},
      {{two, two}, {.complement_mask = true}, {"complement_mask requires a mask"}},
      {{two, two}, {.beta = 2}, {"beta requires an addend"}},
      {{two, two}, {.alpha = std::nan("")}, {"alpha"}},
      {{bytes, bytes}, {.alpha = 0.5}, {"alpha is 0.5", "i32"}},
      {{two, two}, {.semiring = Semiring::kMinPlus, .alpha = 2}, {"alpha", "min-plus"}},
      {{two, two}, {.threshold = -1}, {"threshold is -1"}},
      {{two, two}, {.threshold = std::nan("")}, {"threshold"}},
      {{two, two}, {.top_k = -1}, {"top_k is -1"}},
      {{two, two}, {.diagonal_offset = 1}, {"diagonal_offset requires"}},
      {{two, two}, {.smallest = true}, {"smallest", "requires top_k"}},
      {{two, two}, {.sort_by_value = true}, {"sort_by_value requires top_k"}},
      {{two, two, two}, {.similarity = Similarity::kDice}, {"similarity", "third"}},
      {{two, GetValueOrThrow(two.As(ValueType::kC64))},
       {.similarity = Similarity::kCosine},
       {"cosine requires real values"}},
      {{two, two}, {.policy = "quick"}, {"quick", "tiled"}},
      {{two, two}, {.policy = "inner"}, {"inner requires a mask"}},
      {{two, two}, {.tile_width = -1}, {"tile_width is -1"}},
      {{two, two}, {.threads = -1}, {"threads is -1"}},
  };
  for (const auto& [operands, options, substrings] : invalid_calls) {
    const absl::Status status = SpGEMM(operands, options).status();
    for (const std::string& substring : substrings) {
      EXPECT_TRUE(HasStatus(status, absl::StatusCode::kInvalidArgument, substring));
    }
    EXPECT_EQ(WorkingBytes(GetShapes(operands), options).status(), status);
    EXPECT_EQ(Estimate(operands, options).status(), status);
    EXPECT_EQ(Plan::Analyze(operands, options).status(), status);
  }
}

TEST(EntryPointsTest, UnsupportedBackendIsRejected) {
  const auto product = SpGEMM(MakeIdentity(2), MakeIdentity(2), {.backend = Backend::kRvv});
  if (GetMachineInfo().vlen > 0) {
    EXPECT_EQ(GetValueOrThrow(product).report.backend, Backend::kRvv);
  } else {
    EXPECT_TRUE(HasStatus(product, absl::StatusCode::kFailedPrecondition, "RVV 1.0"));
  }
}

TEST(EntryPointsTest, MaximumOptionValuesDoNotOverflow) {
  constexpr int64_t kMaxInt64 = std::numeric_limits<int64_t>::max();
  const Operands operands{MakeGraph(), MakeGraph()};
  const SpGEMMOptions options{.top_k = kMaxInt64,
                              .policy = "tiled",
                              .tile_width = kMaxInt64,
                              .threads = std::numeric_limits<int>::max()};
  EXPECT_TRUE(HaveSamePattern(GetValueOrThrow(SpGEMM(operands, options)).matrix,
                              GetValueOrThrow(SpGEMM(operands)).matrix));
  const Shape huge{kMaxRows, kMaxRows, int64_t{1} << 48};
  EXPECT_GT(GetValueOrThrow(WorkingBytes({huge, huge, std::nullopt, huge, huge}, options)),
            huge.nnz);
}

TEST(EntryPointsTest, NnzAboveInt32IsCountedAndRejectedWithItsSize) {
  const CsrMatrix row = MakeDense({std::vector<double>(46341, 1)});
  const Operands operands{row, row};
  const SpGEMMOptions options{.transpose_a = true};
  EXPECT_EQ(GetValueOrThrow(Estimate(operands, options)).result.nnz, 2147488281);
  EXPECT_TRUE(HasStatus(SpGEMM(operands, options, MakeLimitedContext(1 << 30)),
                        absl::StatusCode::kResourceExhausted, "2147488281 entries", "over budget"));
}

TEST(EntryPointsTest, UpperBoundIsReservedOnlyThroughAdmitSpare) {
  const CsrMatrix graph = MakeGraph();
  int64_t admitted = 0;
  const Context context{.admit =
                            [&](int64_t bytes) {
                              admitted += bytes;
                              return absl::OkStatus();
                            },
                        .admit_spare = MakeLimitedContext(0).admit};
  const Product product = GetValueOrThrow(SpGEMM(graph, graph, {}, context));
  EXPECT_EQ(admitted, product.matrix.shape().bytes());
}

TEST(EntryPointsTest, WorkingBytesAreProportionalToMeshSize) {
  const Shape mesh{4'000'000, 4'000'000, 20'000'000};
  EXPECT_LT(GetValueOrThrow(WorkingBytes({mesh, mesh}, {.threads = 1})),
            1.5 * static_cast<double>(mesh.bytes()));
}

TEST(EntryPointsTest, ScaledIntegersMustFitInt32) {
  const CsrMatrix a = MakeDense({{1}, {100}}, ValueType::kI8);
  const Operands operands{a, MakeDense({{100}}, ValueType::kI8)};
  const SpGEMMOptions options{.alpha = 1e6};
  const absl::Status status = SpGEMM(operands, options).status();
  EXPECT_TRUE(HasStatus(status, absl::StatusCode::kOutOfRange, "row 1, column 0", "10000000000"));
  const Operands small{MakeDense({{1}, {1}}, ValueType::kI8), operands.b};
  EXPECT_EQ(GetValueOrThrow(Plan::Analyze(small, options)).Multiply(operands).status(), status);
  EXPECT_EQ(GetValueOrThrow(Plan::Analyze(operands, options)).Multiply(small).status(),
            absl::OkStatus());
}

TEST(EntryPointsTest, TopKHandlesAnyRowLengthOrderAndTies) {
  std::mt19937 random(3);
  std::vector<Entries> rows;
  for (const int32_t length : {0, 2, 5, 8, 9, 11, 16, 17, 32, 33, 47, 100, 193, 700}) {
    const std::function<int32_t(int32_t)> value_generators[] = {
        [](int32_t) { return 1; },
        [](int32_t i) { return i / 8; },
        [](int32_t i) { return -i / 8; },
        [](int32_t i) { return i % 16 < 9 ? i / 8 : -1; },
        [&](int32_t) { return random() % 3; },
        [&](int32_t) { return random() % 100; }};
    for (const auto& value_at : value_generators) {
      Entries& row = rows.emplace_back();
      for (int32_t i = 0; i < length; ++i) row.emplace_back(i, value_at(i));
    }
  }
  const CsrMatrix identity = MakeIdentity(static_cast<int32_t>(rows.size())).Pattern();
  for (const auto& [type, k] : {std::pair{ValueType::kF32, 10},
                                {ValueType::kF64, 1},
                                {ValueType::kF64, 11},
                                {ValueType::kF32, 3},
                                {ValueType::kF64, 31},
                                {ValueType::kI8, 10},
                                {ValueType::kF32, 64},
                                {ValueType::kI8, 65}}) {
    const Operands operands{identity, MakeSparse(700, rows, type)};
    const Oracle oracle(operands, {.top_k = k});
    for (const Backend backend : {Backend::kScalar, Backend::kAuto}) {
      EXPECT_TRUE(oracle.Matches(
          GetValueOrThrow(SpGEMM(operands, {.top_k = k, .backend = backend})).matrix))
          << k;
    }
  }
}

TEST(EntryPointsTest, TopKOfLongRowsMatchesTheOracle) {
  std::mt19937 random(4);
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const std::function<double(int32_t)> value_generators[] = {
      [&](int32_t) { return random() % 100; },
      [&](int32_t) { return static_cast<int>(random() % 5) - 2; },
      [](int32_t) { return 1; },
      [](int32_t i) { return i % 50 == 0 ? std::numeric_limits<double>::infinity() : i % 90; },
      [&](int32_t i) { return i % 97 == 0 ? 9 : -1 - static_cast<int>(random() % 9); },
      [&](int32_t i) { return i % 3 == 0 ? nan : static_cast<double>(random() % 100); }};
  // The partial sums of the second row pass through zero, so a kernel lists each column twice.
  const CsrMatrix a = MakeSparse(4, {{{0, 1}, {2, 1}}, {{0, 1}, {1, -1}, {3, 2}}, {{2, -1}}});
  for (const auto& [length, stride] : {std::pair{100, 1}, {200, 30}, {1500, 2}, {3500, 1}}) {
    for (const auto& value_at : value_generators) {
      std::vector<Entries> rows(4);
      for (int32_t i = 0; i < length; ++i) {
        rows[0].emplace_back(i * stride, value_at(i));
        rows[2].emplace_back((i + 7) * stride, value_at(i));
      }
      rows[1] = rows[3] = rows[0];
      const bool integers = std::isfinite(value_at(0)) && length == 200;
      const ValueType type = integers         ? ValueType::kI8
                             : length == 1500 ? ValueType::kF64
                                              : ValueType::kF32;
      const Operands operands{GetValueOrThrow(a.As(type)), MakeSparse(7000, rows, type)};
      const int64_t k = length == 1500 ? 40 : 10;
      const Oracle oracle(operands, {.top_k = k});
      for (SpGEMMOptions options : ListKernelOptions()) {
        options.top_k = k;
        EXPECT_TRUE(oracle.Matches(GetValueOrThrow(SpGEMM(operands, options)).matrix))
            << length << " " << &value_at - value_generators << " " << GetKernelName(options);
      }
    }
  }
}

TEST(EntryPointsTest, MaskedKernelsHandleLongRows) {
  constexpr int32_t kLength = 70000;
  std::vector<double> values(kLength);
  for (int32_t i = 0; i < kLength; ++i) values[i] = i % 5;
  const CsrMatrix row = MakeDense({values});
  const CsrMatrix one = MakeDense({{1}});
  const CsrMatrix column = GetValueOrThrow(row.Transposed());
  for (const char* policy : {"masked", "inner"}) {
    const auto multiply_masked = [&](const CsrMatrix& a, const CsrMatrix& b,
                                     const CsrMatrix& mask) {
      return GetValueOrThrow(SpGEMM({.a = a, .b = b, .mask = mask}, {.policy = policy})).matrix;
    };
    EXPECT_TRUE(IsBitwiseEqual(multiply_masked(row, column, one), MakeDense({{6 * kLength}})));
    EXPECT_TRUE(IsBitwiseEqual(multiply_masked(row.Pattern(), column.Pattern(), one),
                               MakeDense({{kLength}})));
    EXPECT_TRUE(IsBitwiseEqual(multiply_masked(one, row, row), row));
  }
}

TEST(EntryPointsTest, ProgressIsNondecreasingAndEndsAtOne) {
  std::vector<double> fractions;
  const auto expect_nondecreasing = [&](const char* call) {
    EXPECT_TRUE(std::ranges::is_sorted(fractions)) << call;
    EXPECT_GT(fractions.size(), 2U) << call;
    EXPECT_EQ(std::exchange(fractions, {}).back(), 1) << call;
  };
  Context context{.on_progress = [&](double fraction) {
    fractions.push_back(fraction);
    return absl::OkStatus();
  }};
  const Operands triple{MakeGraph(), MakeGraph(), MakeIdentity(256)};
  GetValueOrThrow(SpGEMM(triple, {.baseline = Baseline::kFull}, context));
  expect_nondecreasing("a triple product");
  const Plan plan = GetValueOrThrow(Plan::Analyze(triple, {}, context));
  expect_nondecreasing("Analyze");
  GetValueOrThrow(plan.Multiply(triple, context));
  expect_nondecreasing("a plan");
  context.admit = MakeLimitedContext(100000).admit;
  GetValueOrThrow(SpGEMM(MakeGraph(), MakeGraph(), {.threshold = 3}, context));
  expect_nondecreasing("a product that is counted first");
}

TEST(EntryPointsTest, CancelledStreamRepeatsItsStatus) {
  const Context context{.on_progress = [](double fraction) {
    return fraction > 0 ? absl::DeadlineExceededError("timeout") : absl::OkStatus();
  }};
  const auto stream = GetValueOrThrow(ProductStream::Open({MakeGraph(), MakeGraph()}, {}, context));
  for (int i = 0; i < 2; ++i) {
    EXPECT_TRUE(HasStatus(stream->Next(), absl::StatusCode::kDeadlineExceeded, "timeout"));
  }
}

TEST(EntryPointsTest, SpeedupIsReportedOnlyIfMeasured) {
  const CsrMatrix graph = MakeGraph();
  EXPECT_FALSE(GetValueOrThrow(SpGEMM(graph, graph)).report.speedup);
  const Report full = GetValueOrThrow(SpGEMM(graph, graph, {.baseline = Baseline::kFull})).report;
  ASSERT_TRUE(full.speedup);
  EXPECT_EQ(full.speedup->baseline, Baseline::kFull);
  EXPECT_GT(full.seconds(Phase::kBaseline), 0);

  SpeedupSampler sampler;
  sampler.RecordSampleTime(1e9);
  for (const SpGEMMOptions& options : ListKernelOptions()) {
    if (options.policy == "auto") continue;
    const auto is_call_sampled = [&] {
      return GetValueOrThrow(SpGEMM(graph, graph, options, {.sampler = &sampler}))
          .report.speedup.has_value();
    };
    EXPECT_EQ(is_call_sampled(), options.backend == Backend::kRvv) << GetKernelName(options);
    EXPECT_FALSE(is_call_sampled()) << GetKernelName(options);
  }
}

}  // namespace
}  // namespace sparsewire::testing
