// Tests the memory that SpGEMM allocates. This program replaces operator new, and the linker wraps
// the reallocarray and free calls of Buffer.
#include <gtest/gtest.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <new>

#include "sparsewire/generate.h"
#include "sparsewire/measurement.h"
#include "sparsewire/plan.h"
#include "tests/core/cases.h"
#include "tests/support/executors.h"
#include "tests/support/matrices.h"

namespace {

std::atomic<int64_t> allocated_bytes;
std::atomic<int64_t> peak_bytes;
std::atomic<int64_t> allocation_count;
std::atomic<int64_t> failing_allocation_index = -1;

int64_t GetBlockSize(void* block) { return static_cast<int64_t>(malloc_usable_size(block)); }

}  // namespace

extern "C" {

void* __real_reallocarray(void* block, size_t count, size_t element_bytes);
void* __real_malloc(size_t bytes);
void __real_free(void* block);

void* __wrap_reallocarray(void* block, size_t count, size_t element_bytes) {
  if (allocation_count++ == failing_allocation_index) return nullptr;
  const int64_t before = GetBlockSize(block);
  void* resized = __real_reallocarray(block, count, element_bytes);
  const int64_t allocated = allocated_bytes += GetBlockSize(resized) - before;
  for (int64_t peak = peak_bytes;
       allocated > peak && !peak_bytes.compare_exchange_weak(peak, allocated);) {
  }
  return resized;
}

// A statically linked libstdc++ allocates exceptions with malloc, and releases them with free.
void* __wrap_malloc(size_t bytes) {
  void* block = __real_malloc(bytes);
  allocated_bytes += GetBlockSize(block);
  return block;
}

void __wrap_free(void* block) {
  allocated_bytes -= GetBlockSize(block);
  __real_free(block);
}

}  // extern "C"

