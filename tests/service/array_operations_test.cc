// Tests stored arrays, array operations and deferred releases through the client and a real server.
#include <atomic>
#include <optional>
#include <variant>
#include <vector>

#include "client/rpc/release_queue.h"
#include "tests/service/fixture.h"

namespace sparsewire {
namespace {

using enum absl::StatusCode;

template <typename Result>
Result GetAlternative(const absl::StatusOr<ArrayOperand>& result) {
  return std::get<Result>(GetValueOrThrow(result));
}

CsrMatrix ConvertToCsr(const DenseView& view) { return GetValueOrThrow(ToCsr(view)); }

TEST(StoredArrayTest, IsFetchedListedFoundAndReshaped) {
  const Client client = GetValueOrThrow(Client::Connect(GetSharedService().server.address()));
  for (const DenseMatrix& x :
       {MakeRandomVectors(30'000, 4), MakeRandomVectors(3, 2, ValueType::kI8)}) {
    const StoredArray stored = GetValueOrThrow(client.Store(x.view()));
    EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(stored.Fetch()), x));
    EXPECT_EQ(GetValueOrThrow(client.ListArrays()).at(0).shape(), x.shape());
    EXPECT_TRUE(GetValueOrThrow(client.List()).empty());
    EXPECT_EQ(std::get<StoredArray>(GetValueOrThrow(client.FindAny(stored.handle()))).shape(),
              x.shape());
    EXPECT_TRUE(HasStatus(client.Find(stored.handle()), kInvalidArgument, "dense array"));

    const StoredArray row = GetValueOrThrow(stored.Reshape(1, x.shape().size()));
    EXPECT_EQ(GetValueOrThrow(row.Fetch()).shape(), row.shape());
    EXPECT_EQ(
        GetAlternative<StoredArray>(client.ApplyArrayOperation(ArrayOperation::kAbs, row)).shape(),
        row.shape());
    EXPECT_TRUE(HasStatus(stored.Reshape(1, 5), kInvalidArgument, "1×5"));
  }
}

TEST(ArrayOperationTest, LocalAndStoredOperandsGiveTheLibrarysResult) {
  using enum ArrayOperation;
  const Client& client = GetSharedService().client;
  const CsrMatrix a = MakeRandomMatrix(8000, 8000, 4);
  const DenseArray column(MakeRandomVectors(8000, 1));
  const StoredMatrix stored_a = GetValueOrThrow(client.Store(a));
  const StoredArray stored_column = GetValueOrThrow(client.Store(column.view()));
  const ArrayOptions options{.transpose_x = true};
  const auto expected =
      std::get<CsrMatrix>(GetValueOrThrow(ApplyArrayOperation(kMultiply, a, column, options)));
  for (const ArrayOperand& x : {ArrayOperand(a), ArrayOperand(stored_a)}) {
    for (const ArrayOperand& y : {ArrayOperand(column), ArrayOperand(stored_column)}) {
      const auto result =
          GetAlternative<StoredMatrix>(client.ApplyArrayOperation(kMultiply, x, y, options));
      EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(result.Fetch()), expected));
    }
  }
  const auto norm = GetAlternative<DenseArray>(
      client.ApplyArrayOperation(kNorm, stored_column, {}, {.norm = Norm::kOne}));
  const auto expected_norm = std::get<DenseArray>(
      GetValueOrThrow(ApplyArrayOperation(kNorm, column, {}, {.norm = Norm::kOne})));
  EXPECT_TRUE(IsBitwiseEqual(ConvertToCsr(norm.view()), ConvertToCsr(expected_norm.view())));
  EXPECT_EQ(client.ApplyArrayOperation(kAbs, stored_a, {}, {.top_k = 1}).status(),
            ApplyArrayOperation(kAbs, a, {}, {.top_k = 1}).status());
}

