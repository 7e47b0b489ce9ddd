// Generates and runs the calls of the soak test.
#include "tests/service/soak_workload.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "core/base/status.h"
#include "tests/service/raw_call.h"
#include "tests/support/matrices.h"

namespace sparsewire {
namespace {

using enum absl::StatusCode;

absl::Status ExpectErrorCode(absl::StatusCode code, const absl::Status& status) {
  if (status.code() == code) return absl::OkStatus();
  return status.ok() ? absl::InternalError("an invalid call succeeded") : status;
}

absl::Status IgnoreTimeout(const absl::Status& status) {
  return absl::IsDeadlineExceeded(status) ? absl::OkStatus() : status;
}

template <typename Matrix>
absl::Status CompareResults(const Matrix& actual, const Matrix& expected) {
  return IsBitwiseEqual(actual, expected) ? absl::OkStatus() : absl::DataLossError("wrong result");
}

absl::Status SendRawRequest(const std::string& address, const char* request_text) {
  RawCall call(address);
  call.Write(ParseRequest(request_text));
  call.WritesDone();
  return call.Finish();
}

}  // namespace

SoakWorkload::SoakWorkload() {
  for (uint64_t seed = 0; seed < 24; ++seed) {
    small_cases_.push_back(MakeTestCase(20 + 9 * seed, 4, seed));
  }
  for (uint64_t seed = 0; seed < 4; ++seed) large_cases_.push_back(MakeTestCase(8000, 5, seed));
}

SoakWorkload::TestCase SoakWorkload::MakeTestCase(int64_t rows, int64_t entries_per_row,
                                                  uint64_t seed) {
  constexpr std::array kTypes = {ValueType::kF32, ValueType::kF64, ValueType::kI8};
  const ValueType type = kTypes[seed % kTypes.size()];
  Operands operands{MakeRandomMatrix(rows, rows, entries_per_row, type, seed),
                    MakeRandomMatrix(rows, rows, entries_per_row, type, ~seed)};
  if (seed % 4 == 0) {
    operands.mask = MakeRandomMatrix(rows, rows, 2 * entries_per_row, type, seed + 1);
  }
  const SpGEMMOptions options{.transpose_b = seed % 2 == 1};
  return {operands, options, GetValueOrThrow(SpGEMM(operands, options)).matrix};
}

SoakWorkload::Outcome SoakWorkload::RunRandomCall(const Client& client, const std::string& address,
                                                  std::mt19937& random) const {
  struct CallKind {
    const char* name;
    double weight;
    absl::Status (*run)(const CallInput&);
  };
  static constexpr std::array kKinds = {CallKind{"small products", 65, RunSmallProduct},
                                        CallKind{"SpMM", 6, RunSpMM},
                                        CallKind{"streamed products", 2, RunLargeProduct},
                                        CallKind{"stored products", 7, RunStoredProduct},
                                        CallKind{"plans", 5, RunPlan},
                                        CallKind{"malformed", 5, RunMalformedCall},
                                        CallKind{"oversized", 2.9, RunOversizedCall},
                                        CallKind{"timed-out products", 2, RunProductWithTimeout},
                                        CallKind{"timed-out stores", 5, RunStoreWithTimeout},
                                        CallKind{"stalled", 0.1, RunStalledCall}};
  std::array<double, kKinds.size()> weights{};
  std::ranges::transform(kKinds, weights.begin(), &CallKind::weight);
  const CallKind& kind = kKinds[std::discrete_distribution(weights.begin(), weights.end())(random)];
  return {kind.name, kind.run({client, address, small_cases_[random() % small_cases_.size()],
                               large_cases_[random() % large_cases_.size()],
                               static_cast<uint32_t>(random())})};
}

absl::Status SoakWorkload::RunLocalProduct(const Client& client, std::mt19937& random) const {
  const std::vector<TestCase>& cases = random() % 20 == 0 ? large_cases_ : small_cases_;
  return MultiplyAndCompare(client, cases[random() % cases.size()]);
}

absl::Status SoakWorkload::MultiplyAndCompare(const Client& client, const TestCase& test_case,
                                              const CallOptions& call) {
  ASSIGN_OR_RETURN(const Product product,
                   client.SpGEMM(ToRemote(test_case.operands), test_case.options, call));
  return CompareResults(product.matrix, test_case.expected);
}

absl::Status SoakWorkload::RunSmallProduct(const CallInput& input) {
  return MultiplyAndCompare(input.client, input.small_case);
}

absl::Status SoakWorkload::RunLargeProduct(const CallInput& input) {
  return MultiplyAndCompare(input.client, input.large_case);
}

absl::Status SoakWorkload::RunStoredProduct(const CallInput& input) {
  const auto& [operands, options, expected] = input.small_case;
  RemoteOperands remote_operands = ToRemote(operands);
  ASSIGN_OR_RETURN(remote_operands.a, input.client.Store(operands.a));
  ASSIGN_OR_RETURN(const StoredProduct product,
                   input.client.SpGEMMAndStore(remote_operands, options));
  ASSIGN_OR_RETURN(const CsrMatrix result, product.matrix.Fetch());
  return CompareResults(result, expected);
}

absl::Status SoakWorkload::RunPlan(const CallInput& input) {
  const auto& [operands, options, expected] = input.small_case;
  ASSIGN_OR_RETURN(const RemotePlan plan, input.client.Analyze(ToRemote(operands), options));
  ASSIGN_OR_RETURN(const Product product, plan.Multiply(ToRemote(operands)));
  return CompareResults(product.matrix, expected);
}

// The second SpMM uses the layout that the first one cached.
absl::Status SoakWorkload::RunSpMM(const CallInput& input) {
  const CsrMatrix& a = input.small_case.operands.a;
  ASSIGN_OR_RETURN(const StoredMatrix stored, input.client.Store(a));
  for (const uint32_t seed : {input.seed, ~input.seed}) {
    const DenseMatrix x = MakeRandomVectors(a.cols(), 1 + input.seed % 5, a.type(), seed);
    ASSIGN_OR_RETURN(const DenseProduct y, input.client.SpMM(stored, x.view()));
    RETURN_IF_ERROR(CompareResults(y.matrix, GetValueOrThrow(SpMM(a, x.view())).matrix));
  }
  return absl::OkStatus();
}

absl::Status SoakWorkload::RunMalformedCall(const CallInput& input) {
  constexpr std::array kRequests = {
      "a { rows: 1 cols: 1 row_offsets: [0, 1] columns: 7 f64: 1 }",
      "a { rows: 2 cols: 2 row_offsets: [0, 2, 1] columns: 0 f64: 1 }",
      "a { rows: 9000 cols: 9000 nnz: 90000 }", "a { rows: -1 }"};
  return ExpectErrorCode(kInvalidArgument,
                         SendRawRequest(input.address, kRequests[input.seed % kRequests.size()]));
}

absl::Status SoakWorkload::RunOversizedCall(const CallInput& input) {
  return ExpectErrorCode(
      kResourceExhausted,
      SendRawRequest(input.address, "a { rows: 1000000 cols: 1000000 nnz: 9000000000 }"));
}

// The timeout expires at a random point of the upload, queueing, computation or download.
absl::Status SoakWorkload::RunProductWithTimeout(const CallInput& input) {
  const double timeout_seconds = 1e-3 * (1 + input.seed % 50);
  return IgnoreTimeout(MultiplyAndCompare(input.client, input.large_case, {timeout_seconds}));
}

// Times a call that stores a matrix, a plan or a result. Then repeats it with timeouts near that
// duration, so that some expire after the server has stored the object.
absl::Status SoakWorkload::RunStoreWithTimeout(const CallInput& input) {
  const Client& client = input.client;
  const TestCase& test_case = input.small_case;
  const RemoteOperands operands = ToRemote(test_case.operands);
  const auto store = [&](const CallOptions& call) {
    switch (input.seed % 3) {
      case 0:
        return client.Store(test_case.operands.a, call).status();
      case 1:
        return client.Analyze(operands, test_case.options, call).status();
      default:
        return client.SpGEMMAndStore(operands, test_case.options, call).status();
    }
  };
  const auto start_time = std::chrono::steady_clock::now();
  RETURN_IF_ERROR(store({}));
  const std::chrono::duration<double> duration = std::chrono::steady_clock::now() - start_time;
  // `duration` includes the Release call.
  for (const double fraction : {0.2, 0.4, 0.6, 0.8}) {
    RETURN_IF_ERROR(IgnoreTimeout(store({.timeout_seconds = fraction * duration.count()})));
  }
  return absl::OkStatus();
}

absl::Status SoakWorkload::RunStalledCall(const CallInput& input) {
  RawCall call(input.address);
  call.Write(ParseRequest("a { rows: 1000 cols: 1000 nnz: 500000 }"));
  return ExpectErrorCode(kCancelled, call.Finish());
}

}  // namespace sparsewire
