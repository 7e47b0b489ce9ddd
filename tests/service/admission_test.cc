// Tests MemoryBudget, ActiveCallRegistry, Store and Metrics with real threads and without gRPC.
#include <atomic>
#include <future>
#include <random>
#include <set>
#include <thread>
#include <vector>

#include "proto/transport/metadata.h"
#include "server/admission/active_calls.h"
#include "server/admission/memory_budget.h"
#include "server/store.h"
#include "server/telemetry/metrics.h"
#include "sparsewire/error_reason.h"
#include "tests/support/matrices.h"
#include "tests/support/status_matchers.h"

namespace sparsewire::server {
namespace {

using enum absl::StatusCode;

absl::Status NeverCancel() { return absl::OkStatus(); }
absl::Status AlwaysCancel() { return absl::CancelledError("would wait"); }

absl::StatusOr<Reservation> Reserve(MemoryBudget& budget, int64_t bytes,
                                    CancellationCheck check_cancelled) {
  Reservation memory(budget);
  if (absl::Status status = memory.Grow(bytes, check_cancelled); !status.ok()) return status;
  return memory;
}

std::shared_ptr<const CachedLayout> MakeLayout(int64_t vectors, Reservation& memory) {
  const SpMMPlan plan = GetValueOrThrow(SpMMPlan::Prepare(CsrMatrix(), {0, vectors}));
  return std::make_shared<const CachedLayout>(
      CachedLayout{GetValueOrThrow(memory.SplitOffStored(1)), {}, plan});
}

// The budget has 800 bytes. Calls of up to 50 bytes are small, and large calls share 700.
class BudgetTest : public ::testing::Test {
 protected:
  static constexpr int kMaxQueuedCalls = 3;

  // Runs `call` on another thread, and returns its future once it is in the queue.
  template <typename Function>
  auto StartAndWaitUntilQueued(Function call) {
    const int initial_queue_length = budget_.usage().queued_calls;
    auto result = std::async(std::launch::async, call);
    while (budget_.usage().queued_calls == initial_queue_length) std::this_thread::yield();
    return result;
  }
  auto EnqueueCall(int64_t bytes) {
    return StartAndWaitUntilQueued([this, bytes] { return Reserve(budget_, bytes, NeverCancel); });
  }
  Reservation ReserveNow(int64_t bytes) {
    return GetValueOrThrow(Reserve(budget_, bytes, AlwaysCancel));
  }
  bool WouldWait(int64_t bytes) {
    return absl::IsCancelled(Reserve(budget_, bytes, AlwaysCancel).status());
  }

