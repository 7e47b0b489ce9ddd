// Tests the server's limits: the memory budget, stalled and cancelled calls, and signals.
#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <future>
#include <list>
#include <memory>
#include <vector>

#include "absl/strings/str_cat.h"
#include "proto/codec/matrix.h"
#include "tests/service/fixture.h"
#include "tests/service/raw_call.h"

namespace sparsewire {
namespace {

using enum absl::StatusCode;

// Runs an SpGEMM that takes minutes, although its operands and result are small.
absl::Status RunLongProduct(const Client& client, const CallOptions& call) {
  const CsrMatrix a = MakeRandomMatrix(300'000, 1, 1, ValueType::kI8);
  const CsrMatrix b = MakeRandomMatrix(1, 300'000, 300'000, ValueType::kI8);
  return client.SpGEMM(a, b, {.top_k = 1}, call).status();
}

// Starts a call that reserves about `bytes` and never sends its operands.
std::unique_ptr<RawCall> StartBlockingCall(const Service& service, int64_t bytes) {
  auto call = std::make_unique<RawCall>(service.server.address());
  call->Write(ParseRequest(
      absl::StrCat("a { rows: 1 cols: 1 nnz: 1 } mask { rows: 1 cols: 1 nnz: ", bytes / 12, " }")));
  EXPECT_TRUE(WaitUntil([&] { return service.reserved_bytes() >= bytes; }));
  return call;
}

TEST(MemoryTest, StreamsAResultSixTimesItsBudget) {
  if (std::getenv("SPARSEWIRE_SERVER_COMMAND") != nullptr) {
    GTEST_SKIP() << "the resident size would be an emulator's";
  }
  const Service service({"--memory-limit", "128MiB"});
  const CsrMatrix c =
      GetValueOrThrow(service.client.SpGEMM(MakeOnes(8000, 2), MakeOnes(2, 8000))).matrix;
  EXPECT_EQ(c.nnz(), 64'000'000);
  const std::span<const double> values = c.values().as<double>();
  // Each value equals the next.
  EXPECT_EQ(std::memcmp(values.data(), values.data() + 1, values.size_bytes() - sizeof(double)), 0);
  EXPECT_EQ(values[0], 2);
  RecordProperty("peak_resident_mib",
                 static_cast<int>(service.server.ReadStatusBytes("VmHWM") / kMiB));
  EXPECT_LT(service.server.ReadStatusBytes("VmHWM"), 192 * kMiB);
}

TEST(MemoryTest, ResidentSizeStaysWithinTheLimitWhenTheHeapIsFragmented) {
  if (!CanMeasureResidentSize()) GTEST_SKIP() << "the resident size is not the server's alone";
  constexpr int64_t kLimitBytes = 128 * kMiB;
  const Service service({"--memory-limit", "128MiB"});
  const int64_t idle_bytes = service.server.ReadStatusBytes("VmRSS");
  // The small matrices are allocated from the heap, and the large ones by mmap.
  const CsrMatrix small = MakeOnes(100, 1000);
  const CsrMatrix large = MakeOnes(3800, 1000);
  std::vector<StoredMatrix> matrices;
  for (int i = 0; i < 90; ++i) matrices.push_back(GetValueOrThrow(service.client.Store(small)));
  for (int i = 0; i < 90; ++i) {
    if (i % 8 != 0) {
      ASSERT_EQ(matrices[i].Release(), absl::OkStatus());
    }
  }
  for (int i = 0; i < 2; ++i) matrices.push_back(GetValueOrThrow(service.client.Store(large)));
  EXPECT_LE(service.server.ReadStatusBytes("VmHWM"), idle_bytes + kLimitBytes * 11 / 10);
}

TEST(MemoryTest, RejectsAnOversizedOperandBeforeItIsUploaded) {
  const Service service({"--memory-limit", "16MiB"});
  const CsrMatrix large = MakeOnes(1500, 1500);
  EXPECT_TRUE(HasStatus(service.client.SpGEMM(large, large), kResourceExhausted, "the call needs"));
  EXPECT_LT(service.client.traffic().sent_bytes, 4 * kMiB);
  EXPECT_EQ(service.GetCallCount("RESOURCE_EXHAUSTED"), 1);
  EXPECT_TRUE(HasStatus(service.client.SpGEMMAndStore({MakeOnes(2000, 1), MakeOnes(1, 2000)}),
                        kResourceExhausted, "the call needs"));
  EXPECT_TRUE(HasReason(service.client.SpGEMMAndStore({MakeOnes(2000, 1), MakeOnes(1, 2000)}),
                        kResourceExhausted, "MEMORY_LIMIT_EXCEEDED"));
  EXPECT_EQ(service.reserved_bytes(), 0);
}

TEST(MemoryTest, CachedTransposeIsEvictedForOtherCalls) {
  const Service service({"--memory-limit", "32MiB"});
  const CsrMatrix a = MakeRandomMatrix(20'000, 20'000, 8);  // 2 MB.
  const CsrMatrix query = MakeRandomMatrix(1, 20'000, 8);
  const StoredMatrix stored = GetValueOrThrow(service.client.Store(a));
  const SpGEMMOptions options{.transpose_b = true, .threads = 1};
  EXPECT_TRUE(MatchesLocal(service.client.SpGEMM(query, stored, options), {query, a}, options));
  EXPECT_GT(service.reserved_bytes(), 2 * a.shape().bytes());

  // This call needs 1 MB more than is free, with the two copies of a message.
  const ServerInfo info = GetValueOrThrow(service.client.Info());
  const int64_t nnz = (info.limits.call_memory_bytes - info.stored_bytes - kMiB) / 12;
  EXPECT_EQ(service.client.Store(MakeOnes(1000, nnz / 1000)).status(), absl::OkStatus());
  EXPECT_LT(service.reserved_bytes(), 2 * a.shape().bytes());
  EXPECT_TRUE(MatchesLocal(service.client.SpGEMM(query, stored, options), {query, a}, options));
}

TEST(MemoryTest, CachedTransposeIsEvictedForSmallStoredMatrices) {
  const Service service({"--memory-limit", "32MiB"});
  const CsrMatrix a = MakeRandomMatrix(20'000, 20'000, 8);  // 2 MB.
  const StoredMatrix stored = GetValueOrThrow(service.client.Store(a));
  const CsrMatrix query = MakeRandomMatrix(1, 20'000, 8);
  ASSERT_TRUE(service.client.SpGEMM(query, stored, {.transpose_b = true, .threads = 1}).ok());

  const CsrMatrix small = MakeOnes(100, 200);
  std::vector<StoredMatrix> copies;
  for (auto copy = service.client.Store(small); copy.ok(); copy = service.client.Store(small)) {
    copies.push_back(*copy);
  }
  // When the store is full, it holds `a` but not its transpose.
  const int64_t stored_bytes = GetValueOrThrow(service.client.Info()).stored_bytes;
  EXPECT_LT(stored_bytes - std::ssize(copies) * small.shape().bytes(), 2 * a.shape().bytes());
}

TEST(MemoryTest, StoredMatricesCountAndAreNotEvicted) {
  const Service service({"--memory-limit", "32MiB"});
  const CsrMatrix matrix = MakeOnes(1200, 1200);
  const StoredMatrix first = GetValueOrThrow(service.client.Store(matrix));
  EXPECT_TRUE(HasStatus(service.client.Store(matrix), kResourceExhausted, "release some"));
  EXPECT_TRUE(HasReason(service.client.Store(matrix), kResourceExhausted, "STORE_FULL"));
  EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(first.Fetch()), matrix));
  ASSERT_TRUE(first.Release().ok());
  EXPECT_TRUE(service.client.Store(matrix).ok());
}

TEST(QueueTest, ALargeCallWaitsAndASmallOneDoesNot) {
  const Service service({"--memory-limit", "128MiB", "--max-queue", "1", "--stall-timeout", "600"},
                        {.max_attempts = 2});
  auto blocking_call = StartBlockingCall(service, 100 * kMiB);
  const CsrMatrix large = MakeOnes(1200, 1200);
  auto waiting = std::async(std::launch::async, [&] { return service.client.Store(large); });
  ASSERT_TRUE(WaitUntil([&] { return service.server.ReadMetric("sparsewire_queued_calls") == 1; }));

  const CsrMatrix small = MakeRandomMatrix(100, 100, 5);
  EXPECT_TRUE(MatchesLocal(service.client.SpGEMM(small, small), {small, small}));
  const auto rejected = service.client.SpGEMM(large, large);
  EXPECT_TRUE(HasStatus(rejected, kUnavailable, "busy"));
  EXPECT_TRUE(HasReason(rejected, kUnavailable, "QUEUE_FULL"));
  EXPECT_EQ(service.GetCallCount("UNAVAILABLE"), 2);
  blocking_call.reset();
  EXPECT_EQ(waiting.get().status(), absl::OkStatus());
}

TEST(QueueTest, CallsThatGrowToMostOfTheBudgetAllSucceedWithoutRetries) {
  const Service service({"--memory-limit", "28MiB", "--threads", "1"}, {.max_attempts = 1});
  // The intermediate result A·A has 14 MB, which is known only after admission.
  const CsrMatrix a = MakeRandomMatrix(4000, 4000, 18);
  const Operands operands{.a = a, .b = a, .third = MakeRandomMatrix(4000, 4000, 1)};
  // Sampling the speedup would double the workspaces on an RVV server.
  const SpGEMMOptions options{.drop_zeros = true, .top_k = 3, .baseline = Baseline::kNone};
  const CsrMatrix expected = GetValueOrThrow(SpGEMM(operands, options)).matrix;
  std::vector<std::future<absl::StatusOr<Product>>> products;
  for (int i = 0; i < 16; ++i) {
    products.push_back(std::async(
        std::launch::async, [&] { return service.client.SpGEMM(ToRemote(operands), options); }));
  }
  for (auto& product : products) {
    EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(product.get()).matrix, expected));
  }
  RecordProperty("contention_count", static_cast<int>(service.GetCallCount("UNAVAILABLE")));
}

TEST(QueueTest, OtherCallsFinishWhileALongCallUsesAllThreads) {
  const Service service;
  const CsrMatrix a = MakeRandomMatrix(5000, 5000, 8);
  const auto run_concurrent_call = [&](double progress_fraction) {
    if (progress_fraction == 0) return absl::OkStatus();
    EXPECT_TRUE(MatchesLocal(service.client.SpGEMM(a, a), {a, a}));
    EXPECT_GT(service.reserved_bytes(), 0);
    return absl::AbortedError("enough");
  };
  EXPECT_TRUE(HasStatus(RunLongProduct(service.client, {.on_progress = run_concurrent_call}),
                        kAborted, "enough"));
}

TEST(QueueTest, TheClientRetriesWhileMaxCallsIsReached) {
  const Service service({"--max-calls", "1", "--stall-timeout", "600"}, {.max_attempts = 100});
  auto blocking_call = std::make_unique<RawCall>(service.server.address());
  ASSERT_TRUE(WaitUntil([&] { return service.server.ReadMetric("sparsewire_open_calls") == 1; }));
  EXPECT_EQ(RunHealthCheck({"--listen", service.server.address()}).first, 0);
  const CsrMatrix a = MakeRandomMatrix(20'000, 20'000, 3);
  auto product = std::async(std::launch::async, [&] { return service.client.SpGEMM(a, a); });
  EXPECT_TRUE(service.server.WaitForOutput("1 calls open"));
  blocking_call.reset();
  EXPECT_TRUE(MatchesLocal(product.get(), {a, a}));
}

// Starts three calls: one sends nothing, one stops during its upload, and one reads no reply.
std::array<std::unique_ptr<RawCall>, 3> StartStalledCalls(const Service& service) {
  std::array<std::unique_ptr<RawCall>, 3> calls;
  calls[0] = std::make_unique<RawCall>(service.server.address());
  calls[1] = std::make_unique<RawCall>(service.server.address());
  calls[1]->Write(ParseRequest("a { rows: 5 cols: 5 nnz: 5 }"));

  const CsrMatrix column = MakeOnes(5000, 1);
  v1::SpGEMMRequest request =
      ParseRequest("a { rows: 5000 cols: 1 } options { transpose_b: true }");
  wire::ArraySpans arrays = wire::ArraySpans::FromMatrix(column);
  wire::AppendArrays(arrays, *request.mutable_a());
  calls[2] = std::make_unique<RawCall>(service.server.address());
  calls[2]->Write(request);
  calls[2]->WritesDone();
  return calls;
}

TEST(StallTest, StalledClientsDoNotBlockOtherCalls) {
  const Service service({"--stall-timeout", "600"});
  const auto stalled_calls = StartStalledCalls(service);
  ASSERT_TRUE(WaitUntil([&] { return service.server.ReadMetric("sparsewire_open_calls") == 3; }));
  const CsrMatrix a = MakeRandomMatrix(2000, 2000, 5);
  EXPECT_TRUE(MatchesLocal(service.client.SpGEMM(a, a), {a, a}));
  EXPECT_EQ(service.server.ReadMetric("sparsewire_open_calls"), 3);
}

TEST(StallTest, ABurstOfStalledCallsIsAcceptedAndItsThreadsExit) {
  constexpr int kCallCount = 40;
  const Service service({"--stall-timeout", "600"});
  const auto count_threads = [&] {
    const std::filesystem::directory_iterator tasks(
        absl::StrCat("/proc/", service.server.pid(), "/task"));
    return std::distance(begin(tasks), end(tasks));
  };
  std::list<RawCall> calls;
  for (int i = 0; i < kCallCount; ++i) calls.emplace_back(service.server.address());
  ASSERT_TRUE(
      WaitUntil([&] { return service.server.ReadMetric("sparsewire_open_calls") == kCallCount; }));
  const auto peak_thread_count = count_threads();
  calls.clear();
  EXPECT_TRUE(WaitUntil([&] { return count_threads() < peak_thread_count - kCallCount / 2; }));
  EXPECT_EQ(service.reserved_bytes(), 0);
}

TEST(StallTest, CancelsClientsThatStopSendingOrReading) {
  const Service service({"--stall-timeout", "0.5"});
  const auto stalled_calls = StartStalledCalls(service);
  EXPECT_TRUE(WaitUntil([&] { return service.GetCallCount("DEADLINE_EXCEEDED") == 3; }));
  EXPECT_EQ(service.server.ReadMetric("sparsewire_memory_reserved_bytes"), 0);
  for (const auto& call : stalled_calls) EXPECT_EQ(call->Finish().code(), kCancelled);
}

TEST(CancelTest, ACallbackADeadlineOrAnExceptionStopsTheWork) {
  const Service service;
  const auto wait_until_idle = [&] {
    return WaitUntil([&] { return service.reserved_bytes() == 0; });
  };
  const absl::Status cancel_status = absl::UnavailableError("enough");
  EXPECT_EQ(RunLongProduct(service.client, {.on_progress =
                                                [&](double progress_fraction) {
                                                  return progress_fraction > 0 ? cancel_status
                                                                               : absl::OkStatus();
                                                }}),
            cancel_status);
  EXPECT_TRUE(wait_until_idle());
  EXPECT_TRUE(WaitUntil([&] { return service.GetCallCount("CANCELLED") == 1; }));

  // Double the timeout until it expires during the computation, whatever the machine's speed.
  bool has_started = false;
  const auto record_start = [&](double progress_fraction) {
    has_started = has_started || progress_fraction > 0;
    return absl::OkStatus();
  };
  for (double timeout = 0.25; !has_started && timeout < 60; timeout *= 2) {
    EXPECT_TRUE(HasStatus(RunLongProduct(service.client, {timeout, record_start}),
                          kDeadlineExceeded, "timeout"));
  }
  EXPECT_TRUE(has_started);
  EXPECT_TRUE(wait_until_idle());

  const auto interrupt = [](double progress_fraction) {
    return progress_fraction > 0 ? throw std::range_error("interrupt") : absl::OkStatus();
  };
  EXPECT_THROW(RunLongProduct(service.client, {.on_progress = interrupt}).IgnoreError(),
               std::range_error);
  EXPECT_TRUE(wait_until_idle());
}

TEST(CrashTest, KillingTheServerDuringACallReturnsAnError) {
  Service service({}, {.max_attempts = 1});
  const auto kill_server = [&](double progress_fraction) {
    if (progress_fraction > 0) service.server.SendSignal(SIGKILL);
    return absl::OkStatus();
  };
  EXPECT_TRUE(HasStatus(RunLongProduct(service.client, {.on_progress = kill_server}), kUnavailable,
                        "was lost"));
  service.server.Wait();
  EXPECT_TRUE(WaitUntil([&] {
    return HasStatus(service.client.Info(), kUnavailable,
                     "nothing listens at " + service.server.address());
  }));
  EXPECT_TRUE(HasReason(service.client.Info(), kUnavailable, "CONNECTION_REFUSED"));
}

TEST(DrainTest, FinishesActiveCallsRejectsNewOnesAndExitsWithZero) {
  Service service({"--drain-timeout", "600", "--stall-timeout", "600"}, {.max_attempts = 1});
  RawCall active_call(service.server.address());
  active_call.Write(ParseRequest("a { rows: 1 cols: 1 nnz: 1 }"));
  ASSERT_TRUE(WaitUntil([&] { return service.reserved_bytes() > 0; }));
  service.server.SendSignal(SIGTERM);
  ASSERT_TRUE(service.server.WaitForOutput("draining"));

  const auto [exit_code, output] = RunHealthCheck({"--listen", service.server.address()});
  EXPECT_EQ(exit_code, 1);
  EXPECT_TRUE(Contains(output, "NOT_SERVING"));
  EXPECT_TRUE(HasStatus(service.client.Info(), kUnavailable, "shutting down"));
  EXPECT_TRUE(HasReason(service.client.Info(), kUnavailable, "SHUTTING_DOWN"));
  active_call.Write(ParseRequest("chunk { row_offsets: [0, 1] columns: 0 f64: 3 }"));
  active_call.WritesDone();
  EXPECT_EQ(active_call.Finish(), absl::OkStatus());
  EXPECT_EQ(service.server.Wait(), 0);
  EXPECT_FALSE(Contains(service.server.output(), "CompletionQueue"));  // A warning of gRPC.
}

TEST(DrainTest, CancelsCallsThatExceedTheDrainTimeout) {
  Service service({"--drain-timeout", "0.1"}, {.max_attempts = 1});
  auto call = std::async(std::launch::async, [&] { return RunLongProduct(service.client, {}); });
  ASSERT_TRUE(WaitUntil([&] { return service.reserved_bytes() > 0; }));
  service.server.SendSignal(SIGTERM);
  EXPECT_EQ(service.server.Wait(), 0);
  EXPECT_FALSE(call.get().ok());
}

}  // namespace
}  // namespace sparsewire
