// Tests stored matrices and remote plans through the client and a real server.
#include <csignal>
#include <optional>

#include "tests/service/fixture.h"

namespace sparsewire {
namespace {

using enum absl::StatusCode;

CsrMatrix MultiplyByTwo(const CsrMatrix& matrix) {
  ValueBuffer values(ValueType::kF64, matrix.nnz());
  std::ranges::transform(matrix.values().as<double>(), values.mutable_view().as<double>().begin(),
                         [](double value) { return 2 * value; });
  return GetValueOrThrow(matrix.WithValues(std::move(values)));
}

class StoredTest : public ::testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(GetValueOrThrow(client_.Info()).stored_bytes, 0); }

  Client Connect(const std::string& owner = "") const {
    return GetValueOrThrow(Client::Connect(GetSharedService().server.address(),
                                           {.owner = owner, .compression = Compression::kOff}));
  }

  const Client client_ = Connect();
  const CsrMatrix a_ = MakeRandomMatrix(8000, 8000, 4);
  const CsrMatrix b_ = MakeRandomMatrix(8000, 8000, 3, ValueType::kF64, 2);
};

TEST_F(StoredTest, FetchReturnsTheStoredMatrix) {
  using enum ValueType;
  for (const CsrMatrix& matrix :
       {a_, CsrMatrix(), a_.Pattern(), GetValueOrThrow(a_.As(kI8)), GetValueOrThrow(a_.As(kF32))}) {
    const StoredMatrix stored = GetValueOrThrow(client_.Store(matrix));
    EXPECT_EQ(stored.shape(), matrix.shape());
    EXPECT_GE(GetValueOrThrow(client_.Info()).stored_bytes, matrix.shape().bytes());
    EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(stored.Fetch()), matrix));
  }
}

TEST_F(StoredTest, AStoredMatrixCanBeAnyOperandAndIsNotResent) {
  const StoredMatrix a = GetValueOrThrow(client_.Store(a_));
  const StoredMatrix b = GetValueOrThrow(client_.Store(b_));
  const int64_t initial_traffic = client_.traffic().sent_bytes;
  EXPECT_TRUE(MatchesLocal(client_.SpGEMM({a, b, a, b, b}), {a_, b_, a_, b_, b_}));
  EXPECT_LT(client_.traffic().sent_bytes - initial_traffic, 500);
  EXPECT_TRUE(MatchesLocal(client_.SpGEMM(a_, b), {a_, b_}));
}

TEST_F(StoredTest, AStoredResultCanBeAnOperand) {
  // A stored zero times a negative value is 0 or -0 depending on the kernel, so drop zeros.
  const SpGEMMOptions options{.drop_zeros = true};
  const auto [ab, report] = GetValueOrThrow(client_.SpGEMMAndStore({a_, b_}, options));
  EXPECT_LT(client_.traffic().received_bytes, 1000);
  EXPECT_EQ(report.nnz, ab.shape().nnz);
  const CsrMatrix local = GetValueOrThrow(SpGEMM(a_, b_, options)).matrix;
  EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(ab.Fetch()), local));
  EXPECT_TRUE(MatchesLocal(client_.SpGEMM(ab, a_), {local, a_}));
}

TEST_F(StoredTest, AnInt32ResultIsAnOperand) {
  const CsrMatrix a = MakeRandomMatrix(9, 9, 3, ValueType::kI8);
  const StoredMatrix c = GetValueOrThrow(client_.SpGEMMAndStore({a, a})).matrix;
  EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(c.Fetch()), GetValueOrThrow(SpGEMM(a, a)).matrix));
  EXPECT_TRUE(MatchesLocal(client_.SpGEMM(c, a), {GetValueOrThrow(c.Fetch()), a}));
}

TEST_F(StoredTest, DestroyingTheLastCopyReleasesTheMatrix) {
  std::optional<StoredMatrix> first = GetValueOrThrow(client_.Store(a_));
  std::optional<StoredMatrix> copy = first;
  const std::string handle = first->handle();
  first.reset();
  EXPECT_EQ(GetValueOrThrow(client_.Find(handle)).shape(), a_.shape());
  copy.reset();
  EXPECT_TRUE(HasStatus(client_.Find(handle), kNotFound, "released"));
}

TEST_F(StoredTest, AFoundCopyNeitherReleasesNorDetachesTheOwnedMatrix) {
  std::optional<StoredMatrix> owned = GetValueOrThrow(client_.Store(a_));
  GetValueOrThrow(client_.Find(owned->handle())).Detach();
  EXPECT_EQ(GetValueOrThrow(client_.List()).size(), 1);
  owned.reset();
  EXPECT_TRUE(GetValueOrThrow(client_.List()).empty());
}

