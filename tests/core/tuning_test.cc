// Tests the parts of tuning whose results do not depend on time.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "core/base/random.h"
#include "core/spgemm/statistics.h"
#include "core/tuning/cases.h"
#include "core/tuning/load.h"
#include "core/tuning/nnls.h"
#include "core/tuning/spgemm.h"
#include "sparsewire/tune.h"
#include "tests/support/executors.h"
#include "tests/support/status_matchers.h"
#include "tests/support/value_or_throw.h"

namespace sparsewire::testing {
namespace {

TEST(TuningTest, FitIsNonNegativeAndIgnoresTimingsWithoutWeight) {
  const std::vector<Timing> timings = {
      {{1, 0, 1}, 2}, {{0, 1, 0}, 5}, {{2, 1, 2}, 9}, {{1, 0, 0}, 2}, {{1, 1, 1}, 1000, 0}};
  const kernels::CostFeatures coefficients = FitCostCoefficients(timings);
  EXPECT_NEAR(coefficients[0], 2, 0.01);
  EXPECT_NEAR(coefficients[1], 5, 0.01);
  EXPECT_NEAR(coefficients[2], 0, 0.01);
  EXPECT_GE(std::ranges::min(coefficients), 0);
}

// Returns a case with random statistics, on which no kernel has run.
CaseTiming MakeRandomCase(Random& random) {
  const auto sample = [&](int64_t bound) {
    return static_cast<double>(1 + random.NextBelow(bound));
  };
  const double entries = 100 * sample(30);
  const double products = entries * sample(30);
  const double outputs = products / sample(4);
  return {.args = {.b = {.rows = 9000, .cols = 9000, .nnz = 90000}, .tile_width = 2048},
          .statistics = {{.rows = 100,
                          .entries = entries,
                          .products = products,
                          .row_products = products / 100,
                          .span = sample(9000),
                          .outputs = outputs,
                          .panel_products = products,
                          .panel_updates = products,
                          .strip_outputs = outputs}},
          .nanoseconds = std::vector<double>(GetSpGEMMKernels().size())};
}

// The first kernel takes 2 or 6 ns for each product, depending on the condition. The last one that
// needs no mask takes twice that.
TEST(TuningTest, ProfilePredictsMeanOfConditionsDespiteDisturbedTiming) {
  const auto descriptors = GetSpGEMMKernels();
  size_t last = descriptors.size() - 1;
  while (descriptors[last].Requires(kernels::kMask)) --last;
  SpGEMMMeasurements measurements{.profile = {.cache_sizes = {1 << 15, 1 << 17}}};
  Random random(1, 0);
  for (const double product_nanoseconds : {2, 6}) {
    std::vector<CaseTiming>& timings = measurements.conditions.emplace_back();
    for (int i = 0; i < 60; ++i) {
      CaseTiming& timing = timings.emplace_back(MakeRandomCase(random));
      timing.nanoseconds[0] = product_nanoseconds * timing.statistics[0].products;
      timing.nanoseconds[last] = 2 * timing.nanoseconds[0];
    }
    timings[7].nanoseconds[0] *= 10;
  }
  const MachineProfile profile = FitSpGEMMProfile(measurements);
  ASSERT_EQ(profile.kernels.size(), 2);
  const CaseTiming unseen = MakeRandomCase(random);
  for (const auto& [index, expected] : {std::pair(size_t{0}, 4.0), {last, 8.0}}) {
    const kernels::CostFeatures features =
        SumCostFeatures(*descriptors[index].kernel, unseen, profile.cache_sizes);
    const auto* coefficients = profile.FindCoefficients(descriptors[index], ValueType::kF64);
    ASSERT_NE(coefficients, nullptr);
    EXPECT_NEAR(std::inner_product(features.begin(), features.end(), coefficients->begin(), 0.0) /
                    unseen.statistics[0].products,
                expected, 0.05 * expected);
  }
}

TEST(TuningTest, CasesAreCanonicalAndHaveProducts) {
  for (const TuningCase& tuning_case : GetTuningCases()) {
    SCOPED_TRACE(&tuning_case - GetTuningCases().data());
    const Operands operands = GenerateOperands(tuning_case, 1000);
    for (const CsrMatrix& matrix : {operands.a, operands.b, operands.mask.value_or(operands.a)}) {
      EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(CsrMatrix::Copy(matrix.view())), matrix));
    }
    EXPECT_GE(GetValueOrThrow(Estimate(operands, {.threads = 1})).products, 1000);
  }
}

