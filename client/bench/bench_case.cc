// Implements BenchCase.
#include "client/bench/bench_case.h"

#include <utility>

#include "core/base/status.h"

namespace sparsewire::internal {

BenchCase::BenchCase(BenchOperation operation, RemoteOperands operands, int64_t vector_count,
                     const ServerInfo& info, std::span<const int> thread_counts)
    : operation_(operation), operands_(std::move(operands)) {
  if (operation == BenchOperation::kMasked) operands_.mask = operands_.a;
  if (operation == BenchOperation::kSpMV || operation == BenchOperation::kSpMM) {
    const Shape a = GetShape(operands_.a);
    x_ = DenseShape{a.cols, operation == BenchOperation::kSpMM ? vector_count : 1,
                    a.type == ValueType::kPattern ? ValueType::kF64 : a.type};
  }
  tables_ = MakeKernelTables(x_ ? info.spmm_kernels : info.machine.kernels, thread_counts);
}

absl::Status BenchCase::TimeRound(const Engine& engine, const CallOptions& call) {
  if (x_) {
    ASSIGN_OR_RETURN(const DenseShape y, GetSpMMResultShape(GetShape(operands_.a), *x_));
    result_bytes_ = y.bytes();
  }
  // Without this warm-up, only the first kernel would find another matrix in the caches.
  RETURN_IF_ERROR(RunKernel(engine, tables_.back().front(), MapProgress(call, {0, 0})).status());
  return TimeKernelRound(tables_, call, [&](KernelResult& kernel, const CallOptions& step_call) {
    return RunKernel(engine, kernel, step_call);
  });
}

absl::StatusOr<Report> BenchCase::RunKernel(const Engine& engine, KernelResult& kernel,
                                            const CallOptions& call) {
  if (x_) {
    const SpMMOptions options{{.backend = kernel.backend, .policy = kernel.policy},
                              {.threads = kernel.threads}};
    ASSIGN_OR_RETURN(SpMMReport report, engine.TimeSpMM(operands_.a, *x_, options, call));
    kernel.prepare_seconds = report.prepare_seconds;
    return static_cast<Report&&>(report);
  }
  const auto location = engine.client() ? ResultLocation::kServer : ResultLocation::kLocal;
  ASSIGN_OR_RETURN(EngineProduct product,
                   engine.SpGEMM(operands_, kernel.ApplyTo({}), location, call));
  result_bytes_ = GetShape(product.matrix).bytes();
  return std::move(product.report);
}

void BenchCase::AppendResults(const Json& description, Json& cases) const {
  // The traffic of reading each distinct operand once, and writing the result.
  const Shape a = GetShape(operands_.a);
  const int64_t b_bytes = a.rows == a.cols ? 0 : GetShape(operands_.b).bytes();
  const int64_t traffic_bytes = a.bytes() + (x_ ? x_->bytes() : b_bytes) + result_bytes_;
  for (const KernelTable& table : tables_) {
    Json& json = cases.emplace_back(description);
    json["threads"] = table.front().threads;
    if (operation_ == BenchOperation::kSpMM) json["vectors"] = x_->cols;
    json["traffic_bytes"] = traffic_bytes;
    json.update(DescribeKernelResults(table));
  }
}

}  // namespace sparsewire::internal