  MemoryBudget budget_{{800, kMaxQueuedCalls, Seconds(600)}};
};

TEST_F(BudgetTest, TryGrowFailsIfMemoryIsShortOrACallIsQueued) {
  Reservation running = ReserveNow(300);
  EXPECT_EQ(running.TryGrow(100), absl::OkStatus());
  EXPECT_EQ(running.TryGrow(400).code(), kResourceExhausted);
  auto waiting = EnqueueCall(500);
  EXPECT_EQ(running.TryGrow(100).code(), kResourceExhausted);
  EXPECT_EQ(running.bytes(), 400);
  running.ShrinkTo(0);
  EXPECT_TRUE(waiting.get().ok());
}

TEST_F(BudgetTest, RejectsARequestAboveTheLimitWithItsSize) {
  EXPECT_TRUE(HasStatus(Reserve(budget_, 701, NeverCancel), kResourceExhausted, "needs 701 bytes"));
  EXPECT_TRUE(
      HasStatus(Reserve(budget_, INT64_MAX, NeverCancel), kResourceExhausted, "--memory-limit"));
  EXPECT_EQ(ReserveNow(700).bytes(), 700);
  EXPECT_EQ(budget_.usage().reserved_bytes, 0);
}

TEST_F(BudgetTest, ServesWaitingCallsInOrder) {
  Reservation running = ReserveNow(700);
  auto first = EnqueueCall(600);
  auto second = EnqueueCall(200);
  running.ShrinkTo(400);  // The second fits, but would delay the first.
  EXPECT_TRUE(WouldWait(200));
  running.ShrinkTo(0);
  Reservation granted = GetValueOrThrow(first.get());
  EXPECT_EQ(budget_.usage().queued_calls, 1);
  granted.ShrinkTo(0);
  EXPECT_TRUE(second.get().ok());
}

TEST_F(BudgetTest, CallsBypassTheQueueOnlyWithoutDelayingIt) {
  Reservation running = ReserveNow(400);
  auto waiting = EnqueueCall(500);
  const Reservation bypassing = ReserveNow(150);
  EXPECT_TRUE(WouldWait(100));
  const Reservation small = ReserveNow(50);
  const Reservation second_small = ReserveNow(50);
  EXPECT_TRUE(WouldWait(1));
  running.ShrinkTo(0);
  EXPECT_TRUE(waiting.get().ok());
}

TEST_F(BudgetTest, QueueLimitDoesNotApplyToSmallCalls) {
  Reservation running = ReserveNow(700);
  std::vector<std::future<absl::StatusOr<Reservation>>> waiting;
  for (int i = 0; i < kMaxQueuedCalls; ++i) waiting.push_back(EnqueueCall(100));
  EXPECT_TRUE(HasStatus(Reserve(budget_, 100, NeverCancel), kUnavailable, "queue of 3"));
  EXPECT_FALSE(WouldWait(50));
  running.ShrinkTo(0);
}

TEST_F(BudgetTest, EnforcesTheQueueTimeout) {
  MemoryBudget short_timeout_budget({800, 1, Seconds(0.01)});
  const Reservation running = GetValueOrThrow(Reserve(short_timeout_budget, 700, NeverCancel));
  EXPECT_TRUE(HasStatus(Reserve(short_timeout_budget, 100, NeverCancel), kUnavailable,
                        "did not become free"));
}

TEST_F(BudgetTest, GrowingCallsDoNotDeadlock) {
  const auto grow = [](Reservation& memory) {
    const absl::Status status = memory.Grow(300, NeverCancel);
    memory.ShrinkTo(0);
    return status.code();
  };
  Reservation a = ReserveNow(300);
  Reservation b = ReserveNow(300);
  auto first = StartAndWaitUntilQueued([&] { return grow(a); });
  const std::multiset<absl::StatusCode> outcomes = {grow(b), first.get()};
  EXPECT_EQ(outcomes, (std::multiset{kOk, kUnavailable}));
}

TEST_F(BudgetTest, ADeadlockErrorHasTheSizeToQueueFor) {
  Reservation a = ReserveNow(300);
  Reservation b = ReserveNow(300);
  const auto grow = [](Reservation& memory) {
    absl::Status status = memory.Grow(300, NeverCancel);
    memory.ShrinkTo(0);
    return status;
  };
  auto first = StartAndWaitUntilQueued([&] { return grow(a); });
  absl::Status error = grow(b);
  error.Update(first.get());
  EXPECT_EQ(GetErrorReason(error), "MEMORY_CONTENTION");
  EXPECT_EQ(error.GetPayload(wire::kMemoryBytesKey), "600");
}

TEST_F(BudgetTest, GrowthWithinTheMinimumNeverWaits) {
  {
    Reservation memory(budget_);
    memory.SetMinimumBytes(600);
    ASSERT_EQ(memory.Grow(100, AlwaysCancel), absl::OkStatus());
    EXPECT_TRUE(WouldWait(101));
    const Reservation other = ReserveNow(100);
    memory.ShrinkTo(50);
    EXPECT_EQ(budget_.usage().reserved_bytes, 700);
    EXPECT_EQ(memory.Grow(550, AlwaysCancel), absl::OkStatus());
    EXPECT_EQ(memory.Grow(1, AlwaysCancel).code(), kCancelled);
    ASSERT_EQ(memory.ConvertToStored(200, AlwaysCancel), absl::OkStatus());
    EXPECT_EQ(budget_.usage().reserved_bytes, 300);
  }
  EXPECT_EQ(budget_.usage().reserved_bytes, 0);
}

TEST_F(BudgetTest, NoCallWaitsForStoredMemory) {
  Reservation stored = ReserveNow(400);
  auto waiting = EnqueueCall(500);
  ASSERT_TRUE(stored.ConvertToStored(300, NeverCancel).ok());
  EXPECT_TRUE(HasStatus(waiting.get(), kResourceExhausted, "stored matrices and plans leave 400"));
  EXPECT_EQ(budget_.usage().stored_bytes, 300);
}

TEST_F(BudgetTest, StoredObjectsCannotUseTheSmallCallPool) {
  Reservation stored = ReserveNow(700);
  ASSERT_TRUE(stored.ConvertToStored(700, NeverCancel).ok());
  EXPECT_TRUE(HasStatus(ReserveNow(50).ConvertToStored(50, NeverCancel), kResourceExhausted,
                        "release some"));
}

TEST(ActiveCallsTest, RejectsCallsAboveTheLimitAndWhileDraining) {
  ActiveCallRegistry calls(1, Seconds(1));
  auto first = GetValueOrThrow(calls.Register([] {}));
  EXPECT_TRUE(HasStatus(calls.Register([] {}), kUnavailable, "busy"));
  first.reset();
  calls.RejectNewCalls();
  EXPECT_TRUE(HasStatus(calls.Register([] {}), kUnavailable, "shutting down"));
}

TEST(ActiveCallsTest, CancelsOnlyDuringATransfer) {
  ActiveCallRegistry calls(1, Seconds(100));
  int cancelled = 0;
  const auto call = GetValueOrThrow(calls.Register([&] { ++cancelled; }));
  const auto check_stalls_after = [&](double seconds) {
    calls.CancelStalledCalls(Clock::now() + Seconds(seconds));
    return 0;
  };
  check_stalls_after(1000);
  EXPECT_TRUE(call->RunTransfer([&] { return check_stalls_after(10); }).ok());
  EXPECT_EQ(cancelled, 0);
  EXPECT_TRUE(HasStatus(call->RunTransfer([&] { return check_stalls_after(101); }),
                        kDeadlineExceeded, "stalled"));
  EXPECT_EQ(cancelled, 1);
}

// Simulates one-second transfers of `bytes_per_second` under a stall timeout of 10 s. Returns the
// number that succeed, up to 1000.
int CountTransfersUntilCancelled(int64_t bytes_per_second) {
  TimePoint now;
  ActiveCallRegistry calls(1, Seconds(10), [&] { return now; });
  const auto call = GetValueOrThrow(calls.Register([] {}));
  const auto transfer = [&] {
    now += Seconds(1);
    calls.CancelStalledCalls(now);
    return bytes_per_second;
  };
  int transfer_count = 0;
  while (transfer_count < 1000 && call->RunTransfer(transfer).ok()) ++transfer_count;
  return transfer_count;
}

TEST(ActiveCallsTest, CancelsASlowClientOnlyAfterItsTimeoutIsUsedUp) {
  EXPECT_EQ(CountTransfersUntilCancelled(0), 9);
  EXPECT_EQ(CountTransfersUntilCancelled(1), 10);
  EXPECT_EQ(CountTransfersUntilCancelled(8192), 18);  // Half the minimum rate.
}

TEST(ActiveCallsTest, NeverCancelsAClientAtTheMinimumRate) {
  EXPECT_EQ(CountTransfersUntilCancelled(16384), 1000);
}

class StoreTest : public BudgetTest {
 protected:
  std::string AddMatrix(const std::string& owner = "me") {
    Reservation memory = ReserveNow(10);
    EXPECT_TRUE(memory.ConvertToStored(10, NeverCancel).ok());
    return GetValueOrThrow(store_.Add(CsrMatrix(), std::move(memory), owner));
  }

