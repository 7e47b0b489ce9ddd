// Tests how SpMM selects its configuration, and that each option is obeyed or rejected by name.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/spmm/selection.h"
#include "core/tuning/spmm.h"
#include "tests/core/spmm_support.h"
#include "tests/support/matrices.h"
#include "tests/support/status_matchers.h"

namespace sparsewire::testing {
namespace {

using enum absl::StatusCode;

// Checks the result of SpMM() with `options`, and that its report shows every forced value.
void ExpectObeyedOrRejected(const CsrMatrix& a, const DenseMatrix& x,
                            const SpMMLayoutOptions& options) {
  SCOPED_TRACE(absl::StrCat(a.rows(), "x", a.cols(), " ", options.policy, " ", options.block_rows,
                            "x", options.block_cols, " tile_width ", options.tile_width, " ",
                            Name(options.stationary), " ", Name(options.reorder)));
  const absl::StatusOr<DenseProduct> y = SpMM(a, x.view(), {options});
  if (options.policy == "csr" &&
      (options.tile_width != 0 || options.stationary != Stationary::kAuto)) {
    const char* name = options.tile_width != 0 ? "tile_width" : "stationary";
    EXPECT_TRUE(HasStatus(y, kInvalidArgument, name, "policy csr"));
    return;
  }
  ASSERT_TRUE(y.ok()) << y.status();
  EXPECT_EQ(ToDoubles(y->matrix.values.view()), MultiplyReference(a, x));
  const SpMMReport& report = y->report;
  EXPECT_TRUE(options.backend == Backend::kAuto || report.backend == options.backend);
  EXPECT_TRUE(options.policy == "auto" || report.policy == options.policy);
  EXPECT_TRUE(options.block_rows == 0 || report.block_rows == options.block_rows);
  EXPECT_TRUE(options.block_cols == 0 || report.block_cols == options.block_cols);
  EXPECT_EQ(report.reorder, options.reorder);
  if (options.tile_width != 0 && options.tile_width < a.cols()) {
    EXPECT_EQ(report.tile_width, options.tile_width);
  }
  if (options.stationary != Stationary::kAuto && a.rows() >= 6) {  // The report lacks this field.
    const spmm::SpMMConfig config =
        GetValueOrThrow(spmm::SelectConfig(a, x.cols, options, GetDefaultProfile(), 1)).config;
    EXPECT_TRUE(config.needs_layout());
    EXPECT_EQ(config.stationary, options.stationary);
  }
}

TEST(SpMMOptionsTest, EveryCombinationIsObeyedOrRejectedByName) {
  std::vector<SpMMLayoutOptions> kernels = ListAllKernelOptions();
  kernels.insert(
      kernels.end(),
      {{}, {.policy = "blocked"}, {.policy = "outer"}, {.block_rows = 4}, {.block_cols = 3}});
  int trial = 0;
  // The first three matrices are smaller than some of the register blocks.
  for (const CsrMatrix& a : {MakeDense({{1, 2, 3, 4, 5}}), MakeDense({{1}, {2}, {3}}),
                             MakeDense({{1, 2}, {3, 4}}), MakeRandomMatrix(9, 20, 3)}) {
    for (SpMMLayoutOptions options : kernels) {
      for (const int64_t tile_width : {0, 1, 16}) {
        for (size_t i = 0; i < Names<Stationary>::kNames.size(); ++i) {
          options.tile_width = tile_width;
          options.stationary = static_cast<Stationary>(i);
          options.reorder = static_cast<Reorder>(++trial / 5 % Names<Reorder>::kNames.size());
          ExpectObeyedOrRejected(a, MakeVectors(a.cols(), trial % 7 < 3 ? 1 : 19, a.type()),
                                 options);
        }
      }
    }
  }
}

TEST(SpMMOptionsTest, IteratesMatrixSmallerThanForcedBlock) {
  const CsrMatrix a = MakeDense({{1, 2}, {0, 3}});
  const DenseMatrix x = MakeVectors(2, 2, ValueType::kF32);
  const std::vector<double> expected = MultiplyReference(a, MultiplyReference(a, x), 2);
  for (const SpMMLayoutOptions& options : ListAllKernelOptions()) {
    EXPECT_EQ(ComputeResult(a, x, {options, {.iterations = 2}}), expected) << options.policy;
  }
}

TEST(SpMMOptionsTest, RejectsTileWidthThatLeavesMostTilesEmpty) {
  const CsrMatrix a = MakeSparse(1 << 20, {{{0, 1}}});
  const auto prepare = [&](int64_t tile_width) {
    return SpMMPlan::Prepare(a, {a.cols(), 1}, {.tile_width = tile_width});
  };
  EXPECT_TRUE(HasStatus(prepare(16), kInvalidArgument, "tile_width (16)", "at least 17"));
  EXPECT_TRUE(HasStatus(prepare(-1), kInvalidArgument, "tile_width is -1"));
}

TEST(SpMMOptionsTest, RejectsTileWidthBeyond32BitOffsets) {
  const CsrMatrix a = MakeSparse(1 << 20, {{{0, 1}}});
  const SpMMLayoutOptions options{.tile_width = 1 << 19, .stationary = Stationary::kOutput};
  EXPECT_TRUE(HasStatus(SpMMPlan::Prepare(a, {a.cols(), 1024}, options), kInvalidArgument,
                        "tile_width (524288)", "at most 262144"));
}

TEST(SpMMOptionsTest, RejectsBlockSizeOfAnotherPolicy) {
  for (const char* policy : {"csr", "inner", "sliced", "gustavson", "outer"}) {
    EXPECT_TRUE(HasStatus(
        GetSpMMResultShape({9, 9}, {9, 1}, {{.policy = policy, .block_rows = 2, .block_cols = 2}}),
        kInvalidArgument, policy, "2x2", "block_rows"));
  }
}

TEST(SpMMSelectionTest, SelectsBlockSizeThatMatchesMatrix) {
  const CsrMatrix blocks =
      GetValueOrThrow(Generate(Blocks{300, 300, 3, 12}, {.type = ValueType::kF32}));
  const CsrMatrix scattered =
      GetValueOrThrow(Generate(Uniform{300, 300, 6}, {.type = ValueType::kF32}));
  const DenseMatrix x = MakeVectors(300, 1, ValueType::kF32);
  const SpMMReport report = PrepareAndMultiply(blocks, x).report;
  EXPECT_EQ(report.block_rows, 3);
  EXPECT_LT(report.fill, 1.5);
  EXPECT_EQ(PrepareAndMultiply(scattered, x).report.policy, "sliced");
}

TEST(SpMMSelectionTest, BuildsLayoutOnlyIfAmortized) {
  const CsrMatrix a = MakeIdentity(9000);
  const DenseMatrix x = MakeVectors(9000, 1, ValueType::kF64);
  int64_t reserved_bytes = 0;
  const Context counting_context{.admit = [&](int64_t bytes) {
    reserved_bytes += bytes;
    return absl::OkStatus();
  }};
  const DenseProduct single_use = GetValueOrThrow(SpMM(a, x.view(), {}, counting_context));
  EXPECT_EQ(single_use.report.policy, "csr");
  EXPECT_EQ(ToDoubles(single_use.matrix.values.view()), ToDoubles(x.values.view()));
  EXPECT_EQ(reserved_bytes, single_use.matrix.shape().bytes());
  EXPECT_NE(GetValueOrThrow(SpMM(a, x.view(), {{}, {.iterations = 40}})).report.policy, "csr");
  EXPECT_NE(PrepareAndMultiply(a, x).report.policy, "csr");
}

TEST(SpMMSelectionTest, SelectsCheapestKernelOfProfile) {
  const CsrMatrix a = MakeIdentity(40);
  const DenseMatrix x = MakeVectors(40, 1, ValueType::kF32);
  for (const SpMMKernelDescriptor& cheapest : GetSpMMKernels()) {
    if (IsMultiVectorPolicy({.policy = cheapest.kernel->policy})) continue;
    MachineProfile profile = GetProfile({});
    profile.kernels = {{cheapest.backend, GetInstructionRowName(cheapest), {}},
                       {cheapest.backend, GetTrafficRowName(cheapest), {}}};
    for (const SpMMKernelDescriptor& descriptor : GetSpMMKernels()) {
      profile.kernels.push_back({descriptor.backend, GetInstructionRowName(descriptor), {1e3}});
    }
    const SpMMReport report = PrepareAndMultiply(a, x, {}, {.profile = &profile}).report;
    EXPECT_EQ(report.policy, cheapest.kernel->policy);
    EXPECT_EQ(report.block_rows, cheapest.kernel->block_rows);
    EXPECT_EQ(report.block_cols, cheapest.kernel->block_cols);
  }
}

TEST(SpMMSelectionTest, EveryKernelHasDefaultAndMeasuredCoefficients) {
  MachineProfile measured{.tile_bytes = 512};
  ASSERT_TRUE(spmm::MeasureCostModels({}, measured).ok());
  for (const SpMMKernelDescriptor& descriptor : GetSpMMKernels()) {
    if (descriptor.kernel->lane_mapping == kernels::spmm::LaneMapping::kCsr) continue;
    for (const std::string& row :
         {GetInstructionRowName(descriptor), GetTrafficRowName(descriptor)}) {
      const auto has_key = [&](const KernelCostModel& model) {
        return model.backend == descriptor.backend && model.policy == row;
      };
      EXPECT_EQ(std::ranges::count_if(measured.kernels, has_key), 1) << row;
      for (const MachineProfile& profile : {MachineProfile(), measured}) {
        EXPECT_TRUE(std::isnormal(
            EstimateSpMMRowNanoseconds(profile, descriptor.backend, row, {1, 1, 1, 1})))
            << row;
      }
    }
  }
}

}  // namespace
}  // namespace sparsewire::testing