TEST(TuningTest, SampleCountsTheOutputsOfLongRowsThatShareTheirFirstColumns) {
  constexpr int kBRowCount = 8;
  constexpr int kSharedCount = 64;
  constexpr int kRowLength = 300;
  std::vector<int64_t> b_offsets = {0};
  std::vector<uint32_t> b_columns;
  for (int row = 0; row < kBRowCount; ++row) {
    for (int i = 0; i < kRowLength; ++i) {
      b_columns.push_back(i < kSharedCount ? i : row * kRowLength + i);
    }
    b_offsets.push_back(std::ssize(b_columns));
  }
  const int64_t products = std::ssize(b_columns);
  const std::vector<double> values(products, 1);
  const std::array<int64_t, 2> a_offsets = {0, kBRowCount};
  // A has one row, whose columns are the first of B.
  const kernels::SpGEMMArguments args{
      .a = {1, kBRowCount, kBRowCount, a_offsets.data(), b_columns.data(), values.data()},
      .b = {kBRowCount, products, products, b_offsets.data(), b_columns.data(), values.data()},
      .products = products,
      .strip_products = &products};
  const double expected = kSharedCount + kBRowCount * (kRowLength - kSharedCount);
  EXPECT_NEAR(MeasureStatistics(args, {0, 1}, products).outputs / expected, 1, 0.4);
}

TEST(TuningTest, MeasurementRunsOnceIfPoolNeverStartsTheLoad) {
  ManualExecutor executor;
  const Context context{.executor = &executor};
  int measurement_count = 0;
  const auto load = [](int, int64_t) { ADD_FAILURE() << "the load ran after the measurement"; };
  EXPECT_TRUE(RunUnderLoad(ThreadGroup(context, 0), [&] { ++measurement_count; }, load).ok());
  executor.RunPendingTasks();
  EXPECT_EQ(measurement_count, 1);
}

TEST(TuningTest, ReportsIncreasingProgressUntilCancelled) {
  ThreadExecutor executor(2);
  for (const double cancelled_fraction : {0.0, 0.01}) {
    std::vector<double> fractions;
    const auto on_progress = [&](double fraction) {
      fractions.push_back(fraction);
      return fraction < cancelled_fraction ? absl::OkStatus() : absl::CancelledError("requested");
    };
    EXPECT_TRUE(HasStatus(Tune({.executor = &executor, .on_progress = on_progress}).status(),
                          absl::StatusCode::kCancelled, "requested"));
    EXPECT_TRUE(std::ranges::is_sorted(fractions));
    EXPECT_EQ(std::ranges::count(fractions, fractions.back()), 1);
  }
}

TEST(TuningTest, BuiltInProfileHasRowForEveryDistinctKernel) {
  for (const KernelDescriptor& descriptor : GetSpGEMMKernels()) {
    for (const ValueType type : {ValueType::kF32, ValueType::kF64}) {
      EXPECT_TRUE(IsDuplicateKernel(descriptor) ||
                  GetDefaultProfile().FindRow(descriptor.backend, descriptor.kernel->policy, type))
          << Name(descriptor.backend) << "/" << descriptor.kernel->policy << " " << Name(type);
    }
  }
}

// A feature without a name would be lost in a profile file.
TEST(TuningTest, EveryCostFeatureHasName) {
  Random random(2, 0);
  for (const KernelDescriptor& descriptor : GetSpGEMMKernels()) {
    const kernels::CostFeatures features =
        SumCostFeatures(*descriptor.kernel, MakeRandomCase(random), {1 << 15, 1 << 17});
    for (size_t i = descriptor.kernel->cost_terms.size(); i < features.size(); ++i) {
      EXPECT_EQ(features[i], 0) << descriptor.kernel->policy << " feature " << i;
    }
  }
}

}  // namespace
}  // namespace sparsewire::testing