TEST_F(StoredTest, ListReturnsOnlyTheOwnersDetachedMatrices) {
  GetValueOrThrow(Connect("secret").Store(a_)).Detach();
  GetValueOrThrow(Connect("secret").Store(b_)).Detach();
  EXPECT_TRUE(GetValueOrThrow(client_.List()).empty());
  const std::vector<StoredMatrix> listed = GetValueOrThrow(Connect("secret").List());
  ASSERT_EQ(listed.size(), 2);
  EXPECT_EQ(listed[0].shape(), a_.shape());
  EXPECT_EQ(listed[1].shape(), b_.shape());
  for (const StoredMatrix& matrix : listed) EXPECT_TRUE(matrix.Release().ok());
  EXPECT_TRUE(HasStatus(client_.SpGEMM(a_, listed[1]), kNotFound, "B: the handle was released"));
  EXPECT_TRUE(HasReason(client_.SpGEMM(a_, listed[1]), kNotFound, "HANDLE_RELEASED"));
}

TEST_F(StoredTest, CloseReleasesTheUndetachedObjectsAndRejectsLaterCalls) {
  const Client client = Connect("secret");
  const StoredMatrix stored = GetValueOrThrow(client.Store(a_));
  GetValueOrThrow(client.Store(b_)).Detach();
  client.Close();
  client.Close();
  EXPECT_TRUE(HasReason(stored.Fetch(), kCancelled, "CLIENT_CLOSED"));
  const std::vector<StoredMatrix> listed = GetValueOrThrow(Connect("secret").List());
  ASSERT_EQ(listed.size(), 1);
  EXPECT_EQ(listed[0].shape(), b_.shape());
  EXPECT_EQ(listed[0].Release(), absl::OkStatus());
}

TEST_F(StoredTest, PlansAreListedSeparatelyAndReleasedByHandle) {
  const RemotePlan plan = GetValueOrThrow(client_.Analyze({a_, b_}));
  EXPECT_TRUE(GetValueOrThrow(client_.List()).empty());
  EXPECT_TRUE(GetValueOrThrow(Connect().ListPlans()).empty());
  const std::vector<ListedPlan> listed = GetValueOrThrow(client_.ListPlans());
  ASSERT_EQ(listed.size(), 1);
  EXPECT_EQ(listed[0].handle(), plan.handle());
  EXPECT_EQ(listed[0].shape(), plan.shape());
  EXPECT_EQ(client_.Release(plan.handle()), absl::OkStatus());
  EXPECT_TRUE(HasReason(listed[0].Release(), kNotFound, "HANDLE_RELEASED"));
}

TEST_F(StoredTest, APlanTransfersOnlyValues) {
  const RemotePlan plan = GetValueOrThrow(client_.Analyze({a_, b_}));
  EXPECT_EQ(plan.shape(), GetValueOrThrow(Estimate({a_, b_})).result);
  const CsrMatrix a = MultiplyByTwo(a_);
  const Traffic initial_traffic = client_.traffic();
  const auto product = plan.Multiply(OperandValues{.a = a.values()});
  ASSERT_TRUE(MatchesLocal(product, {a, b_}));
  EXPECT_NEAR(client_.traffic().sent_bytes - initial_traffic.sent_bytes, a.values().bytes(), 300);
  EXPECT_NEAR(client_.traffic().received_bytes - initial_traffic.received_bytes,
              product->matrix.values().bytes(), 1000);
  EXPECT_TRUE(MatchesLocal(plan.Multiply(OperandValues{}), {a_, b_}));

  const int64_t initial_sent_bytes = client_.traffic().sent_bytes;
  EXPECT_TRUE(MatchesLocal(plan.Multiply(RemoteOperands{a, b_}), {a, b_}));
  EXPECT_NEAR(client_.traffic().sent_bytes - initial_sent_bytes, a.values().bytes(), 300);
}

TEST_F(StoredTest, APlanForASquareSendsItsValuesOnce) {
  const RemotePlan plan = GetValueOrThrow(client_.Analyze({a_, a_}));
  const CsrMatrix a = MultiplyByTwo(a_);
  const int64_t initial_traffic = client_.traffic().sent_bytes;
  EXPECT_TRUE(MatchesLocal(plan.Multiply(OperandValues{a.values(), a.values()}), {a, a}));
  EXPECT_TRUE(MatchesLocal(plan.Multiply(RemoteOperands{a, a}), {a, a}));
  EXPECT_NEAR(client_.traffic().sent_bytes - initial_traffic, 2 * a.values().bytes(), 600);
  EXPECT_TRUE(MatchesLocal(plan.Multiply(OperandValues{.b = a.values()}), {a_, a}));
}

