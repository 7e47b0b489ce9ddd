// Tests the CUDA backend through the public interface, on a GPU or on host threads.
#include <cmath>
#include <random>
#include <thread>

#include "sparsewire/plan.h"
#include "sparsewire/speedup_sampler.h"
#include "tests/core/cases.h"
#include "tests/cuda/fixture.h"
#include "tests/support/oracle.h"

namespace sparsewire::cuda {
namespace {

using enum absl::StatusCode;
using testing::IsProduct;
using testing::MakeVectors;
using testing::PrepareAndMultiply;

SpMMOptions ForcePolicy(const char* policy) {
  return {{.backend = Backend::kCuda, .policy = policy}};
}

CsrMatrix ToCsrOrThrow(const DenseMatrix& matrix) { return GetValueOrThrow(ToCsr(matrix.view())); }

TEST_F(CudaTest, SpMMMatchesTheReference) {
  std::mt19937 random(1);
  for (const ValueType type : {ValueType::kF32, ValueType::kF64}) {
    for (const int32_t vectors : {1, 2, 3, 4, 5, 8, 33, 130}) {
      const CsrMatrix a = MakeMixedRows(random, 20 + vectors, 70, 70, type);
      const DenseMatrix x = MakeVectors(a.cols(), vectors, type);
      for (const char* policy : kSpMMPolicyNames) {
        const DenseProduct y = PrepareAndMultiply(a, x, ForcePolicy(policy));
        EXPECT_EQ(y.report.backend, Backend::kCuda);
        EXPECT_EQ(y.report.policy, policy);
        EXPECT_EQ(testing::ToDoubles(y.matrix.values.view()), testing::MultiplyReference(a, x))
            << policy << " with " << vectors << " vectors";
      }
    }
  }
}

TEST_F(CudaTest, SpMMPoliciesGiveEqualBitsWithinTheErrorBound) {
  for (const ValueType type : {ValueType::kF32, ValueType::kF64}) {
    const CsrMatrix a = GetValueOrThrow(Generate(TopKAttention{61, 200, 60}, {type}));
    const CsrMatrix x_csr = GetValueOrThrow(Generate(Uniform{200, 9, 9}, {type}));
    const DenseMatrix x = GetValueOrThrow(ToDense(x_csr));
    const DenseMatrix expected = PrepareAndMultiply(a, x, kForcedSpMM).matrix;
    EXPECT_TRUE(IsProduct(ToCsrOrThrow(expected), {a, x_csr}));
    for (const char* policy : kSpMMPolicyNames) {
      EXPECT_TRUE(IsBitwiseEqual(PrepareAndMultiply(a, x, ForcePolicy(policy)).matrix, expected));
    }
  }
}

TEST_F(CudaTest, SpMMMultipliesInfinityOnlyByStoredEntries) {
  const CsrMatrix a = MakeSparse(2, {{{1, 2}}, {{0, 0}, {1, 2}}, {{0, 1}}, {}});
  const DenseMatrix x = GetValueOrThrow(ToDense(MakeDense({{kInf}, {4}})));
  for (const char* policy : kSpMMPolicyNames) {
    const std::vector<double> y = testing::ComputeResult(a, x, ForcePolicy(policy));
    EXPECT_TRUE(y[0] == 8 && std::isnan(y[1]) && y[2] == kInf && y[3] == 0) << policy;
  }
}

TEST_F(CudaTest, SpMMIteratesAndAcceptsEmptyOperands) {
  const CsrMatrix a = MakeRandomMatrix(30, 30, 3);
  const DenseMatrix x = MakeVectors(30, 3, ValueType::kF64);
  for (const int64_t iterations : {2, 3}) {
    const DenseProduct y = PrepareAndMultiply(a, x, {kForcedSpMM.layout, {iterations}});
    EXPECT_EQ(y.report.products, a.nnz() * 3 * iterations);
    EXPECT_EQ(testing::ToDoubles(y.matrix.values.view()),
              testing::ComputeResult(a, x, {{.backend = Backend::kScalar}, {iterations}}));
  }
  EXPECT_EQ(testing::ComputeResult(MakeSparse(30, {{}}), x, kForcedSpMM), std::vector<double>(3));
  EXPECT_TRUE(testing::ComputeResult(a, MakeVectors(30, 0, a.type()), kForcedSpMM).empty());
}

TEST_F(CudaTest, SpGEMMMatchesTheOracleWithEqualBitsAtEveryBlockSize) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 24; ++trial) {
    const ValueType type = trial % 2 == 0 ? ValueType::kF32 : ValueType::kF64;
    const auto draw_matrix = [&](int32_t rows, int32_t cols) {
      return testing::WithRandomValues(random, MakeMixedRows(random, rows, cols, 30, type), type,
                                       /*exact=*/false);
    };
    const Operands operands{draw_matrix(1 + trial, 40), draw_matrix(40, 1 + 22 * trial)};
    runtime_->max_block_work = int64_t{1} << 20;
    const Product product = GetValueOrThrow(SpGEMM(operands, kForcedSpGEMM));
    EXPECT_EQ(product.report.backend, Backend::kCuda);
    EXPECT_TRUE(IsProduct(product.matrix, operands)) << trial;
    const ProductSize size = GetValueOrThrow(Estimate(operands, kForcedSpGEMM));
    EXPECT_EQ(product.report.products, size.products);
    EXPECT_EQ(product.report.nnz, size.result.nnz);
    runtime_->max_block_work = 1 + 40 * trial;
    const auto stream = GetValueOrThrow(ProductStream::Open(operands, kForcedSpGEMM));
    EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(testing::CollectStream(*stream)), product.matrix));
  }
}