  Store store_{Seconds(100)};
};

TEST_F(StoreTest, ExpiresIdleObjectsButNotPinnedOnes) {
  const std::string idle = AddMatrix();
  const std::string used = AddMatrix();
  Pin pin = GetValueOrThrow(store_.FindMatrix(used));
  store_.RemoveExpired(Clock::now() + Seconds(1000));
  EXPECT_TRUE(HasStatus(store_.FindMatrix(idle), kNotFound, "expired after 100 s"));
  pin.reset();
  store_.RemoveExpired(Clock::now() + Seconds(1050));
  EXPECT_EQ(store_.size(), 1);
  store_.RemoveExpired(Clock::now() + Seconds(1200));
  EXPECT_EQ(budget_.usage().reserved_bytes, 0);
}

TEST_F(StoreTest, AReleasedMatrixKeepsItsMemoryWhileItIsUsed) {
  const std::string handle = AddMatrix();
  Pin pin = GetValueOrThrow(store_.FindMatrix(handle));
  ASSERT_TRUE(store_.Release(handle).ok());
  EXPECT_EQ(budget_.usage().stored_bytes, 10);
  pin.reset();
  EXPECT_EQ(budget_.usage().stored_bytes, 0);
}

TEST_F(StoreTest, CachesRecentLayoutsUntilTheMatrixIsReleased) {
  const std::string handle = AddMatrix();
  Reservation memory = ReserveNow(50);
  for (const int64_t vectors : {1, 2, 3, 3, 4}) {
    store_.AddLayout(handle, MakeLayout(vectors, memory));
  }
  EXPECT_EQ(memory.bytes(), 45);
  EXPECT_EQ(budget_.usage().stored_bytes, 14);
  EXPECT_EQ(store_.FindLayout(handle, {0, 1}, {.transpose_a = true}), nullptr);
  EXPECT_NE(store_.FindLayout(handle, {0, 1}, {}), nullptr);
  store_.AddLayout(handle, MakeLayout(5, memory));
  EXPECT_NE(store_.FindLayout(handle, {0, 1}, {}), nullptr);
  EXPECT_EQ(store_.FindLayout(handle, {0, 2}, {}), nullptr);
  ASSERT_TRUE(store_.Release(handle).ok());
  store_.AddLayout(handle, MakeLayout(1, memory));
  EXPECT_EQ(budget_.usage().stored_bytes, 0);
}

TEST_F(StoreTest, AbandoningARequestWorksBeforeAndAfterItStores) {
  const auto add = [&](const char* request_id) {
    return store_.Add(CsrMatrix(), Reservation(budget_), "me", request_id).status();
  };
  ASSERT_EQ(add("early"), absl::OkStatus());
  ASSERT_EQ(add(""), absl::OkStatus());
  for (const char* request_id : {"early", "late", ""}) store_.AbandonRequest(request_id);
  EXPECT_EQ(add("late").code(), kCancelled);
  EXPECT_EQ(add(""), absl::OkStatus());
  EXPECT_EQ(store_.size(), 2);
}

TEST_F(StoreTest, ListsNothingWithoutAnOwner) {
  AddMatrix("");
  EXPECT_TRUE(store_.List("").empty());
}

// Runs every operation of a call on the shared state, from many threads concurrently.
class SharedStateTest : public ::testing::Test {
 protected:
  static constexpr int64_t kLimitBytes = 8000;

