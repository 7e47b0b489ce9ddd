// Runs one SpGEMM request repeatedly on an engine, with or without a plan.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "client/cli/flags/product_flags.h"
#include "sparsewire/engine.h"

namespace sparsewire::cli {

class SpGEMMRunner {
 public:
  // Runs the symbolic phase if request.reuse_plan is set. `engine` must outlive the runner.
  static absl::StatusOr<SpGEMMRunner> Create(const Engine& engine, SpGEMMRequest request,
                                             const CallOptions& call);

  // The time of the symbolic phase, or 0 without a plan.
  double prepare_seconds() const { return plan_ ? plan_->report().compute_seconds() : 0; }

  absl::StatusOr<EngineProduct> Multiply(ResultLocation location, const CallOptions& call) const;

 private:
  SpGEMMRunner(const Engine& engine, SpGEMMRequest request);

  const Engine* engine_;
  SpGEMMRequest request_;
  std::unique_ptr<EnginePlan> plan_;
};

}  // namespace sparsewire::cli