TEST_F(CudaTest, SpGEMMHandlesSpecialValuesAndShapes) {
  constexpr int32_t kLastColumn = kMaxCols - 1;
  for (const Operands& operands : std::vector<Operands>{
           {MakeDense({{2, -1}}), MakeDense({{3}, {6}})},
           {MakeDense({{kInf, 2}}), MakeSparse(1, {{}, {{0, 4}}})},
           {MakeDense({{kInf, 2}}), MakeDense({{0}, {4}})},
           {MakeSparse(0, {{}, {}}), MakeSparse(3, {})},
           {MakeSparse(2, {}), MakeIdentity(2)},
           {MakeSparse(2, {{{0, 3}}}), MakeSparse(1, {{}, {{0, 5}}})},
           {MakeOnes(3, 2), MakeSparse(kMaxCols, {{{kLastColumn, 1}}, {{7, 2}, {kLastColumn, 3}}})},
       }) {
    EXPECT_TRUE(IsProduct(GetValueOrThrow(SpGEMM(operands, kForcedSpGEMM)).matrix, operands));
  }
  const CsrMatrix identity = MakeIdentity(140'000);  // More rows than one block has.
  const UnsortedProduct square =
      GetValueOrThrow(SpGEMMUnsorted({identity, identity}, kForcedSpGEMM));
  EXPECT_TRUE(IsBitwiseEqual(testing::SortRows(square), identity));
}

TEST_F(CudaTest, StreamEncodesSlicesOfBoundedSize) {
  const auto stream =
      GetValueOrThrow(ProductStream::Open({MakeOnes(600, 1), MakeOnes(1, 500)}, kForcedSpGEMM));
  stream->SetBlockEncoder([](const RowBlock& block) { return std::to_string(block.row_ends[0]); });
  int64_t row_count = 0;
  while (const std::optional<RowBlock> block = GetValueOrThrow(stream->Next())) {
    EXPECT_EQ(block->encoded, "500");
    EXPECT_LE(block->columns.size(), 131072);
    row_count += std::ssize(block->row_ends);
    EXPECT_EQ(block->row_ends.back(), 500 * row_count);
  }
  EXPECT_EQ(stream->shape(), (Shape{600, 500, 300'000}));
}

TEST_F(CudaTest, ResultIsCountedIfItsUpperBoundIsNotAdmitted) {
  const CsrMatrix a = GetValueOrThrow(Generate(Blocks{64, 64, 4, 1}));
  const Shape result = GetValueOrThrow(Estimate({a, a})).result;
  int64_t limit_bytes = result.bytes();
  const Context context{.admit = [&](int64_t bytes) {
    return bytes <= limit_bytes ? absl::OkStatus() : absl::ResourceExhaustedError("limit");
  }};
  EXPECT_TRUE(IsProduct(GetValueOrThrow(SpGEMM(a, a, kForcedSpGEMM, context)).matrix, {a, a}));
  --limit_bytes;
  EXPECT_TRUE(HasStatus(SpGEMM(a, a, kForcedSpGEMM, context), kResourceExhausted,
                        "the result has 256 entries"));
}

TEST_F(CudaTest, UnsupportedRequestsAreRejectedByNameOrRunOnTheCpu) {
  SetTransferCost(1e-9);
  const CsrMatrix a = MakeRandomMatrix(20, 20, 4);
  const CsrMatrix integers = GetValueOrThrow(a.As(ValueType::kI8));
  for (auto [name, operands, options] :
       std::vector<std::tuple<const char*, Operands, SpGEMMOptions>>{
           {"a third factor", {.a = integers, .b = integers, .third = integers}, {}},
           {"a mask", {.a = a, .b = a, .mask = a}, {}},
           {"an addend", {.a = a, .b = a, .addend = a}, {}},
           {"types f64 and i8", {a, integers}, {}},
           {"transpose_b", {a, a}, {.transpose_b = true}},
           {"semiring", {a, a}, {.semiring = Semiring::kMinPlus}},
           {"top_k", {a, a}, {.top_k = 2}},
           {"\"tiled\"", {a, a}, {.policy = "tiled"}},
       }) {
    const Product product = GetValueOrThrow(SpGEMM(operands, options));
    EXPECT_NE(product.report.backend, Backend::kCuda) << name;
    EXPECT_TRUE(IsProduct(product.matrix, operands, options)) << name;
    options.backend = Backend::kCuda;
    EXPECT_TRUE(HasStatus(SpGEMM(operands, options), kInvalidArgument, "cuda", name));
  }
  EXPECT_TRUE(HasStatus(Plan::Analyze({a, a}, kForcedSpGEMM), kInvalidArgument, "cuda", "a plan"));
  EXPECT_TRUE(HasStatus(SpGEMM(a, MakeIdentity(3)), kInvalidArgument, "dimension mismatch"));

  const DenseMatrix x = MakeVectors(20, 4, a.type());
  for (auto [name, options] : std::vector<std::pair<const char*, SpMMOptions>>{
           {"transpose_a", {{.transpose_a = true}}},
           {"reorder", {{.reorder = Reorder::kBfs}}},
           {"tile_width", {{.tile_width = 16}}},
           {"\"sliced\"", {{.policy = "sliced"}}},
           {"alpha", {.run = {.alpha = 2}}},
           {"split", {.run = {.split = Split::kRows}}},
       }) {
    EXPECT_NE(PrepareAndMultiply(a, x, options).report.backend, Backend::kCuda) << name;
    options.layout.backend = Backend::kCuda;
    EXPECT_TRUE(HasStatus(SpMM(a, x.view(), options), kInvalidArgument, "cuda", name));
  }
}

TEST_F(CudaTest, PlanDoesNotIgnoreAnAddend) {
  SetTransferCost(1e-9);
  const CsrMatrix a = MakeIdentity(1);
  const DenseMatrix x = GetValueOrThrow(ToDense(MakeDense({{3}})));
  DenseMatrix y(x.shape());
  const auto multiply = [&](Backend backend) {
    return GetValueOrThrow(SpMMPlan::Prepare(a, x.shape(), {.backend = backend}))
        .Multiply(x.view(), y.mutable_view(), {}, {}, x.view());
  };
  EXPECT_TRUE(HasStatus(multiply(Backend::kCuda), kInvalidArgument, "cuda", "an addend"));
  EXPECT_NE(GetValueOrThrow(multiply(Backend::kAuto)).backend, Backend::kCuda);
  EXPECT_EQ(y.values.view().as<double>()[0], 6);
}

TEST_F(CudaTest, AutoCountsTransfers) {
  const CsrMatrix a = MakeRandomMatrix(50, 50, 2, ValueType::kF64);
  const DenseMatrix x = MakeVectors(50, 8, a.type());
  const auto run_spmm = [&](int64_t iterations) {
    return GetValueOrThrow(SpMM(a, x.view(), {.run = {iterations}})).report;
  };
  SetTransferCost(1e-3);
  EXPECT_EQ(run_spmm(1).backend, Backend::kCuda);
  EXPECT_TRUE(Contains(GetValueOrThrow(SpGEMM(a, a)).report.reason, "including transfers"));
  SetTransferCost(1);  // One SpMM transfers 8008 bytes for 800 products.
  EXPECT_NE(run_spmm(10).backend, Backend::kCuda);
  EXPECT_EQ(run_spmm(11).backend, Backend::kCuda);
  EXPECT_NE(GetValueOrThrow(SpGEMM(a, a)).report.backend, Backend::kCuda);
  SetTransferCost(1e-3);
  runtime_->costs.serial.seconds_per_unit = 1000;
  EXPECT_NE(run_spmm(1).backend, Backend::kCuda);
}

TEST_F(CudaTest, AutoSelectsOuterOnlyIfRowsShareColumns) {
  SetTransferCost(1e-9);
  runtime_->costs.f64.device_spmm = {{{{}, {0, 0.3}}, {{}, {0, 0.1}}, {{}, {0, 0.2}}}};
  const DenseMatrix x = MakeVectors(400, 8, ValueType::kF64);
  EXPECT_EQ(PrepareAndMultiply(MakeRandomMatrix(40, 400, 4), x).report.policy, "gustavson");
  EXPECT_EQ(PrepareAndMultiply(MakeOnes(40, 400), x).report.policy, "outer");
}

// A server prepares with the policy `csr` first.
TEST_F(CudaTest, ReselectedPlanUsesTheDeviceOnlyForAnUntransformedMatrix) {
  SetTransferCost(1e-9);
  const CsrMatrix a = MakeRandomMatrix(20, 20, 4);
  const DenseMatrix x = MakeVectors(20, 4, a.type());
  for (const Reorder reorder : {Reorder::kNone, Reorder::kRandom}) {
    const SpMMPlan csr_plan =
        GetValueOrThrow(SpMMPlan::Prepare(a, x.shape(), {.policy = "csr", .reorder = reorder}));
    DenseMatrix y(x.shape());
    const SpMMReport report = GetValueOrThrow(
        GetValueOrThrow(csr_plan.ReselectKernel()).Multiply(x.view(), y.mutable_view()));
    EXPECT_EQ(report.backend == Backend::kCuda, reorder == Reorder::kNone);
    EXPECT_EQ(testing::ToDoubles(y.values.view()), testing::MultiplyReference(a, x));
  }
}

TEST_F(CudaTest, ReportsNameTheDeviceAndGiveTransfersAndSpeedups) {
  const CsrMatrix a = MakeRandomMatrix(50, 50, 5);
  const DenseMatrix x = MakeVectors(50, 8, a.type());
  SpeedupSampler sampler;
  const Context context{.sampler = &sampler};
  for (const Baseline baseline : {Baseline::kSampled, Baseline::kFull}) {
    const SpMMReport spmm =
        PrepareAndMultiply(a, x, {kForcedSpMM.layout, {.baseline = baseline}}, context).report;
    const Report spgemm =
        GetValueOrThrow(SpGEMM(a, a, {.backend = Backend::kCuda, .baseline = baseline}, context))
            .report;
    for (const Report* report : std::vector<const Report*>{&spmm, &spgemm}) {
      EXPECT_EQ(report->device, GetDeviceDescription());
      EXPECT_GT(report->transfer_seconds, 0);
      EXPECT_GT(report->compute_seconds(), 0);
      EXPECT_EQ(report->speedup.has_value(), baseline == Baseline::kFull);
      EXPECT_EQ(report->estimated_speedup.has_value(), baseline != Baseline::kFull);
    }
  }
}

TEST_F(CudaTest, CancellationIsNotRepeatedOnTheCpu) {
  SetTransferCost(1e-9);
  runtime_->max_block_work = 10;
  const CsrMatrix a = MakeIdentity(50);
  int cancellation_count = 0;
  const Context context{.on_progress = [&](double fraction) {
    cancellation_count += fraction > 0.5 ? 1 : 0;
    return fraction > 0.5 ? absl::InternalError("stop") : absl::OkStatus();
  }};
  EXPECT_TRUE(HasStatus(SpGEMM(a, a, {}, context), kInternal, "stop"));
  EXPECT_TRUE(HasStatus(SpMM(a, MakeVectors(50, 1, a.type()).view(), {.run = {10}}, context),
                        kInternal, "stop"));
  EXPECT_EQ(cancellation_count, 2);
}

TEST_F(CudaTest, ConcurrentCallsShareOneDeviceCopy) {
  const CsrMatrix a = MakeRandomMatrix(60, 60, 6).Prepared();
  const DenseMatrix x = MakeVectors(60, 5, a.type());
  const testing::Oracle oracle({a, a}, {});
  std::vector<std::jthread> threads;
  for (const char* policy : {"inner", "gustavson", "inner", "gustavson"}) {
    threads.emplace_back([&, policy] {
      EXPECT_EQ(testing::ComputeResult(a, x, ForcePolicy(policy)),
                testing::MultiplyReference(a, x));
      EXPECT_TRUE(oracle.Matches(GetValueOrThrow(SpGEMM(a, a, kForcedSpGEMM)).matrix));
    });
  }
  threads.clear();
  EXPECT_EQ(runtime_->cached_bytes, a.shape().bytes());
  a.EvictCachedForms();
  EXPECT_EQ(runtime_->cached_bytes, 0);
}

}  // namespace
}  // namespace sparsewire::cuda