TEST_F(StoredTest, APlanMultipliesThreeFactorsWithStoredOperands) {
  const CsrMatrix p = MakeRandomMatrix(8000, 500, 1);
  const SpGEMMOptions options{.transpose_a = true};
  const StoredMatrix stored = GetValueOrThrow(client_.Store(p));
  const RemotePlan plan = GetValueOrThrow(client_.Analyze({stored, a_, stored}, options));
  const CsrMatrix a = MultiplyByTwo(a_);
  const StoredProduct stored_product = GetValueOrThrow(plan.MultiplyAndStore({stored, a, stored}));
  ASSERT_TRUE(stored.Release().ok());
  const auto product = plan.Multiply(OperandValues{.b = a.values()});
  ASSERT_TRUE(MatchesLocal(product, {p, a, p}, options));
  ASSERT_TRUE(plan.Release().ok());
  EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(stored_product.matrix.Fetch()), product->matrix));
  EXPECT_TRUE(HasStatus(plan.Multiply(OperandValues{}), kNotFound, "released"));
}

TEST_F(StoredTest, APlanTakesAMaskAnAddendAndPatterns) {
  const Operands operands{.a = a_.Pattern(), .b = b_, .mask = a_, .addend = a_};
  const SpGEMMOptions options{.complement_mask = true, .alpha = 2, .beta = 3};
  const RemotePlan plan = GetValueOrThrow(client_.Analyze(ToRemote(operands), options));
  Operands changed = operands;
  changed.addend = MultiplyByTwo(a_);
  EXPECT_TRUE(MatchesLocal(plan.Multiply(ToRemote(changed)), changed, options));
}

TEST_F(StoredTest, APlanRejectsMismatchedOperands) {
  const CsrMatrix identity = MakeCsr(2, {0, 1, 2}, {0, 1}, {1, 1});
  const CsrMatrix swap = MakeCsr(2, {0, 1, 2}, {1, 0}, {1, 1});
  const RemotePlan plan = GetValueOrThrow(client_.Analyze({identity, identity}));
  EXPECT_TRUE(
      HasStatus(plan.Multiply(RemoteOperands{identity, swap}), kInvalidArgument, "pattern"));
  EXPECT_TRUE(
      HasStatus(plan.Multiply(RemoteOperands{GetValueOrThrow(client_.Store(swap)), identity}),
                kInvalidArgument, "pattern"));
  const std::vector<double> three_values(3);
  const std::vector<float> floats(2);
  EXPECT_TRUE(HasStatus(plan.Multiply(OperandValues{.a = three_values}), kInvalidArgument,
                        "A has 3 values"));
  EXPECT_TRUE(HasStatus(plan.Multiply(OperandValues{.b = floats}), kInvalidArgument, "f32"));
  EXPECT_TRUE(
      HasStatus(plan.Multiply(OperandValues{.third = three_values}), kInvalidArgument, "third"));
  EXPECT_TRUE(HasStatus(client_.Find(plan.handle()), kInvalidArgument, "not refer to a matrix"));
  EXPECT_FALSE(client_.Analyze({identity, identity}, {.top_k = 1}).ok());
}

TEST(StaleHandleTest, TheErrorReportsExpiry) {
  const Service service({"--store-timeout", "0.2"});
  const StoredMatrix stored = GetValueOrThrow(service.client.Store(MakeOnes(2, 2)));
  EXPECT_TRUE(WaitUntil([&] { return service.reserved_bytes() == 0; }));
  EXPECT_TRUE(HasStatus(stored.Fetch(), kNotFound, "expired after 0.2 s"));
}

TEST(StaleHandleTest, TheErrorReportsARestart) {
  Service service;
  const StoredMatrix stored = GetValueOrThrow(service.client.Store(MakeOnes(2, 2)));
  service.server.SendSignal(SIGKILL);
  service.server.Wait();
  const ServerProcess restarted_server({"--listen", service.server.address()});
  ASSERT_TRUE(WaitUntil([&] { return service.client.Info().ok(); }));
  EXPECT_TRUE(HasStatus(stored.Fetch(), kNotFound, "restarted"));
}

TEST(SeveralServersTest, CallsAreBalancedAndStoredObjectsArePinned) {
  const ServerProcess first;
  const ServerProcess second;
  const Client client =
      GetValueOrThrow(Client::Connect("ipv4:" + first.address() + "," + second.address()));
  const CsrMatrix a = MakeRandomMatrix(9, 9, 3);
  EXPECT_TRUE(WaitUntil([&] {
    GetValueOrThrow(client.SpGEMM(a, a));
    return first.ReadMetric("sparsewire_selections_total") > 0 &&
           second.ReadMetric("sparsewire_selections_total") > 0;
  }));
  const StoredMatrix x = GetValueOrThrow(client.Store(a));
  const StoredMatrix y = GetValueOrThrow(client.Store(a));
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(MatchesLocal(client.SpGEMM(x, y), {a, a}));
}

}  // namespace
}  // namespace sparsewire
