// The calls that the soak test makes: a weighted mix of valid, invalid, cancelled and stalled ones.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "sparsewire/client.h"

namespace sparsewire {

// Thread-safe. Each result is compared with the local one, and a mismatch returns DATA_LOSS.
class SoakWorkload {
 public:
  struct Outcome {
    const char* call_kind;
    absl::Status status;  // OK if the call succeeded, or failed in the way that it should.
  };

  SoakWorkload();

  // `client` must be connected to `address`.
  Outcome RunRandomCall(const Client& client, const std::string& address,
                        std::mt19937& random) const;

  // Multiplies local operands, which any server can do.
  absl::Status RunLocalProduct(const Client& client, std::mt19937& random) const;

 private:
  struct TestCase {
    Operands operands;
    SpGEMMOptions options;
    CsrMatrix expected;
  };

  struct CallInput {
    const Client& client;
    const std::string& address;
    const TestCase& small_case;  // Fits in one message.
    const TestCase& large_case;
    uint32_t seed;
  };

  static TestCase MakeTestCase(int64_t rows, int64_t entries_per_row, uint64_t seed);
  static absl::Status MultiplyAndCompare(const Client& client, const TestCase& test_case,
                                         const CallOptions& call = {});

  static absl::Status RunSmallProduct(const CallInput& input);
  static absl::Status RunLargeProduct(const CallInput& input);
  static absl::Status RunStoredProduct(const CallInput& input);
  static absl::Status RunPlan(const CallInput& input);
  static absl::Status RunSpMM(const CallInput& input);
  static absl::Status RunMalformedCall(const CallInput& input);
  static absl::Status RunOversizedCall(const CallInput& input);
  static absl::Status RunProductWithTimeout(const CallInput& input);
  static absl::Status RunStoreWithTimeout(const CallInput& input);
  static absl::Status RunStalledCall(const CallInput& input);

  std::vector<TestCase> small_cases_;
  std::vector<TestCase> large_cases_;
};

}  // namespace sparsewire
