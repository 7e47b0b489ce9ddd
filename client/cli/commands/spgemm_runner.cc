// Implements SpGEMMRunner.
#include "client/cli/commands/spgemm_runner.h"

#include <optional>
#include <utility>
#include <variant>

#include "core/base/status.h"

namespace sparsewire::cli {
namespace {

// A stored operand gets empty values, so the plan uses the values that are on the server.
OperandValues GetOperandValues(const RemoteOperands& operands) {
  const auto get_values = [](const std::optional<Operand>& operand) {
    const CsrMatrix* matrix = operand ? std::get_if<CsrMatrix>(&*operand) : nullptr;
    return matrix != nullptr ? matrix->values() : Values();
  };
  return {get_values(operands.a), get_values(operands.b), get_values(operands.third),
          get_values(operands.addend)};
}

}  // namespace

SpGEMMRunner::SpGEMMRunner(const Engine& engine, SpGEMMRequest request)
    : engine_(&engine), request_(std::move(request)) {}

absl::StatusOr<SpGEMMRunner> SpGEMMRunner::Create(const Engine& engine, SpGEMMRequest request,
                                                  const CallOptions& call) {
  SpGEMMRunner runner(engine, std::move(request));
  if (runner.request_.reuse_plan) {
    ASSIGN_OR_RETURN(runner.plan_,
                     engine.Analyze(runner.request_.operands, runner.request_.options, call));
  }
  return runner;
}

absl::StatusOr<EngineProduct> SpGEMMRunner::Multiply(ResultLocation location,
                                                     const CallOptions& call) const {
  if (!plan_) return engine_->SpGEMM(request_.operands, request_.options, location, call);
  if (location == ResultLocation::kServer) {
    return plan_->Multiply(request_.operands, location, call);
  }
  return plan_->Multiply(GetOperandValues(request_.operands), call);
}

}  // namespace sparsewire::cli