void* operator new(size_t bytes) { return sparsewire::internal::Reallocate(nullptr, bytes, 1); }
void operator delete(void* block) noexcept { __wrap_free(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { __wrap_free(block); }

namespace sparsewire::testing {
namespace {

// Returns the peak number of bytes that `run` allocates.
int64_t MeasurePeakBytes(const std::function<void()>& run) {
  const int64_t before = peak_bytes = allocated_bytes.load();
  run();
  return peak_bytes - before;
}

// Streams a product, and returns its entry count.
int64_t StreamAndDiscard(const Operands& operands, const SpGEMMOptions& options,
                         const Context& context) {
  const auto stream = GetValueOrThrow(ProductStream::Open(operands, options, context));
  while (GetValueOrThrow(stream->Next())) {
  }
  return stream->shape().nnz;
}

OperandValues GetOperandValues(const Operands& operands) {
  return {operands.a.values(), operands.b.values(),
          operands.third ? operands.third->values() : Values(),
          operands.addend ? operands.addend->values() : Values()};
}

TEST(MemoryTest, WorkingBytesAndReservationsBoundEveryCall) {
  std::mt19937 random(1);
  // Initializes the static tables, which are not part of any call's memory.
  StreamAndDiscard({MakeIdentity(1), MakeIdentity(1)}, {}, {});
  for (int i = 0; i < 600; ++i) {
    Case test_case = DrawCase(random, std::array{4, 30, 30, 200, 700}[i % 5]);
    if (i % 7 == 0) test_case.options.baseline = Baseline::kFull;
    ManualExecutor executor;
    int64_t reserved_bytes = 0;
    const Context context{.executor = &executor,
                          .on_progress =
                              [&](double) {
                                executor.RunPendingTasks();  // Fills the look-ahead window.
                                return absl::OkStatus();
                              },
                          .admit =
                              [&](int64_t bytes) {
                                reserved_bytes += bytes;
                                return absl::OkStatus();
                              }};
    const int64_t bound =
        GetValueOrThrow(WorkingBytes(GetShapes(test_case.operands), test_case.options, context));
    const int64_t streamed =
        MeasurePeakBytes([&] { StreamAndDiscard(test_case.operands, test_case.options, context); });
    ASSERT_LE(streamed, bound + std::exchange(reserved_bytes, 0)) << test_case.Describe();
    const int64_t counted = MeasurePeakBytes(
        [&] { GetValueOrThrow(Estimate(test_case.operands, test_case.options, context)); });
    ASSERT_LE(counted, bound + std::exchange(reserved_bytes, 0)) << test_case.Describe();
    if (!test_case.IsPlannable()) continue;
    const int64_t planned = MeasurePeakBytes(
        [&] { GetValueOrThrow(Plan::Analyze(test_case.operands, test_case.options, context)); });
    ASSERT_LE(planned, bound + reserved_bytes) << test_case.Describe();
  }
}

TEST(MemoryTest, StreamOf768MegabytesNeedsUnder64OnEightThreads) {
  const CsrMatrix a = GetValueOrThrow(Generate(DenseColumns{8000, 8000, 5, 1}));
  const Operands operands{a, a};
  const SpGEMMOptions options{.transpose_b = true};
  ThreadExecutor executor(8);
  const Context context{.executor = &executor};
  const int64_t bound = GetValueOrThrow(WorkingBytes(GetShapes(operands), options, context));
  EXPECT_LT(bound, 64 << 20);
  EXPECT_LE(MeasurePeakBytes(
                [&] { EXPECT_EQ(StreamAndDiscard(operands, options, context), 64'000'000); }),
            bound);
}

TEST(MemoryTest, PlanBytesIsAnUpperBoundAndExecuteDoesNotAllocate) {
  std::mt19937 random(2);
  GetValueOrThrow(Plan::Analyze({MakeIdentity(1), MakeIdentity(1)}));
  for (int i = 0; i < 300; ++i) {
    const int64_t before = allocated_bytes;
    Case test_case = DrawCase(random, i % 10 == 0 ? 400 : 40);
    if (!test_case.IsPlannable()) continue;
    test_case.options.threads = 1;
    const Plan plan = GetValueOrThrow(Plan::Analyze(test_case.operands, test_case.options));
    const int64_t allocated = allocated_bytes - before;
    ASSERT_LE(allocated, plan.bytes()) << test_case.Describe();

    ValueBuffer c(plan.shape().type, plan.shape().nnz);
    Buffer<std::byte> workspace(plan.workspace_bytes());
    const int64_t count = allocation_count;
    const absl::Status status =
        plan.Execute(GetOperandValues(test_case.operands), c.mutable_view(), workspace);
    ASSERT_EQ(allocation_count.load(), count) << test_case.Describe();
    ASSERT_EQ(status, absl::OkStatus());
  }
}

TEST(MemoryTest, ReplacedValuesAreFreed) {
  CsrMatrix matrix = MakeIdentity(1000);
  const auto replace_values = [&] {
    matrix = GetValueOrThrow(GetValueOrThrow(matrix.As(ValueType::kF32)).As(ValueType::kF64));
  };
  const int64_t before = allocated_bytes;
  for (int i = 0; i < 10; ++i) replace_values();
  EXPECT_LT(allocated_bytes - before, 1000);
}

TEST(MemoryTest, ResultIsCountedIfItsUpperBoundExceedsTheAddressSpaceLimit) {
  // Each row has 3,600 multiplications and 60 entries, so the upper bound is about 86 MB.
  std::vector<Entries> rows(2000);
  for (Entries& row : rows) {
    for (int32_t column = 0; column < 60; ++column) row.emplace_back(column, 1);
  }
  const Operands operands{MakeSparse(2000, rows), MakeSparse(4000, rows)};
  const CsrMatrix expected = GetValueOrThrow(SpGEMM(operands, {.threads = 1})).matrix;

  int64_t mapped_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages;
  rlimit original{};
  ASSERT_EQ(getrlimit(RLIMIT_AS, &original), 0);
  const rlimit limited{static_cast<rlim_t>(mapped_pages * sysconf(_SC_PAGESIZE) + 32 * kMiB),
                       original.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &limited), 0);
  const auto product = SpGEMM(operands, {.threads = 1});
  ASSERT_EQ(setrlimit(RLIMIT_AS, &original), 0);
  EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(product).matrix, expected));
}

TEST(MemoryTest, GenerateVectorsReturnsAFailedAllocationAsAnError) {
  failing_allocation_index = allocation_count.load();
  const absl::Status status = GenerateVectors({100, 4, ValueType::kF64}).status();
  failing_allocation_index = -1;
  EXPECT_TRUE(absl::IsResourceExhausted(status)) << status;
}

TEST(MemoryTest, AnyAllocationMayFail) {
  const CsrMatrix a = GetValueOrThrow(Generate(Rmat{.scale = 8, .edge_factor = 12}));
  const Operands operands{a, a.Pattern(), a, a, a};
  ManualExecutor executor;
  const Context context{.executor = &executor};
  const SpGEMMOptions options{.transpose_a = true};
  const std::function<absl::Status()> calls[] = {
      [&] { return SpGEMM(operands, options, context).status(); },
      [&] { return Estimate(operands, options, context).status(); },
      [&] { return Plan::Analyze(operands, options, context).status(); },
      [&, plan = GetValueOrThrow(Plan::Analyze(operands, options, context))] {
        return plan.Multiply(operands, context).status();
      }};
  for (const auto& call : calls) {
    executor.RunPendingTasks();
    const int64_t before = allocated_bytes;
    int64_t failures = 0;
    for (;; ++failures) {
      failing_allocation_index = allocation_count + failures;
      const absl::Status status = call();
      const bool allocation_failed = allocation_count > failing_allocation_index.exchange(-1);
      executor.RunPendingTasks();
      if (status.ok() && !allocation_failed) break;
      // A call recovers if only the upper bound of its result cannot be allocated.
      ASSERT_TRUE(status.ok() || absl::IsResourceExhausted(status)) << status;
    }
    const int64_t leaked = allocated_bytes - before;
    EXPECT_EQ(leaked, 0);
    EXPECT_GT(failures, 2);
  }
}

}  // namespace
}  // namespace sparsewire::testing
