// The fixture of the service tests: a server process and a client that is connected to it.
#pragma once

#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "sparsewire/client.h"
#include "tests/support/matrices.h"
#include "tests/support/server_process.h"
#include "tests/support/status_matchers.h"

namespace sparsewire {

struct Service {
  // Tests count bytes, and `auto` would compress if load or emulation makes loopback slow.
  explicit Service(const std::vector<std::string>& flags = {},
                   const ClientOptions& options = {.compression = Compression::kOff})
      : server(flags), client(GetValueOrThrow(Client::Connect(server.address(), options))) {}

  int64_t reserved_bytes() const { return GetValueOrThrow(client.Info()).reserved_bytes; }

  // Returns the number of finished SpGEMM and SpGEMMStream calls with `status`.
  double GetCallCount(const std::string& status) const {
    return server.ReadMetric("sparsewire_calls_total", {"SpGEMM", "status=\"" + status + "\""});
  }

  ServerProcess server;
  Client client;
};

// Returns a server with the default flags, for tests that release everything that they store.
inline const Service& GetSharedService() {
  static const Service service;
  return service;
}

// Runs --check-health with `flags`, and returns its exit code and output. Repeats a check whose own
// timeout expires, as it can under an emulator.
inline std::pair<int, std::string> RunHealthCheck(std::vector<std::string> flags) {
  flags.emplace_back("--check-health");
  std::pair<int, std::string> result;
  WaitUntil([&] {
    Process probe(MakeServerCommand(flags));
    result = {probe.Wait(), probe.output()};
    return !result.second.contains("Deadline Exceeded");
  });
  return result;
}

// Succeeds if `result` has the status `code` and the machine-readable `reason`.
template <typename T>
::testing::AssertionResult HasReason(const T& result, absl::StatusCode code, const char* reason) {
  absl::Status status;
  if constexpr (std::is_same_v<T, absl::Status>) {
    status = result;
  } else {
    status = result.status();
  }
  if (status.code() == code && GetErrorReason(status) == reason) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure()
         << "expected " << code << " with " << reason << ", got " << status;
}

// Succeeds if `remote` is bitwise equal to the local result, and reports the same nnz.
inline ::testing::AssertionResult MatchesLocal(const absl::StatusOr<Product>& remote,
                                               const Operands& operands,
                                               const SpGEMMOptions& options = {}) {
  if (!remote.ok()) return ::testing::AssertionFailure() << remote.status();
  const Product local = GetValueOrThrow(SpGEMM(operands, options));
  if (IsBitwiseEqual(remote->matrix, local.matrix) && remote->report.nnz == local.report.nnz) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "the results differ; they have " << remote->matrix.nnz()
                                       << " and " << local.matrix.nnz() << " entries";
}

}  // namespace sparsewire
