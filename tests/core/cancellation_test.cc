// Tests that every long pass over the operands checks for cancellation.
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>

#include "core/matrix/validate.h"
#include "core/runtime/cancellation.h"
#include "sparsewire/generate.h"
#include "sparsewire/plan.h"
#include "sparsewire/reorder.h"
#include "sparsewire/spgemm.h"
#include "tests/support/matrices.h"

namespace sparsewire::testing {
namespace {

constexpr int64_t kStepCount = 2;
constexpr int64_t kLongRowLength = kStepCount * kStepElements;

// Returns how often `work` calls on_progress. Expects that it stops immediately when it is
// cancelled at the first or the last call.
int64_t CountCancellationChecks(const std::function<absl::Status(const Context&)>& work) {
  int64_t check_count = 0;
  int64_t cancel_index = -1;
  const Context context{.on_progress = [&](double) {
    return check_count++ == cancel_index ? absl::CancelledError("cancelled") : absl::OkStatus();
  }};
  EXPECT_EQ(work(context), absl::OkStatus());
  const int64_t total_count = check_count;
  for (const int64_t index : {int64_t{0}, total_count - 1}) {
    check_count = 0;
    cancel_index = index;
    EXPECT_EQ(work(context), absl::CancelledError("cancelled"));
    EXPECT_EQ(check_count, index + 1);
  }
  return total_count;
}

// Returns a single row with the columns first, first + stride, and so on.
CsrArrays MakeLongRow(int64_t cols, int32_t first, int32_t stride) {
  CsrArrays arrays({1, cols, kLongRowLength, ValueType::kF32});
  arrays.row_offsets[0] = 0;
  arrays.row_offsets[1] = kLongRowLength;
  for (int32_t i = 0; i < kLongRowLength; ++i) arrays.columns[i] = first + i * stride;
  std::ranges::fill(arrays.values.mutable_view().as<float>(), 1);
  return arrays;
}

TEST(CancellationTest, Sorting) {
  const auto sort = [](const Context& context) {
    return Canonicalize(MakeLongRow(kLongRowLength, kLongRowLength - 1, -1),
                        RowOrder::kUnsortedOrRepeated, "A", context)
        .status();
  };
  EXPECT_GE(CountCancellationChecks(sort), 4 * kStepCount);
}

TEST(CancellationTest, TransposingConvertingAndRenumbering) {
  const CsrMatrix one = MakeDense({{1}}, ValueType::kF32);
  const CsrMatrix row = CsrMatrix::AdoptCanonical(MakeLongRow(kLongRowLength, 0, 1));
  const auto count_checks = [](const Operands& operands, const SpGEMMOptions& options = {}) {
    return CountCancellationChecks([&](const Context& context) {
      return ProductStream::Open(operands, options, context).status();
    });
  };
  const int64_t base_count = count_checks({one, row});
  EXPECT_GE(count_checks({row, row}, {.transpose_b = true}), base_count + 3 * kStepCount);
  EXPECT_GE(count_checks({MakeDense({{1}}), row}), base_count + kStepCount);
  EXPECT_GE(count_checks({one, CsrMatrix::AdoptCanonical(MakeLongRow(kMaxCols, 0, 8000))}),
            base_count + 4 * kStepCount);
}

TEST(CancellationTest, AnalyzingAndExecutingAPlanWithOneLongRow) {
  const CsrMatrix row = CsrMatrix::AdoptCanonical(MakeLongRow(kLongRowLength, 0, 1));
  const Operands operands{row, MakeIdentity(kLongRowLength)};
  const int64_t multiply_count = CountCancellationChecks(
      [&](const Context& context) { return SpGEMM(operands, {}, context).status(); });
  const int64_t analyze_count = CountCancellationChecks(
      [&](const Context& context) { return Plan::Analyze(operands, {}, context).status(); });
  // Both passes over the row's terms check for cancellation.
  EXPECT_GE(analyze_count, multiply_count + 2 * kStepCount);

  const Plan plan = GetValueOrThrow(Plan::Analyze(operands));
  EXPECT_GT(CountCancellationChecks(
                [&](const Context& context) { return plan.Multiply(operands, context).status(); }),
            1 + kStepCount);
}

TEST(CancellationTest, MultiStepTransposeIsComplete) {
  const CsrMatrix a = GetValueOrThrow(Generate(Stencil{.side = 170}));
  ASSERT_GT(a.nnz(), kStepElements);
  EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(a.Transposed()), a));
}

TEST(CancellationTest, Reordering) {
  const CsrMatrix mesh = GetValueOrThrow(Generate(Stencil{.side = 200}));
  for (const Reorder reorder : {Reorder::kRandom, Reorder::kBfs}) {
    const auto work = [&](const Context& context) {
      return ReorderMatrix(mesh, reorder, context).status();
    };
    EXPECT_GE(CountCancellationChecks(work), reorder == Reorder::kBfs ? 8 : 3) << Name(reorder);
  }
}

TEST(CancellationTest, MetisOrdersAGraphThatIsBisectedFirst) {
  const CsrMatrix mesh =
      GetValueOrThrow(
          ReorderMatrix(GetValueOrThrow(Generate(Stencil{.side = 205})), Reorder::kRandom))
          .matrix;
  const Reordered parts = GetValueOrThrow(ReorderMatrix(mesh, Reorder::kMetis));
  std::vector<int32_t> sorted = parts.rows;
  std::ranges::sort(sorted);
  EXPECT_EQ(std::ranges::adjacent_find(sorted), sorted.end());
  int64_t near_diagonal_count = 0;
  for (int64_t row = 0; row < mesh.rows(); ++row) {
    for (const int32_t column : parts.matrix.columns_of(row))
      near_diagonal_count += std::abs(column - row) < 300 ? 1 : 0;
  }
  EXPECT_GT(near_diagonal_count, mesh.nnz() * 9 / 10);
}

}  // namespace
}  // namespace sparsewire::testing
