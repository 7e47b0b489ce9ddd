// Tests the RPCs TimeSpMM and RunMicrobenchmarks.
#include <cmath>
#include <set>

#include "tests/service/fixture.h"

namespace sparsewire {
namespace {

constexpr MicrobenchmarkOptions kSmallTable{.table_bytes = kMinMicrobenchmarkTableBytes};

TEST(MeasurementTest, MicrobenchmarksRunOnEachBackendAndReleaseTheirTable) {
  const Service service({"--threads", "1"});
  const MicrobenchmarkReport report = GetValueOrThrow(service.client.RunMicrobenchmarks(
      {.table_bytes = kMinMicrobenchmarkTableBytes + 1, .threads = 2}));
  std::set<std::string> names;
  bool has_rvv = false;
  for (const Microbenchmark& result : report.results) {
    EXPECT_TRUE(std::isfinite(result.value) && result.value > 0) << result.name;
    EXPECT_LE(result.table_bytes, kMinMicrobenchmarkTableBytes);
    EXPECT_EQ(result.threads, 1);
    names.insert(result.name);
    has_rvv |= result.backend == Backend::kRvv;
  }
  EXPECT_EQ(names.size(), 14);
  EXPECT_EQ(has_rvv, GetValueOrThrow(service.client.Info()).machine.vlen > 0);
  EXPECT_TRUE(WaitUntil([&] { return service.reserved_bytes() == 0; }));
}

TEST(MeasurementTest, InvalidOptionsAndRequestsBeyondTheBudgetAreRejected) {
  using enum absl::StatusCode;
  const Service service({"--memory-limit", "64MiB"});
  const Client& client = service.client;
  EXPECT_TRUE(HasStatus(client.RunMicrobenchmarks(), kResourceExhausted, "bytes"));
  EXPECT_TRUE(HasStatus(client.RunMicrobenchmarks({0}), kInvalidArgument, "table_bytes (0)"));
  EXPECT_TRUE(HasStatus(client.RunMicrobenchmarks({.threads = -1}), kInvalidArgument, "threads"));
  const StoredMatrix a = GetValueOrThrow(client.Store(MakeOnes(30, 30)));
  EXPECT_TRUE(HasStatus(client.TimeSpMM(a, {30, kMaxVectors}), kResourceExhausted, "bytes"));
  EXPECT_TRUE(HasStatus(client.TimeSpMM(a, {31, 1}), kInvalidArgument, "X.rows (31)"));
  EXPECT_TRUE(HasStatus(client.TimeSpMM(a, {30, -1}), kInvalidArgument, "X"));
}

TEST(MeasurementTest, MicrobenchmarksStopWhenCancelled) {
  for (const int allowed_checks : {0, 20, 200}) {
    int check_count = 0;
    const auto cancel = [&](double /*progress_fraction*/) {
      return check_count++ < allowed_checks ? absl::OkStatus() : absl::CancelledError();
    };
    EXPECT_TRUE(
        absl::IsCancelled(RunMicrobenchmarks(kSmallTable, {.on_progress = cancel}).status()));
    EXPECT_EQ(check_count, allowed_checks + 1);
  }

  const Service service({"--memory-limit", "2GiB"});
  const auto cancel_once_admitted = [&](double /*progress_fraction*/) {
    return service.reserved_bytes() < kMaxMicrobenchmarkTableBytes ? absl::OkStatus()
                                                                   : absl::CancelledError();
  };
  EXPECT_TRUE(absl::IsCancelled(
      service.client
          .RunMicrobenchmarks({kMaxMicrobenchmarkTableBytes}, {.on_progress = cancel_once_admitted})
          .status()));
  EXPECT_TRUE(WaitUntil([&] {
    return service.server.ReadMetric("sparsewire_calls_total",
                                     {"RunMicrobenchmarks", "status=\"CANCELLED\""}) == 1;
  }));
  EXPECT_EQ(service.reserved_bytes(), 0);
}

TEST(MeasurementTest, TimeSpMMTransfersNoVectors) {
  const Service service;
  const StoredMatrix a = GetValueOrThrow(service.client.Store(MakeOnes(200, 100)));
  const Traffic before = service.client.traffic();
  const SpMMReport report = GetValueOrThrow(service.client.TimeSpMM(
      a, {200, 16}, {{.transpose_a = true, .backend = Backend::kScalar, .policy = "csr"}}));
  EXPECT_EQ(report.products, 200 * 100 * 16);
  EXPECT_EQ(report.nnz, 100 * 16);
  EXPECT_EQ(report.policy, "csr");
  const Traffic after = service.client.traffic();
  EXPECT_LT(after.sent_bytes - before.sent_bytes, 1000);
  EXPECT_LT(after.received_bytes - before.received_bytes, 1000);
}

}  // namespace
}  // namespace sparsewire
