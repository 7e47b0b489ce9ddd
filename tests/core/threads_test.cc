// Tests multithreaded SpGEMM. This program also runs under ThreadSanitizer.
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <string>
#include <thread>

#include "core/runtime/thread_group.h"
#include "sparsewire/generate.h"
#include "sparsewire/plan.h"
#include "tests/core/cases.h"
#include "tests/support/executors.h"
#include "tests/support/kernel_options.h"
#include "tests/support/matrices.h"
#include "tests/support/status_matchers.h"

namespace sparsewire::testing {
namespace {

// Its square has enough work for eight threads, and its sums depend on the order of addition.
const CsrMatrix& GetGraph() {
  static const CsrMatrix graph =
      GetValueOrThrow(Generate(Rmat{.scale = 10, .edge_factor = 8}, {.type = ValueType::kF32}));
  return graph;
}

const CsrMatrix& GetGraphSquared() {
  static const CsrMatrix squared =
      GetValueOrThrow(SpGEMM(GetGraph(), GetGraph(), {.threads = 1})).matrix;
  return squared;
}

TEST(ThreadsTest, EveryKernelIsBitwiseIdenticalAtAnyThreadCount) {
  for (SpGEMMOptions options : ListKernelOptions(true)) {
    SCOPED_TRACE(GetKernelName(options));
    Operands operands{GetGraph(), GetGraph()};
    if (!SpGEMM(MakeIdentity(1), MakeIdentity(1), options).ok()) operands.mask = GetGraph();
    options.threads = 1;
    const Product serial = GetValueOrThrow(SpGEMM(operands, options));
    for (const int threads : {2, 8}) {
      ThreadExecutor executor(8);
      options.threads = threads;
      const Product parallel = GetValueOrThrow(SpGEMM(operands, options, {.executor = &executor}));
      EXPECT_EQ(parallel.report.threads, threads);
      EXPECT_TRUE(IsBitwiseEqual(parallel.matrix, serial.matrix));
    }
  }
}

TEST(ThreadsTest, UnsortedArraysAreBitwiseIdenticalAtAnyThreadCount) {
  for (SpGEMMOptions options : ListKernelOptions()) {
    SCOPED_TRACE(GetKernelName(options));
    ThreadExecutor executor(4);
    const auto multiply = [&](int threads) {
      options.threads = threads;
      return GetValueOrThrow(
          SpGEMMUnsorted({GetGraph(), GetGraph()}, options, {.executor = &executor}));
    };
    const UnsortedProduct serial = multiply(1);
    const UnsortedProduct parallel = multiply(4);
    EXPECT_EQ(parallel.report.threads, 4);
    const CsrView expected = serial.arrays.view();
    const CsrView actual = parallel.arrays.view();
    EXPECT_TRUE(std::ranges::equal(actual.row_offsets, expected.row_offsets));
    EXPECT_TRUE(std::ranges::equal(actual.columns, expected.columns));
    EXPECT_TRUE(std::ranges::equal(actual.values.as<float>(), expected.values.as<float>()));
    // The other policies sort wherever that is fastest.
    if (options.policy == "adaptive" || options.policy == "tiled") {
      EXPECT_FALSE(std::ranges::equal(actual.columns, GetGraphSquared().columns()));
    }
  }
}

TEST(ThreadsTest, EveryEntryPointIsBitwiseIdenticalAtAnyThreadCount) {
  std::mt19937 random(1);
  for (int parallel_case_count = 0; parallel_case_count < 12;) {
    Case test_case = DrawCase(random, 400);
    test_case.options.threads = 1;
    if (GetValueOrThrow(Estimate(test_case.operands, test_case.options)).products < 150000)
      continue;
    SCOPED_TRACE(test_case.Describe());
    const Operands operands = WithNewValues(random, test_case.operands, false);
    SpGEMMOptions& options = test_case.options;
    ThreadExecutor executor(4);
    const Context context{.executor = &executor};
    const auto multiply_with_plan = [&] {
      return GetValueOrThrow(GetValueOrThrow(Plan::Analyze(operands, options, context))
                                 .Multiply(operands, context))
          .matrix;
    };
    const CsrMatrix serial = GetValueOrThrow(SpGEMM(operands, options)).matrix;
    const CsrMatrix planned_serial = test_case.IsPlannable() ? multiply_with_plan() : CsrMatrix();
    options.threads = 0;
    const Product parallel = GetValueOrThrow(SpGEMM(operands, options, context));
    parallel_case_count += parallel.report.threads > 1 ? 1 : 0;
    EXPECT_TRUE(IsBitwiseEqual(parallel.matrix, serial));
    EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(CollectStream(*GetValueOrThrow(
                                   ProductStream::Open(operands, options, context)))),
                               serial));
    EXPECT_EQ(GetValueOrThrow(Estimate(operands, options, context)).result, serial.shape());
    if (test_case.IsPlannable()) {
      EXPECT_TRUE(IsBitwiseEqual(multiply_with_plan(), planned_serial));
    }
  }
}