  absl::Status SimulateCall(std::mt19937& random) {
    const auto active_call = GetValueOrThrow(calls_.Register([] {}));
    Reservation memory =
        GetValueOrThrow(Reserve(budget_, 2 + static_cast<int64_t>(random() % 3000), NeverCancel));
    EXPECT_LE(reserved_bytes_ += memory.bytes(), kLimitBytes);
    EXPECT_TRUE(active_call->RunTransfer([] { return 1; }).ok());
    reserved_bytes_ -= memory.bytes();
    if (absl::Status grown = memory.Grow(static_cast<int64_t>(random() % 3000), NeverCancel);
        !grown.ok()) {
      return grown;
    }
    const auto layout = MakeLayout(1, memory);
    EXPECT_TRUE(memory.ConvertToStored(1, NeverCancel).ok());
    const std::string handle = GetValueOrThrow(store_.Add(CsrMatrix(), std::move(memory), "me"));
    const Pin pin = GetValueOrThrow(store_.FindMatrix(handle));
    store_.AddLayout(handle, layout);
    EXPECT_EQ(store_.FindLayout(handle, {0, 2}, {}), nullptr);
    return store_.Release(handle);
  }

  MemoryBudget budget_{{kLimitBytes, 100, Seconds(600)}};
  ActiveCallRegistry calls_{100, Seconds(600)};
  Store store_{Seconds(600)};
  Metrics metrics_{
      {}, {}, [this] { return GaugeSnapshot{budget_.usage(), calls_.size(), store_.size()}; }};
  std::atomic<int64_t> reserved_bytes_ = 0;
};

TEST_F(SharedStateTest, MetricsHaveOnlyTheCountersThatReportsHave) {
  const Report report{.policy = "indexed", .cycles = 21, .cache_misses = 4};
  for (int i = 0; i < 2; ++i) {
    metrics_.RecordCall({.method = "SpGEMM", .operation = {{"spgemm", report}}});
  }
  const std::string text = metrics_.Serialize();
  const std::string labels =
      R"({emulated="false",backend="scalar",operation="spgemm",policy="indexed",type="f64"})";
  EXPECT_TRUE(Contains(text, "sparsewire_cycles_total" + labels + " 42\n"));
  EXPECT_TRUE(Contains(text, "sparsewire_cache_misses_total" + labels + " 8\n"));
  EXPECT_FALSE(Contains(text, "sparsewire_instructions_total{"));
}

TEST_F(SharedStateTest, TotalsAreCorrectUnderContention) {
  constexpr int kThreadCount = 8;
  constexpr int kCallsPerThread = 250;
  {
    const std::jthread sweeper([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        calls_.CancelStalledCalls(Clock::now());
        store_.RemoveExpired(Clock::now());
        store_.EvictCaches();
        EXPECT_LE(store_.List("me").size(), kThreadCount);
        EXPECT_TRUE(Contains(metrics_.Serialize(), "sparsewire_queued_calls"));
      }
    });
    std::vector<std::jthread> threads;
    for (int seed = 0; seed < kThreadCount; ++seed) {
      threads.emplace_back([&, seed] {
        std::mt19937 random(seed);
        for (int call = 0; call < kCallsPerThread; ++call) {
          const absl::Status status = SimulateCall(random);
          EXPECT_TRUE(status.ok() || absl::IsUnavailable(status)) << status;
          const Report report{.policy = "indexed", .products = 3, .speedup = Speedup{2}};
          metrics_.RecordCall(
              {.method = "SpGEMM", .status = status, .operation = {{"spgemm", report}}});
        }
      });
    }
  }
  EXPECT_EQ(budget_.usage().reserved_bytes, 0);
  const std::string labels =
      R"({emulated="false",backend="scalar",operation="spgemm",policy="indexed",type="f64"})";
  EXPECT_TRUE(Contains(metrics_.Serialize(), "sparsewire_products_total" + labels + " 6000"));
}

}  // namespace
}  // namespace sparsewire::server