TEST(ArrayOperationTest, AResultBeyondTheBudgetIsRejectedAndLeavesNothing) {
  const Service service({"--memory-limit", "64MiB"});
  const DenseArray column(MakeRandomVectors(4000, 1));
  EXPECT_TRUE(HasReason(service.client.ApplyArrayOperation(ArrayOperation::kAdd, column, column,
                                                           {.transpose_y = true}),
                        kResourceExhausted, error_reason::kMemoryLimitExceeded));
  EXPECT_TRUE(WaitUntil([&] { return service.reserved_bytes() == 0; }));
}

TEST(ReleaseQueueTest, TemporariesAreReleasedByTheNextRequestOrWhenIdle) {
  constexpr int kStepCount = 100;
  // The budget holds about fourteen of the arrays.
  const Service service({"--memory-limit", "16MiB", "--threads", "1"});
  const Client& client = service.client;
  const auto read_metric = [&](const char* name, const std::vector<std::string>& labels = {}) {
    return service.server.ReadMetric(name, labels);
  };
  const DenseMatrix x = MakeRandomVectors(120'000, 1);
  std::optional<StoredArray> first = GetValueOrThrow(client.Store(x.view()));
  std::optional<StoredArray> last = first;
  for (int step = 0; step < kStepCount; ++step) {
    last = GetAlternative<StoredArray>(
        client.ApplyArrayOperation(ArrayOperation::kAdd, *last, Scalar(1.0)));
  }
  // Only a pause between two requests causes a Release call.
  EXPECT_LT(read_metric("sparsewire_calls_total", {"\"Release\""}), kStepCount / 2);
  EXPECT_TRUE(WaitUntil([&] {
    return read_metric("sparsewire_array_operation_seconds_count", {"operation=\"add\""}) ==
           kStepCount;
  }));
  EXPECT_TRUE(service.server.WaitForOutput("operation=add compute_seconds="));

  last.reset();
  EXPECT_TRUE(WaitUntil([&] { return read_metric("sparsewire_stored_objects") == 1; }));
  first.reset();
  EXPECT_TRUE(WaitUntil([&] { return read_metric("sparsewire_stored_objects") == 0; }));
}

TEST(ReleaseQueueTest, RetriesInTheBackgroundOnlyWhileTheServerIsOverloaded) {
  const std::vector<std::pair<absl::Status, bool>> cases = {
      {absl::DeadlineExceededError(""), true},
      {WithErrorReason(error_reason::kTooManyCalls, absl::UnavailableError("")), true},
      {WithErrorReason(error_reason::kConnectionRefused, absl::UnavailableError("")), false}};
  for (const auto& [error, is_retried] : cases) {
    std::atomic<int> attempt_count = 0;
    const auto fail_twice = [&](const std::string& /*handle*/) {
      return ++attempt_count <= 2 ? error : absl::OkStatus();
    };
    internal::ReleaseQueue queue(fail_twice);
    queue.Add("handle");
    const int expected_count = is_retried ? 3 : 1;
    ASSERT_TRUE(WaitUntil([&] { return attempt_count >= expected_count; })) << error;
    // The header of a request lists the handles that are still queued.
    EXPECT_TRUE(WaitUntil([&] { return queue.BeginRequest("").empty(); })) << error;
    EXPECT_EQ(attempt_count, expected_count);
  }
}

TEST(ReleaseQueueTest, MoreHandlesThanOneHeaderHoldsAreReleasedBeforeTheNextCall) {
  const Client client = GetValueOrThrow(Client::Connect(GetSharedService().server.address()));
  const DenseMatrix x = MakeRandomVectors(2, 1);
  std::vector<StoredArray> arrays;
  while (arrays.size() < 100) arrays.push_back(GetValueOrThrow(client.Store(x.view())));
  arrays.erase(arrays.begin() + 1, arrays.end());
  EXPECT_EQ(GetValueOrThrow(client.ListArrays()).size(), 1);
}

}  // namespace
}  // namespace sparsewire
