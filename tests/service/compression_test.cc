// Tests compressed transfers and the unary SpMM against a server process.
#include <functional>

#include "tests/service/fixture.h"

namespace sparsewire {
namespace {

Client Connect(Compression compression, const ServerProcess& server = GetSharedService().server) {
  return GetValueOrThrow(Client::Connect(server.address(), {.compression = compression}));
}

// Returns the traffic of `operation` on a new client.
Traffic MeasureTraffic(Compression compression,
                       const std::function<void(const Client&)>& operation) {
  const Client client = Connect(compression);
  operation(client);
  return client.traffic();
}

// `operation` checks its own results.
void ExpectCompressedInBothDirections(const std::function<void(const Client&)>& operation) {
  const Traffic off = MeasureTraffic(Compression::kOff, operation);
  const Traffic on = MeasureTraffic(Compression::kOn, operation);
  EXPECT_LT(on.sent_bytes, off.sent_bytes * 3 / 4);
  EXPECT_LT(on.received_bytes, off.received_bytes * 3 / 4);
}

TEST(CompressionTest, CompressesUnaryAndStreamedProducts) {
  for (const ValueType type : {ValueType::kF64, ValueType::kF32, ValueType::kPattern}) {
    for (const int64_t rows : {60, 12'000}) {
      const CsrMatrix a = MakeRandomMatrix(rows, rows, 6, type);
      ExpectCompressedInBothDirections(
          [&](const Client& client) { EXPECT_TRUE(MatchesLocal(client.SpGEMM(a, a), {a, a})); });
    }
  }
}

TEST(CompressionTest, KeepsEmptyResultsSumsAndRowsLongerThanABlock) {
  const Client client = Connect(Compression::kOn);
  const CsrMatrix empty = MakeCsr(3, {0, 0, 0, 0}, {}, {});
  EXPECT_TRUE(MatchesLocal(client.SpGEMM(empty, empty), {empty, empty}));
  const Operands outer{MakeOnes(3, 1, ValueType::kI8), MakeOnes(1, 300'000, ValueType::kI8)};
  for (const SpGEMMOptions& options : {SpGEMMOptions{}, SpGEMMOptions{.sum = true}}) {
    EXPECT_TRUE(MatchesLocal(client.SpGEMM(ToRemote(outer), options), outer, options));
  }
}

TEST(CompressionTest, CompressesStoredMatricesAndPlans) {
  const CsrMatrix a = MakeRandomMatrix(50'000, 50'000, 2);
  ExpectCompressedInBothDirections([&](const Client& client) {
    EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(GetValueOrThrow(client.Store(a)).Fetch()), a));
  });
  ExpectCompressedInBothDirections([&](const Client& client) {
    const RemotePlan plan = GetValueOrThrow(client.Analyze({a, a}));
    EXPECT_TRUE(MatchesLocal(plan.Multiply(OperandValues{a.values(), a.values()}), {a, a}));
  });
}

TEST(CompressionTest, CompressesDenseOperands) {
  const CsrMatrix a = MakeRandomMatrix(2000, 2000, 3);
  for (const int64_t vectors : {1, 40}) {
    const DenseMatrix x = MakeRandomVectors(a.cols(), vectors);
    ExpectCompressedInBothDirections([&](const Client& client) {
      EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(client.SpMM(a, x.view())).matrix,
                                 GetValueOrThrow(SpMM(a, x.view())).matrix));
    });
  }
}

TEST(CompressionTest, AutoLeavesLoopbackUncompressed) {
  const CsrMatrix a = MakeRandomMatrix(1000, 1000, 3);
  const Traffic traffic = MeasureTraffic(
      Compression::kAuto, [&](const Client& client) { GetValueOrThrow(client.SpGEMM(a, a)); });
  EXPECT_GE(traffic.sent_bytes, a.shape().bytes());
  EXPECT_GE(traffic.received_bytes, GetValueOrThrow(SpGEMM(a, a)).matrix.shape().bytes());
}

TEST(CompressionTest, CompressesWithinASmallMemoryBudget) {
  const ServerProcess server({"--memory-limit", "16MiB"});
  const Client client = Connect(Compression::kOn, server);
  const Operands outer{MakeOnes(1500, 1), MakeOnes(1, 1500)};
  EXPECT_TRUE(MatchesLocal(client.SpGEMM(ToRemote(outer)), outer));
  EXPECT_LT(client.traffic().received_bytes, kMiB);
}

TEST(UnarySpMMTest, ServesASmallProductOnAStoredMatrix) {
  const Service service;
  const CsrMatrix a = MakeRandomMatrix(1000, 1000, 5);
  const DenseMatrix x = MakeRandomVectors(a.cols(), 2);
  const StoredMatrix stored = GetValueOrThrow(service.client.Store(a));
  EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(service.client.SpMM(stored, x.view())).matrix,
                             GetValueOrThrow(SpMM(a, x.view())).matrix));
  EXPECT_TRUE(WaitUntil([&] {
    return service.server.ReadMetric("sparsewire_calls_total", {"SpMMUnary", "OK"}) == 1;
  }));
}

}  // namespace
}  // namespace sparsewire
