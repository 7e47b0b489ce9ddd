// Tests that plans reject mismatched arguments, and accept values that differ from the analyzed
// ones.
#include "sparsewire/plan.h"

#include <gtest/gtest.h>

#include <functional>
#include <limits>

#include "core/dispatch/registry.h"
#include "sparsewire/executor.h"
#include "sparsewire/generate.h"
#include "tests/support/kernel_options.h"
#include "tests/support/matrices.h"
#include "tests/support/oracle.h"
#include "tests/support/status_matchers.h"

namespace sparsewire::testing {
namespace {

TEST(PlanTest, IndexMapHandlesIndicesThatNeedTwoWords) {
  // The indices into A and B together need more than 32 bits.
  constexpr int32_t kInner = 70000;
  std::vector<Entries> a(1);
  std::vector<Entries> b(kInner);
  std::vector<double> expected(21);
  for (int32_t k = 0; k < kInner; ++k) {
    a[0].emplace_back(k, k % 5);
    if (k >= 21 * 3333) continue;
    b[k] = {{k / 3333, k % 7}};
    expected[k / 3333] += (k % 5) * (k % 7);
  }
  const Operands operands{
      .a = MakeSparse(kInner, a), .b = MakeSparse(21, b), .mask = MakeDense({expected})};
  for (const Backend backend : {Backend::kScalar, GetKernelTable(Backend::kAuto).backend}) {
    const Plan plan = GetValueOrThrow(Plan::Analyze(operands, {.backend = backend}));
    EXPECT_TRUE(
        IsBitwiseEqual(GetValueOrThrow(plan.Multiply(operands)).matrix, MakeDense({expected})));
  }
}

TEST(PlanTest, MaskedRowsSearchAHubRowOfB) {
  constexpr int32_t kSize = 200;
  std::vector<Entries> rows(kSize);
  for (int32_t i = 1; i < kSize; ++i) {
    if (i % 7 != 0) rows[0].emplace_back(i, i % 5 - 2);
    rows[i] = {{0, i % 3 + 1}, {i, 2}, {(i + 1) % kSize, -1}};
  }
  const CsrMatrix a = MakeSparse(kSize, rows);
  const Operands operands{.a = a, .b = a, .mask = a};
  const Plan plan = GetValueOrThrow(Plan::Analyze(operands));
  EXPECT_TRUE(IsProduct(GetValueOrThrow(plan.Multiply(operands)).matrix, operands));
}

TEST(PlanTest, OverflowErrorNamesTheFirstEntryAtAnyThreadCount) {
  const Operands operands{MakeDense(std::vector(40, std::vector{0x1p62}), ValueType::kI64),
                          MakeDense({std::vector(2000, 4.0)}, ValueType::kI64)};
  // Runs the later blocks before the calling thread starts the first.
  class ImmediateExecutor final : public Executor {
   public:
    int concurrency() const override { return 2; }
    void Submit(std::function<void()> task) override { task(); }
  } immediate;
  const Context context{.executor = &immediate};
  const Plan plan = GetValueOrThrow(Plan::Analyze(operands, {}, context));
  ASSERT_EQ(plan.report().threads, 2);
  EXPECT_TRUE(HasStatus(plan.Multiply(operands, context), absl::StatusCode::kOutOfRange,
                        "row 0, column 0"));
}

TEST(PlanTest, DifferentPatternIsRejected) {
  const CsrMatrix identity = MakeIdentity(2);
  const CsrMatrix swap = MakeSparse(2, {{{1, 1}}, {{0, 1}}});
  const Plan plan = GetValueOrThrow(Plan::Analyze({identity, identity}));
  EXPECT_TRUE(HasStatus(plan.Multiply(Operands{swap, identity}), absl::StatusCode::kInvalidArgument,
                        "pattern of A differs"));
  EXPECT_TRUE(HasStatus(plan.Multiply(Operands{identity, swap}), absl::StatusCode::kInvalidArgument,
                        "pattern of B differs"));
  EXPECT_TRUE(HasStatus(plan.Multiply(Operands{.a = identity, .b = identity, .mask = identity}),
                        absl::StatusCode::kInvalidArgument, "the mask"));
  EXPECT_TRUE(IsBitwiseEqual(
      GetValueOrThrow(plan.Multiply(Operands{MakeIdentity(2), MakeIdentity(2)})).matrix, identity));
}

TEST(PlanTest, ArraysOfTheWrongSizeOrTypeAreRejected) {
  const Plan plan = GetValueOrThrow(Plan::Analyze({MakeIdentity(2), MakeIdentity(2)}));
  std::vector<std::byte> workspace(plan.workspace_bytes());
  std::vector<double> two(2);
  std::vector<double> three(3);
  std::vector<float> floats(2);
  EXPECT_TRUE(HasStatus(plan.Execute({three, two}, two, workspace),
                        absl::StatusCode::kInvalidArgument, "A has 3"));
  EXPECT_TRUE(HasStatus(plan.Execute({two, floats}, two, workspace),
                        absl::StatusCode::kInvalidArgument, "B has 2 f32", "f64"));
  EXPECT_TRUE(HasStatus(plan.Execute({two, two, two}, two, workspace),
                        absl::StatusCode::kInvalidArgument, "the third factor has 2"));
  EXPECT_TRUE(HasStatus(plan.Execute({two, two}, three, workspace),
                        absl::StatusCode::kInvalidArgument, "C has 3"));
  EXPECT_TRUE(HasStatus(plan.Execute({two, two}, floats, workspace),
                        absl::StatusCode::kInvalidArgument, "C has 2 f32"));
  EXPECT_TRUE(HasStatus(plan.Execute({two, two}, two, std::span(workspace).subspan(1)),
                        absl::StatusCode::kInvalidArgument, "the workspace has"));
}

TEST(PlanTest, WorkspaceMayBeUninitializedAndUnaligned) {
  const CsrMatrix a = GetValueOrThrow(Generate(Rmat{.scale = 6, .edge_factor = 8}));
  const Operands operands{a, a, a};
  const Oracle oracle(operands, {.transpose_a = true});
  for (SpGEMMOptions options : ListKernelOptions()) {
    options.transpose_a = true;
    const Plan plan = GetValueOrThrow(Plan::Analyze(operands, options));
    std::vector<std::byte> memory(plan.workspace_bytes() + 1, std::byte{0xa5});
    ValueBuffer c(plan.shape().type, plan.shape().nnz);
    EXPECT_TRUE(plan.Execute({a.values(), a.values(), a.values()}, c.mutable_view(),
                             std::span(memory).subspan(1))
                    .ok());
    EXPECT_TRUE(oracle.Matches(GetValueOrThrow(plan.pattern().WithValues(std::move(c)))))
        << GetKernelName(options);
  }
}

TEST(PlanTest, ValuesMayChangeBetweenEqualFiniteAndInfinite) {
  const CsrMatrix a = MakeSparse(2, {{{1, 4}}, {{0, 1}, {1, 1}}});
  // Rows of this length use the kernels instead of an index map.
  const auto make_constant_rows = [](double first, double second) {
    return MakeDense({std::vector(100, first), std::vector(100, second)});
  };
  const Operands equal{a, make_constant_rows(7, 7)};
  const Operands finite{a, make_constant_rows(3, 2)};
  const Operands infinite{a, make_constant_rows(kInf, 2)};
  for (const SpGEMMOptions& options : ListKernelOptions()) {
    SCOPED_TRACE(GetKernelName(options));
    for (const Operands& analyzed : {equal, finite, infinite}) {
      const Plan plan = GetValueOrThrow(Plan::Analyze(analyzed, options));
      EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(plan.Multiply(infinite)).matrix,
                                 make_constant_rows(8, kInf)));
      EXPECT_TRUE(
          IsBitwiseEqual(GetValueOrThrow(plan.Multiply(finite)).matrix, make_constant_rows(8, 5)));
    }
  }
}

}  // namespace
}  // namespace sparsewire::testing
