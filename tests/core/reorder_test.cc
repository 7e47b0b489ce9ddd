// Tests the row and column reorderings, alone and as part of SpMM.
#include "sparsewire/reorder.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <thread>
#include <vector>

#include "core/ops/metis_partition.h"
#include "sparsewire/generate.h"
#include "tests/core/spmm_support.h"
#include "tests/support/matrices.h"
#include "tests/support/status_matchers.h"

namespace sparsewire::testing {
namespace {

TEST(ReorderTest, EveryReorderingReturnsOriginalRowOrder) {
  for (const int64_t cols : {600, 333}) {
    const CsrMatrix a = GetValueOrThrow(Generate(Uniform{600, cols, 2}, {.type = ValueType::kI8}));
    for (const Reorder reorder : {Reorder::kRandom, Reorder::kBfs, Reorder::kMetis}) {
      const DenseMatrix x = MakeVectors(cols, reorder == Reorder::kBfs ? 1 : 5, ValueType::kI8);
      EXPECT_EQ(ComputeResult(a, x, {{.reorder = reorder}}), MultiplyReference(a, x))
          << Name(reorder);
    }
  }
}

TEST(ReorderTest, RecoversLocalityOfShuffledGrid) {
  const CsrMatrix grid = GetValueOrThrow(Generate(Stencil{.side = 32}));
  const CsrMatrix shuffled = GetValueOrThrow(ReorderMatrix(grid, Reorder::kRandom)).matrix;
  EXPECT_EQ(ComputeBandwidth(grid), 32);
  EXPECT_GT(ComputeBandwidth(shuffled), 900);
  EXPECT_LE(ComputeBandwidth(GetValueOrThrow(ReorderMatrix(shuffled, Reorder::kBfs)).matrix), 33);

  // Four parts of 256: nearly all entries then lie in the four blocks on the diagonal.
  const CsrMatrix partitioned = GetValueOrThrow(ReorderMatrix(shuffled, Reorder::kMetis)).matrix;
  int64_t off_block_count = 0;
  for (int64_t row = 0; row < partitioned.rows(); ++row) {
    for (int64_t i = partitioned.row_offsets()[row]; i < partitioned.row_offsets()[row + 1]; ++i) {
      off_block_count += partitioned.columns()[i] / 256 != row / 256 ? 1 : 0;
    }
  }
  EXPECT_LT(off_block_count, partitioned.nnz() / 10);
}

TEST(ReorderTest, VisitsNeighborsOfAHubByDegree) {
  // Vertex 0 is adjacent to all others, and vertices 2 and 3 are also adjacent to each other.
  constexpr int32_t kSize = 5000;
  std::vector<Entries> rows(kSize);
  for (int32_t column = 1; column < kSize; ++column) rows[0].emplace_back(column, 1);
  rows[2] = {{3, 1}};
  // The first search ends at vertex 3, so the second starts there.
  std::vector<int32_t> expected = {3, 2, 0, 1};
  for (int32_t vertex = 4; vertex < kSize; ++vertex) expected.push_back(vertex);
  std::ranges::reverse(expected);
  EXPECT_EQ(GetValueOrThrow(ReorderMatrix(MakeSparse(kSize, rows), Reorder::kBfs)).rows, expected);
}

class MetisTest : public ::testing::Test {
 protected:
  // Calls `callback` from inside METIS. The first poll, which precedes the METIS call, is skipped.
  absl::StatusOr<std::vector<int32_t>> RunPartitioner(
      const std::function<absl::Status()>& callback) {
    int poll_count = 0;
    const Context context{
        .on_progress = [&](double) { return ++poll_count == 1 ? absl::OkStatus() : callback(); }};
    CancellationPoller poller(context);
    return PartitionWithMetis(graph_, 16, poller);
  }

  CancellationPoller no_poller_;
  const Graph graph_ =
      GetValueOrThrow(BuildGraph(GetValueOrThrow(Generate(Stencil{.side = 64})), no_poller_));
};

TEST_F(MetisTest, HostHandlersReceiveSignalsOnOtherThreads) {
  static std::atomic<int> signal_count;
  for (const int signal_number : {SIGTERM, SIGABRT}) {
    struct sigaction action = {};
    struct sigaction original = {};
    action.sa_handler = [](int) { ++signal_count; };
    ASSERT_EQ(sigaction(signal_number, &action, &original), 0);
    signal_count = 0;
    int sent_count = 0;
    const auto send_signal = [&] {
      std::jthread([=] { std::raise(signal_number); }).join();
      ++sent_count;
      return absl::OkStatus();
    };
    EXPECT_TRUE(RunPartitioner(send_signal).ok());
    EXPECT_GT(sent_count, 0);
    // A handler that was restored with System V semantics would run only once more.
    for (int i = 0; i < 2; ++i) send_signal().IgnoreError();
    EXPECT_EQ(signal_count, sent_count);
    sigaction(signal_number, &original, nullptr);
  }
}

TEST_F(MetisTest, HostRandomSequenceAndPartitionAreIndependent) {
  const std::vector<int32_t> expected_parts = GetValueOrThrow(RunPartitioner(absl::OkStatus));
  std::vector<int> numbers;
  const auto draw_number = [&] {
    numbers.push_back(std::rand());
    return absl::OkStatus();
  };
  std::srand(7);
  EXPECT_EQ(GetValueOrThrow(RunPartitioner(draw_number)), expected_parts);
  ASSERT_FALSE(numbers.empty());
  draw_number().IgnoreError();
  std::srand(7);
  for (const int number : numbers) EXPECT_EQ(number, std::rand());
}

TEST_F(MetisTest, IsCancellableInsideOneCall) {
  const std::vector<int32_t> expected = GetValueOrThrow(RunPartitioner(absl::OkStatus));
  EXPECT_TRUE(HasStatus(RunPartitioner([] { return absl::CancelledError("cancelled by test"); }),
                        absl::StatusCode::kCancelled, "cancelled by test"));
  EXPECT_THROW(RunPartitioner([] -> absl::Status { throw std::range_error("test"); }).IgnoreError(),
               std::range_error);
  EXPECT_EQ(GetValueOrThrow(RunPartitioner(absl::OkStatus)), expected);
}

TEST_F(MetisTest, ConcurrentCallsGiveTheSamePartition) {
  std::vector<int32_t> concurrent_parts;
  const std::vector<int32_t> parts = GetValueOrThrow(RunPartitioner([&] {
    if (!concurrent_parts.empty()) return absl::OkStatus();
    std::jthread([&] {
      concurrent_parts = GetValueOrThrow(RunPartitioner(absl::OkStatus));
    }).join();
    return absl::OkStatus();
  }));
  EXPECT_EQ(concurrent_parts, parts);
}

}  // namespace
}  // namespace sparsewire::testing
