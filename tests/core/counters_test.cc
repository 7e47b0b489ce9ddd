// Tests EventCounters with software events, which machines without hardware counters have too.
#include <gtest/gtest.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <unistd.h>

#include <thread>
#include <vector>

#include "core/runtime/counting_scope.h"
#include "sparsewire/plan.h"
#include "sparsewire/spgemm.h"
#include "sparsewire/spmm.h"
#include "tests/support/executors.h"
#include "tests/support/matrices.h"

namespace sparsewire::testing {
namespace {

// Report::cycles receives CPU time, and Report::cache_misses page faults. No event has the number
// that stands in for instructions.
constexpr EventCounters::Events kSoftwareEvents = {
    {{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
     {PERF_TYPE_SOFTWARE, 9999},
     {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS}}};

Report CountEvents(const auto& operation) {
  EventCounters counters(kSoftwareEvents);
  ThreadExecutor executor(3);
  operation(Context{.executor = &executor, .counters = &counters});
  Report report;
  counters.AddToReport(report);
  return report;
}

void TouchNewPages(int64_t page_count) {
  const int64_t page_bytes = sysconf(_SC_PAGESIZE);
  void* const memory = mmap(nullptr, page_count * page_bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, page_count * page_bytes, MADV_NOHUGEPAGE);
  for (int64_t page = 0; page < page_count; ++page) {
    static_cast<volatile char*>(memory)[page * page_bytes] = 1;
  }
  munmap(memory, page_count * page_bytes);
}

class EventCountersTest : public ::testing::Test {
 protected:
  void SetUp() override {
    const Report report = CountEvents([](const Context& context) {
      const CountingScope counting(context, EventCounters::kMinProducts);
    });
    if (!report.cycles) GTEST_SKIP() << "perf_event_open is not available";
  }
};

TEST_F(EventCountersTest, SumsTheScopesOfAllThreadsAndOmitsAnUnsupportedEvent) {
  constexpr int kThreadCount = 4;
  constexpr int kPageCount = 100;
  const Report report = CountEvents([](const Context& context) {
    std::vector<std::jthread> threads;
    for (int i = 0; i < kThreadCount; ++i) {
      threads.emplace_back([&] {
        for (int scope_index = 0; scope_index < 2; ++scope_index) {
          TouchNewPages(20 * kPageCount);  // Not counted.
          const CountingScope counting(context, EventCounters::kMinProducts);
          TouchNewPages(kPageCount);
        }
      });
    }
  });
  EXPECT_GE(report.cache_misses.value(), 2 * kThreadCount * kPageCount);
  EXPECT_LT(report.cache_misses.value(), 20 * kThreadCount * kPageCount);
  EXPECT_FALSE(report.instructions);
}

TEST_F(EventCountersTest, CountsEveryKindOfProductUnlessItIsSmall) {
  for (const int64_t rows : {100, 1000}) {
    const CsrMatrix a = MakeRandomMatrix(rows, rows, 20);
    const DenseMatrix x = MakeRandomVectors(rows, 16);
    ThreadExecutor executor(3);
    const Plan plan = GetValueOrThrow(Plan::Analyze({a, a}, {}, {.executor = &executor}));
    for (const Report& report : {
             CountEvents(
                 [&](const Context& context) { GetValueOrThrow(SpGEMM(a, a, {}, context)); }),
             CountEvents([&](const Context& context) {
               GetValueOrThrow(plan.Multiply(Operands{a, a}, context));
             }),
             CountEvents(
                 [&](const Context& context) { GetValueOrThrow(SpMM(a, x.view(), {}, context)); }),
         }) {
      EXPECT_EQ(report.cycles.has_value(), rows == 1000);
      EXPECT_GT(report.cycles.value_or(1), 0);
    }
  }
}

TEST(EventTotalsTest, AnEventThatOneThreadLacksIsOmitted) {
  EventCounters counters;
  counters.Add({1, 2, 3});
  counters.Add({10, std::nullopt, 30});
  counters.Add({100, 200, 300});
  Report report;
  counters.AddToReport(report);
  EXPECT_EQ(report.cycles, 111);
  EXPECT_FALSE(report.instructions);
  EXPECT_EQ(report.cache_misses, 333);
}

}  // namespace
}  // namespace sparsewire::testing
