// The timing of one operation on one matrix in one value type, with every kernel.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "client/bench/kernel_timing.h"
#include "client/bench/suite.h"

namespace sparsewire::internal {

class BenchCase {
 public:
  // For a remote engine, `operands` must be stored. `vector_count` applies only to kSpMM.
  BenchCase(BenchOperation operation, RemoteOperands operands, int64_t vector_count,
            const ServerInfo& info, std::span<const int> thread_counts);

  // Runs each kernel once at each thread count.
  absl::Status TimeRound(const Engine& engine, const CallOptions& call);

  // Appends to `cases` one object for each thread count, which starts with the keys of
  // `description`.
  void AppendResults(const Json& description, Json& cases) const;

 private:
  absl::StatusOr<Report> RunKernel(const Engine& engine, KernelResult& kernel,
                                   const CallOptions& call);

  BenchOperation operation_;
  RemoteOperands operands_;
  std::optional<DenseShape> x_;  // Empty for SpGEMM.
  std::vector<KernelTable> tables_;
  int64_t result_bytes_ = 0;
};

}  // namespace sparsewire::internal
