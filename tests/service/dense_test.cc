// Tests SpMM through the client and a real server.
#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"
#include "tests/service/fixture.h"

namespace sparsewire {
namespace {

using enum absl::StatusCode;
using enum ValueType;

::testing::AssertionResult MatchesLocalResult(const absl::StatusOr<DenseProduct>& remote,
                                              const CsrMatrix& a, const DenseMatrix& x,
                                              const SpMMOptions& options = {}) {
  if (!remote.ok()) return ::testing::AssertionFailure() << remote.status();
  const DenseProduct local = GetValueOrThrow(
      SpMM(a, x.view(), {{.transpose_a = options.layout.transpose_a}, {options.run.iterations}}));
  return ::testing::AssertionResult(IsBitwiseEqual(remote->matrix, local.matrix) &&
                                    remote->report.products == local.report.products)
         << "the results differ";
}

double GetPreparationCount(const Service& service) {
  return service.server.ReadMetric("sparsewire_prepare_seconds_count");
}

TEST(DenseTest, ReturnsTheExpectedResultAndAReport) {
  const CsrMatrix a = MakeCsr(2, {0, 2, 3}, {0, 1, 1}, {1, 2, 3});
  const std::vector<double> x = {1, 10, 2, 20};
  const auto [y, report] =
      GetValueOrThrow(GetSharedService().client.SpMM(a, {2, 2, x}, {.run = {.iterations = 2}}));
  EXPECT_EQ(y.shape(), (DenseShape{2, 2, kF64}));
  EXPECT_TRUE(std::ranges::equal(y.values.view().as<double>(), std::vector{17, 170, 18, 180}));
  EXPECT_EQ(report.products, 12);
  EXPECT_EQ(report.vectors, 2);
  EXPECT_EQ(report.iterations, 2);
  EXPECT_GT(report.prepare_multiplies(), 0);
  for (const Phase phase : {Phase::kQueue, Phase::kReceive, Phase::kMultiply, Phase::kSend}) {
    EXPECT_GT(report.seconds(phase), 0) << Name(phase);
  }
}

TEST(DenseTest, TransfersEmptyAndMultiMessageOperands) {
  const Client& client = GetSharedService().client;
  const CsrMatrix a = MakeRandomMatrix(40'000, 50'000, 2);
  for (const DenseMatrix& x : {DenseMatrix({50'000, 0}), MakeRandomVectors(50'000, 16)}) {
    EXPECT_TRUE(MatchesLocalResult(client.SpMM(a, x.view()), a, x));
  }
  const CsrMatrix empty = MakeCsr(0, {0, 0, 0}, {}, {});
  const DenseMatrix empty_x({0, 3});
  EXPECT_TRUE(MatchesLocalResult(client.SpMM(empty, empty_x.view()), empty, empty_x));
}

TEST(DenseTest, RandomOptionsMatchTheLocalResult) {
  const Client& client = GetSharedService().client;
  const std::vector<KernelInfo> kernels = GetValueOrThrow(client.Info()).spmm_kernels;
  ASSERT_FALSE(kernels.empty());
  std::mt19937 random(1);
  const auto draw_below = [&](int limit) { return static_cast<int>(random() % limit); };
  for (size_t iteration = 0; iteration < 120; ++iteration) {
    const KernelInfo& kernel = kernels[iteration % kernels.size()];
    SCOPED_TRACE(
        absl::StrCat("iteration ", iteration, ": ", Name(kernel.backend), " ", kernel.policy));
    const auto type = static_cast<ValueType>(draw_below(3));
    const bool has_tiles = kernel.policy != "csr";  // `csr` rejects tile_width and stationary.
    const SpMMOptions options{
        .layout = {.transpose_a = draw_below(2) == 0,
                   .backend = kernel.backend,
                   .policy = kernel.policy,
                   .tile_width = draw_below(has_tiles ? 2 : 1) * 16,
                   .reorder = static_cast<Reorder>(draw_below(4)),
                   .stationary = static_cast<Stationary>(draw_below(has_tiles ? 4 : 1))},
        .run = {.iterations = type == kI8 ? 1 : 1 + draw_below(2),
                .split = static_cast<Split>(draw_below(2)),
                .threads = draw_below(3)}};
    const int rows = 10 + draw_below(60);
    const int cols = options.run.iterations > 1 ? rows : 10 + draw_below(60);
    const CsrMatrix a =
        MakeRandomMatrix(rows, cols, 5, draw_below(4) == 0 ? kPattern : type, iteration);
    const DenseMatrix x =
        MakeRandomVectors(options.layout.transpose_a ? rows : cols, 1 + draw_below(9), type);
    const Operand operand = draw_below(2) == 0 ? Operand(a) : GetValueOrThrow(client.Store(a));
    const auto y = client.SpMM(operand, x.view(), options);
    ASSERT_TRUE(MatchesLocalResult(y, a, x, options));
    EXPECT_EQ(y->report.backend, kernel.backend);
    EXPECT_EQ(y->report.policy, kernel.policy);
    EXPECT_EQ(y->report.reorder, options.layout.reorder);
  }
}

TEST(DenseTest, ReturnsTheSameErrorsAsTheLibrary) {
  const Client& client = GetSharedService().client;
  const CsrMatrix a = MakeRandomMatrix(3, 4, 2);
  const DenseMatrix x = MakeRandomVectors(4, 2);
  const std::vector<std::pair<DenseView, SpMMOptions>> cases = {
      {x.view(), {.layout = {.transpose_a = true}}},
      {x.view(), {.run = {.iterations = 2}}},
      {x.view(), {.run = {.iterations = 0}}},
      {{4, 3, x.values.view()}, {}},
      {{4, 0, Values()}, {}}};
  for (const auto& [view, options] : cases) {
    const absl::Status local = SpMM(a, view, options).status();
    EXPECT_FALSE(local.ok());
    EXPECT_EQ(client.SpMM(a, view, options).status(), local);
  }
  const Client limited_client = GetValueOrThrow(
      Client::Connect(GetSharedService().server.address(), {.max_result_bytes = 47}));
  EXPECT_TRUE(
      HasStatus(limited_client.SpMM(a, x.view()), kResourceExhausted, "the result has 48 bytes"));
}

TEST(DenseTest, AStoredMatrixIsSentAndPreparedOnce) {
  const Service service;
  const CsrMatrix a = MakeRandomMatrix(2000, 2000, 8, kF32);
  const StoredMatrix stored = GetValueOrThrow(service.client.Store(a));
  const SpMMOptions options{.layout = {.reorder = Reorder::kBfs}};
  const int64_t initial_sent_bytes = service.client.traffic().sent_bytes;
  std::vector<double> prepare_seconds;
  for (const int seed : {1, 2, 3}) {
    const DenseMatrix x = MakeRandomVectors(2000, 1, kF32, seed);
    const auto y = service.client.SpMM(stored, x.view(), options);
    ASSERT_TRUE(MatchesLocalResult(y, a, x));
    prepare_seconds.push_back(y->report.prepare_seconds);
  }
  EXPECT_NEAR(service.client.traffic().sent_bytes - initial_sent_bytes, 3 * 2000 * 4, 400);
  EXPECT_EQ(prepare_seconds, std::vector(3, prepare_seconds[0]));
  EXPECT_EQ(GetPreparationCount(service), 1);
  EXPECT_EQ(service.server.ReadMetric("sparsewire_products_total", {"\"spmm\""}), 3 * a.nnz());
  for (const char* text : {"operation=spmm", "prepare_seconds="}) {
    EXPECT_TRUE(WaitUntil([&] { return absl::StrContains(service.server.output(), text); }))
        << text;
  }

  const DenseMatrix wider_x = MakeRandomVectors(2000, 4, kF32);
  EXPECT_TRUE(MatchesLocalResult(service.client.SpMM(stored, wider_x.view(), options), a, wider_x));
  EXPECT_EQ(GetPreparationCount(service), 2);
  EXPECT_GT(service.reserved_bytes(), 3 * a.shape().bytes());
  ASSERT_TRUE(stored.Release().ok());
  EXPECT_EQ(service.reserved_bytes(), 0);
  EXPECT_TRUE(HasStatus(service.client.SpMM(stored, wider_x.view()), kNotFound, "A: the handle"));
}

TEST(DenseTest, LayoutsAreEvictedForOtherCalls) {
  const Service service({"--memory-limit", "32MiB"});
  const CsrMatrix a = MakeRandomMatrix(20'000, 20'000, 20);  // 5 MB.
  const StoredMatrix stored = GetValueOrThrow(service.client.Store(a));
  const DenseMatrix x = MakeRandomVectors(20'000, 1);
  const SpMMOptions transposed{.layout = {.transpose_a = true}};
  GetValueOrThrow(service.client.SpMM(stored, x.view(), transposed));
  EXPECT_TRUE(
      HasStatus(service.client.Store(MakeOnes(2000, 2000)), kResourceExhausted, "one call"));
  EXPECT_GT(service.reserved_bytes(), 2 * a.shape().bytes());

  EXPECT_EQ(service.client.Store(MakeOnes(1300, 1300)).status(), absl::OkStatus());  // 20 MB.
  EXPECT_TRUE(
      MatchesLocalResult(service.client.SpMM(stored, x.view(), transposed), a, x, transposed));
  EXPECT_EQ(GetPreparationCount(service), 2);
}

TEST(DenseTest, FallsBackToCsrIfALayoutExceedsTheBudget) {
  const Service service({"--memory-limit", "16MiB"});
  const CsrMatrix a = MakeRandomMatrix(8000, 8000, 90);
  const DenseMatrix x = MakeRandomVectors(8000, 1);
  const auto product = service.client.SpMM(GetValueOrThrow(service.client.Store(a)), x.view());
  ASSERT_TRUE(MatchesLocalResult(product, a, x));
  EXPECT_EQ(product->report.reason, "no memory for a layout");

  const DenseProduct uploaded_product =
      GetValueOrThrow(service.client.SpMM(a, x.view(), {.run = {.iterations = 40}}));
  EXPECT_EQ(uploaded_product.report.reason, "no memory for a layout");
}

TEST(DenseTest, RejectsAnOversizedResultAndCancelsIterations) {
  const Service service({"--memory-limit", "16MiB"});
  EXPECT_TRUE(HasStatus(service.client.SpMM(MakeOnes(3000, 1), MakeRandomVectors(1, 3000).view()),
                        kResourceExhausted, "the call needs"));
  const auto long_product =
      service.client.SpMM(MakeOnes(300, 300), MakeRandomVectors(300, 1).view(),
                          {.run = {.iterations = kMaxIterations}}, {.timeout_seconds = 0.3});
  EXPECT_TRUE(HasStatus(long_product, kDeadlineExceeded, "timeout"));
  EXPECT_TRUE(WaitUntil([&] { return service.reserved_bytes() == 0; }));
}

}  // namespace
}  // namespace sparsewire
