// Tests the speedup estimate of calls that were not measured.
#include <gtest/gtest.h>

#include "core/dispatch/registry.h"
#include "sparsewire/plan.h"
#include "sparsewire/speedup_sampler.h"
#include "sparsewire/spgemm.h"
#include "sparsewire/spmm.h"
#include "tests/support/executors.h"
#include "tests/support/matrices.h"

namespace sparsewire::testing {
namespace {

using Prediction = SpeedupSampler::Prediction;

TEST(SpeedupEstimateTest, MeasurementsCorrectOnlyTheirOwnKernelAndType) {
  SpeedupSampler sampler;
  sampler.RecordMeasurement({"tiled", ValueType::kF32, 1000, 2}, 3);
  EXPECT_NEAR(sampler.EstimateSpeedup({"tiled", ValueType::kF32, 5000, 4}).speedup, 6, 1e-9);
  EXPECT_EQ(sampler.EstimateSpeedup({"tiled", ValueType::kF64, 1000, 2}).speedup, 2);
  EXPECT_EQ(sampler.EstimateSpeedup({"expand", ValueType::kF32, 1000, 2}).speedup, 2);
}

TEST(SpeedupEstimateTest, SimilarCallsHaveTheMostWeight) {
  const Prediction small{.products = 10'000, .modelled_speedup = 2};
  const Prediction large{.products = 10'000'000, .modelled_speedup = 2};
  SpeedupSampler sampler;
  sampler.RecordMeasurement(small, 1);
  sampler.RecordMeasurement(large, 3);
  EXPECT_NEAR(sampler.EstimateSpeedup(small).speedup, 1, 0.01);
  EXPECT_NEAR(sampler.EstimateSpeedup(large).speedup, 3, 0.01);
}

TEST(SpeedupEstimateTest, ErrorComparesRecentMeasurementsWithTheirEstimates) {
  SpeedupSampler sampler;
  sampler.RecordMeasurement({}, 2);
  EXPECT_FALSE(sampler.EstimateSpeedup({}).error);
  sampler.RecordMeasurement({}, 2.5);
  EXPECT_NEAR(sampler.EstimateSpeedup({}).error.value(), 0.25, 1e-9);
  for (int i = 0; i < 100; ++i) sampler.RecordMeasurement({}, 4);
  EXPECT_NEAR(sampler.EstimateSpeedup({}).speedup, 4, 1e-9);
  EXPECT_NEAR(sampler.EstimateSpeedup({}).error.value(), 0, 1e-9);
}

TEST(SpeedupEstimateTest, ARepeatedProductIsEstimatedAsItWasMeasured) {
  const CsrMatrix a = MakeRandomMatrix(300, 300, 10);
  const DenseMatrix x = MakeRandomVectors(300, 4);
  SpeedupSampler sampler;
  const Context context{.sampler = &sampler};
  const auto expect_estimate_equals_measurement = [](const auto& multiply) {
    const auto measured = GetValueOrThrow(multiply(Baseline::kFull)).report;
    EXPECT_FALSE(measured.estimated_speedup);
    const auto estimated = GetValueOrThrow(multiply(Baseline::kNone)).report;
    EXPECT_FALSE(estimated.speedup);
    EXPECT_NEAR(estimated.estimated_speedup.value() / measured.speedup.value().ratio, 1, 1e-9);
  };
  expect_estimate_equals_measurement(
      [&](Baseline baseline) { return SpGEMM(a, a, {.baseline = baseline}, context); });
  expect_estimate_equals_measurement([&](Baseline baseline) {
    return SpMM(a, x.view(), {.run = {.iterations = 40, .baseline = baseline}}, context);
  });
  EXPECT_FALSE(GetValueOrThrow(SpGEMM(a, a)).report.estimated_speedup);
}

// Plans have index maps for rows of 10 entries, and run kernels for rows of 60.
TEST(SpeedupEstimateTest, APlanIsEstimatedAsAnEqualOneWasMeasured) {
  for (const int64_t row_length : {10, 60}) {
    const CsrMatrix a = MakeRandomMatrix(100, 100, row_length);
    ThreadExecutor executor(2);
    SpeedupSampler sampler;
    const Context context{.executor = &executor, .sampler = &sampler};
    const auto multiply = [&](Baseline baseline) {
      const Plan plan = GetValueOrThrow(Plan::Analyze({a, a}, {.baseline = baseline}, context));
      return GetValueOrThrow(plan.Multiply(Operands{a, a}, context)).report;
    };
    EXPECT_GT(multiply(Baseline::kNone).estimated_speedup.value(), 0);
    const Report measured = multiply(Baseline::kFull);
    EXPECT_FALSE(measured.estimated_speedup);
    EXPECT_NEAR(
        multiply(Baseline::kNone).estimated_speedup.value() / measured.speedup.value().ratio, 1,
        1e-9);
  }
}

TEST(SpeedupEstimateTest, TheFirstUseOfIndexMapsIsSampledIfRvvIsForced) {
  const CsrMatrix a = MakeRandomMatrix(100, 100, 4);
  for (const Operands& operands : {Operands{a, a}, Operands{.a = a, .b = a, .third = a}}) {
    SpeedupSampler sampler;
    const Context context{.sampler = &sampler};
    EXPECT_NE(GetValueOrThrow(Plan::Analyze(operands)).report().backend, Backend::kRvv);
    const SpGEMMOptions options{.backend = GetKernelTable(Backend::kAuto).backend};
    const Plan plan = GetValueOrThrow(Plan::Analyze(operands, options, context));
    const Product product = GetValueOrThrow(plan.Multiply(operands, context));
    EXPECT_EQ(product.report.speedup.has_value(), product.report.backend == Backend::kRvv);
    EXPECT_NE(product.report.speedup.has_value(), product.report.estimated_speedup.has_value());
    EXPECT_TRUE(IsBitwiseEqual(product.matrix, GetValueOrThrow(plan.Multiply(operands)).matrix));
  }
}

TEST(SpeedupEstimateTest, WithoutMeasurementsTheCostModelComparesWithTheBestScalarKernel) {
  const CsrMatrix a = MakeRandomMatrix(300, 300, 10);
  const auto estimate = [&](const char* policy) {
    SpeedupSampler sampler;
    const SpGEMMOptions options{.backend = Backend::kScalar, .policy = policy};
    return GetValueOrThrow(SpGEMM(a, a, options, {.sampler = &sampler})).report.estimated_speedup;
  };
  EXPECT_EQ(estimate("auto"), 1);
  EXPECT_LT(estimate("blocked").value(), 1);  // Random rows have no blocks.
}

}  // namespace
}  // namespace sparsewire::testing
