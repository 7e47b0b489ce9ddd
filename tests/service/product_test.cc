// Tests SpGEMM through the client and a real server.
#include <algorithm>
#include <limits>

#include "tests/service/fixture.h"

namespace sparsewire {
namespace {

using enum absl::StatusCode;
using enum ValueType;

class ProductTest : public ::testing::Test {
 protected:
  ::testing::AssertionResult MatchesLocalResult(const Operands& operands,
                                                const SpGEMMOptions& options = {}) {
    return MatchesLocal(client_.SpGEMM(ToRemote(operands), options), operands, options);
  }

  const Client& client_ = GetSharedService().client;
};

TEST(ConnectTest, RejectsAnAddressWithoutAValidPort) {
  for (const char* address : {"", "localhost", "localhost:", "[::1]", "http://localhost:50051",
                              "127.0.0.1:99999", "ipv4:127.0.0.1:-1,127.0.0.1:50051"}) {
    EXPECT_TRUE(HasStatus(Client::Connect(address), kInvalidArgument, "HOST:PORT")) << address;
  }
}

TEST_F(ProductTest, UnsortedRowsArriveInTheServersOrder) {
  const SpGEMMOptions options{.policy = "adaptive"};
  for (const int64_t size : {50, 8000}) {  // A unary call and a stream.
    const CsrMatrix a = MakeRandomMatrix(size, size, 8);
    const UnsortedProduct remote = GetValueOrThrow(client_.SpGEMMUnsorted({a, a}, options));
    const UnsortedProduct local = GetValueOrThrow(SpGEMMUnsorted({a, a}, options));
    EXPECT_EQ(remote.index_order, IndexOrder::kUnsorted);
    EXPECT_TRUE(std::ranges::equal(remote.arrays.columns, local.arrays.columns));
    const CsrMatrix sorted = GetValueOrThrow(CsrMatrix::Copy(remote.arrays.view()));
    EXPECT_TRUE(MatchesLocal(Product{sorted, remote.report}, {a, a}));
    EXPECT_EQ(GetValueOrThrow(client_.SpGEMMUnsorted({a, a}, {.top_k = 5})).index_order,
              IndexOrder::kSorted);
  }
}

TEST_F(ProductTest, ReturnsTheExpectedResultAndAReport) {
  const CsrMatrix a = MakeCsr(2, {0, 2, 3}, {0, 1, 1}, {1, 2, 3});
  const auto [c, report] = GetValueOrThrow(client_.SpGEMM(a, a));
  EXPECT_TRUE(IsBitwiseEqual(c, MakeCsr(2, {0, 2, 3}, {0, 1, 1}, {1, 8, 9})));
  EXPECT_EQ(report.products, 4);
  EXPECT_EQ(report.nnz, 3);
  EXPECT_NE(report.policy, "");
  EXPECT_NE(report.reason, "");
  for (const Phase phase : {Phase::kQueue, Phase::kReceive, Phase::kValidate, Phase::kSend}) {
    EXPECT_GT(report.seconds(phase), 0) << Name(phase);
  }
  EXPECT_GT(report.gflops(), 0);
}

TEST_F(ProductTest, TransfersEveryTypeInUnaryAndStreamingCalls) {
  for (const ValueType type : {kF32, kF64, kI8, kPattern}) {
    for (const int64_t rows : {20, 12'000}) {
      EXPECT_TRUE(MatchesLocalResult(
          {MakeRandomMatrix(rows, rows, 5, type), MakeRandomMatrix(rows, 30, 3, type, 2)}))
          << Name(type) << " " << rows;
    }
  }
}

TEST_F(ProductTest, TransfersSeveralMessagesInBothDirections) {
  const Traffic initial_traffic = client_.traffic();
  EXPECT_TRUE(MatchesLocalResult(
      {MakeRandomMatrix(100'000, 100'000, 4), MakeRandomMatrix(100'000, 1000, 2)}));
  EXPECT_GT(client_.traffic().sent_bytes - initial_traffic.sent_bytes, 4 * kMiB);
  EXPECT_GT(client_.traffic().received_bytes - initial_traffic.received_bytes, 4 * kMiB);
}

TEST_F(ProductTest, TransfersARowLongerThanAMessage) {
  EXPECT_TRUE(MatchesLocalResult({MakeOnes(2, 1), MakeRandomMatrix(1, 500'000, 400'000)}));
}

TEST_F(ProductTest, SmallOperandsMayHaveALargeResult) {
  // The results of these sizes are just below and above the unary reply limit.
  for (const int64_t n : {589, 590, 800}) {
    EXPECT_TRUE(MatchesLocalResult({MakeOnes(n, 1), MakeOnes(1, n)})) << n;
  }
}

TEST_F(ProductTest, TransfersEmptyMatrices) {
  EXPECT_TRUE(MatchesLocalResult({CsrMatrix(), CsrMatrix()}));
  EXPECT_TRUE(MatchesLocalResult({MakeCsr(0, {0, 0, 0}, {}, {}), MakeCsr(3, {0}, {}, {})}));
  const CsrMatrix tall =
      GetValueOrThrow(MakeCsr(1, std::vector<int64_t>(100'001), {}, {}).As(kF32));
  EXPECT_TRUE(MatchesLocalResult({tall, MakeOnes(1, 2, kF32)}));
}

TEST_F(ProductTest, PreservesLargeColumnIndicesAndSpecialValues) {
  const CsrMatrix b = MakeCsr(2'000'000'000, {0, 3}, {0, 7, 1'999'999'999}, {-kInf, 5e-324, 3});
  EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(client_.SpGEMM(MakeOnes(1, 1), b)).matrix, b));
}

TEST_F(ProductTest, TransfersEveryOptionAndOperand) {
  const CsrMatrix a = MakeRandomMatrix(60, 60, 6);
  const CsrMatrix b = MakeRandomMatrix(60, 60, 5, kF64, 2);
  const CsrMatrix other = MakeRandomMatrix(60, 60, 9, kF64, 3);
  const std::vector<std::pair<Operands, SpGEMMOptions>> cases = {
      {{a, b}, {.transpose_a = true}},
      {{a, a}, {.transpose_b = true}},
      {{a, b}, {.semiring = Semiring::kPlusPair}},
      {{a, b}, {.semiring = Semiring::kOrAnd}},
      {{a, b}, {.semiring = Semiring::kMinPlus}},
      {{a, b}, {.threshold = 20}},
      {{a, b}, {.drop_zeros = true}},
      {{a, b}, {.top_k = 3}},
      {{a, b}, {.sum = true}},
      {{a, a.Pattern()}, {}},
      {{.a = a, .b = b, .third = other}, {}},
      {{.a = a, .b = b, .mask = other}, {}},
      {{.a = a, .b = b, .mask = other}, {.complement_mask = true}},
      {{.a = a, .b = b, .addend = other}, {.alpha = 2, .beta = -3}},
      {{.a = a, .b = a, .mask = a, .addend = a.Pattern()}, {}},
      {{.a = a, .b = b, .mask = other, .addend = other}, {}},
  };
  for (size_t i = 0; i < cases.size(); ++i) {
    EXPECT_TRUE(MatchesLocalResult(cases[i].first, cases[i].second)) << i;
  }
}

TEST_F(ProductTest, SendsEachArrayOnceAndNoValuesOfAMask) {
  const CsrMatrix a = MakeRandomMatrix(3000, 3000, 10);
  const CsrMatrix mask = MakeRandomMatrix(3000, 3000, 10, kF64, 2);
  const int64_t initial_traffic = client_.traffic().sent_bytes;
  EXPECT_TRUE(MatchesLocalResult({.a = a, .b = a, .mask = mask, .addend = a}));
  EXPECT_NEAR(client_.traffic().sent_bytes - initial_traffic,
              a.shape().bytes() + mask.Pattern().shape().bytes(), 300);
}

TEST_F(ProductTest, RunsEveryKernelThatTheServerLists) {
  const Operands operands{MakeRandomMatrix(200, 200, 12, kF32),
                          MakeRandomMatrix(200, 200, 20, kF32, 2)};
  const ServerInfo info = GetValueOrThrow(client_.Info());
  ASSERT_FALSE(info.machine.kernels.empty());
  for (const KernelInfo& kernel : info.machine.kernels) {
    SCOPED_TRACE(std::string(Name(kernel.backend)) + " " + kernel.policy);
    // The masked kernels require a mask. This one is full, so it removes no entry.
    Operands kernel_operands = operands;
    if (kernel.policy == "inner" || kernel.policy == "masked") {
      kernel_operands.mask = MakeOnes(200, 200);
    }
    const auto product = client_.SpGEMM(ToRemote(kernel_operands),
                                        {.backend = kernel.backend, .policy = kernel.policy});
    ASSERT_TRUE(MatchesLocal(product, kernel_operands));
    EXPECT_EQ(product->report.backend, kernel.backend);
    EXPECT_EQ(product->report.policy, kernel.policy);
    EXPECT_EQ(product->report.emulated, info.emulated);
  }
}

TEST_F(ProductTest, ReportsASpeedupOnlyWithABaseline) {
  const CsrMatrix a = MakeRandomMatrix(500, 500, 20);
  const Report full = GetValueOrThrow(client_.SpGEMM(a, a, {.baseline = Baseline::kFull})).report;
  ASSERT_TRUE(full.speedup.has_value());
  EXPECT_EQ(full.speedup->baseline, Baseline::kFull);
  EXPECT_GT(full.seconds(Phase::kBaseline), 0);
  EXPECT_FALSE(GetValueOrThrow(client_.SpGEMM(a, a, {.baseline = Baseline::kNone})).report.speedup);
}

TEST_F(ProductTest, ReturnsTheSameErrorsAsTheLibrary) {
  const CsrMatrix a = MakeRandomMatrix(3, 4, 2);
  EXPECT_EQ(client_.SpGEMM(a, a).status(), SpGEMM(a, a).status());
  EXPECT_TRUE(HasStatus(client_.SpGEMM(a, a, {.transpose_b = true, .policy = "fastest"}),
                        kInvalidArgument, "fastest"));
  const absl::Status long_name =
      client_.SpGEMM(a, a, {.transpose_b = true, .policy = std::string(20'000, 'x')}).status();
  EXPECT_TRUE(HasStatus(long_name, kInvalidArgument, "xxx"));
  EXPECT_EQ(GetErrorReason(long_name), "INVALID_ARGUMENT");
}

TEST_F(ProductTest, AnErrorInTheLastRowReturnsNoMatrix) {
  // Only the last row overflows int32.
  constexpr int64_t kRows = 3000;
  constexpr int64_t kInner = 140'000;
  std::vector<int64_t> offsets;
  std::vector<int32_t> columns;
  for (int64_t row = 0; row < kRows; ++row) {
    offsets.push_back(std::ssize(columns));
    for (int32_t k = 0; k < (row + 1 < kRows ? 20 : kInner); ++k) columns.push_back(k);
  }
  offsets.push_back(std::ssize(columns));
  const std::vector<int8_t> max_values(2 * kInner, 127);
  const CsrMatrix a = GetValueOrThrow(CsrMatrix::Copy(
      {kRows, kInner, offsets, columns, std::span(max_values).first(columns.size())}));
  const CsrMatrix pattern = MakeOnes(kInner, 2);
  CsrView b = pattern.view();
  b.values = max_values;
  const absl::Status local = SpGEMM(a, GetValueOrThrow(CsrMatrix::Copy(b))).status();
  ASSERT_FALSE(local.ok());
  EXPECT_EQ(client_.SpGEMM(a, GetValueOrThrow(CsrMatrix::Copy(b))).status(), local);
}

TEST_F(ProductTest, EstimatesExactly) {
  const CsrMatrix a = MakeRandomMatrix(2000, 2000, 15);
  const ProductSize size = GetValueOrThrow(client_.Estimate({a, a}));
  const Product local = GetValueOrThrow(SpGEMM(a, a));
  EXPECT_EQ(size.result, local.matrix.shape());
  EXPECT_EQ(size.products, local.report.products);
}

TEST_F(ProductTest, EnforcesMaxResultBytesOnTheExactSize) {
  const CsrMatrix a = MakeRandomMatrix(400, 400, 40);
  const Shape exact = GetValueOrThrow(Estimate({a, a})).result;
  const auto multiply_with_limit = [&](int64_t bytes, const SpGEMMOptions& options = {}) {
    return GetValueOrThrow(
               Client::Connect(GetSharedService().server.address(), {.max_result_bytes = bytes}))
        .SpGEMM(a, a, options);
  };
  EXPECT_TRUE(MatchesLocal(multiply_with_limit(exact.bytes()), {a, a}));
  EXPECT_TRUE(HasReason(multiply_with_limit(1), kResourceExhausted, "RESULT_TOO_LARGE"));
  EXPECT_TRUE(HasStatus(multiply_with_limit(exact.bytes() - 1), kResourceExhausted,
                        std::to_string(exact.nnz) + " entries"));
  EXPECT_TRUE(HasStatus(multiply_with_limit(exact.bytes() / 2, {.drop_zeros = true}),
                        kResourceExhausted, "at least"));
}

}  // namespace
}  // namespace sparsewire