TEST(ThreadsTest, CallersShareOperandsAPlanAndAnExecutor) {
  ThreadExecutor executor(3);
  const Context context{.executor = &executor};
  const Operands operands{GetGraph(), GetGraph()};
  const Plan plan = GetValueOrThrow(Plan::Analyze(operands, {}, context));
  const CsrMatrix planned = GetValueOrThrow(plan.Multiply(operands, context)).matrix;
  std::vector<std::jthread> callers;
  for (int i = 0; i < 3; ++i) {
    callers.emplace_back([&] {
      EXPECT_TRUE(
          IsBitwiseEqual(GetValueOrThrow(SpGEMM(operands, {}, context)).matrix, GetGraphSquared()));
      EXPECT_TRUE(
          IsBitwiseEqual(GetValueOrThrow(plan.Multiply(operands, context)).matrix, planned));
    });
  }
}

TEST(ThreadsTest, SaturatedPoolDoesNotBlockAndTasksMayOutliveTheCall) {
  ManualExecutor executor;
  EXPECT_TRUE(IsBitwiseEqual(
      GetValueOrThrow(SpGEMM(GetGraph(), GetGraph(), {}, {.executor = &executor})).matrix,
      GetGraphSquared()));
  EXPECT_GT(executor.RunPendingTasks(), 0U);
}

TEST(ThreadsTest, NoWorkerBlocksOnAStalledStream) {
  ManualExecutor executor;
  const auto stream =
      GetValueOrThrow(ProductStream::Open({GetGraph(), GetGraph()}, {}, {.executor = &executor}));
  executor.RunPendingTasks();
  int64_t entries = 0;
  size_t tasks = 0;
  while (const std::optional<RowBlock> block = GetValueOrThrow(stream->Next())) {
    tasks += executor.RunPendingTasks();  // A task that waited for this thread would deadlock.
    EXPECT_TRUE(std::ranges::equal(
        block->columns, GetGraphSquared().columns().subspan(entries, block->columns.size())));
    entries += std::ssize(block->columns);
  }
  EXPECT_EQ(entries, GetGraphSquared().nnz());
  EXPECT_GT(tasks, 0U);
}

TEST(ThreadsTest, ProductCanBeCancelledAtAnyBlock) {
  const std::thread::id caller = std::this_thread::get_id();
  for (const int checks_before_cancel : {0, 1, 2, 5, 12}) {
    ThreadExecutor executor(4);
    int calls = 0;
    const auto on_progress = [&](double) {
      EXPECT_EQ(std::this_thread::get_id(), caller);
      return calls++ < checks_before_cancel ? absl::OkStatus() : absl::CancelledError("cancelled");
    };
    const auto product =
        SpGEMM(GetGraph(), GetGraph(), {}, {.executor = &executor, .on_progress = on_progress});
    EXPECT_TRUE(HasStatus(product, absl::StatusCode::kCancelled, "cancelled"));
    EXPECT_EQ(calls, checks_before_cancel + 1);

    const auto stream =
        GetValueOrThrow(ProductStream::Open({GetGraph(), GetGraph()}, {}, {.executor = &executor}));
    for (int i = 0; i < checks_before_cancel; ++i)
      EXPECT_TRUE(GetValueOrThrow(stream->Next()).has_value());
  }
}

TEST(ThreadGroupTest, EachItemRunsOnceAndThreadIndicesAreExclusive) {
  ThreadExecutor executor(4);
  const Context context{.executor = &executor};
  std::vector<int> runs(500);
  std::array<std::atomic<bool>, 4> busy{};
  const absl::Status status = ThreadGroup(context, 0).ForEach(500, [&](int64_t item, int thread) {
    EXPECT_FALSE(busy.at(thread).exchange(true));
    ++runs[item];
    std::this_thread::yield();
    busy.at(thread) = false;
  });
  EXPECT_TRUE(status.ok());
  EXPECT_EQ(runs, std::vector<int>(500, 1));
}

TEST(ThreadGroupTest, ErrorOfTheLowestItemIsReturnedEvenIfItFinishesLast) {
  ManualExecutor executor;
  const Context context{.executor = &executor};
  const auto run = [&](int64_t item, int /*thread*/) {
    if (item == 0) executor.RunPendingTasks();
    return absl::OutOfRangeError(std::to_string(item));
  };
  EXPECT_EQ(ThreadGroup(context, 0).ForEach(10, run), absl::OutOfRangeError("0"));
}

TEST(ThreadGroupTest, WorkerExceptionPropagatesToTheCaller) {
  ManualExecutor executor;
  const Context context{.executor = &executor};
  const auto run = [&](int64_t, int thread) {
    if (thread != 0) throw std::bad_alloc();
    executor.RunPendingTasks();
  };
  EXPECT_THROW(ThreadGroup(context, 0).ForEach(10, run).IgnoreError(), std::bad_alloc);
}

}  // namespace
}  // namespace sparsewire::testing
