// SpGEMM plans: one symbolic phase, then many numeric phases with new values in the same patterns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "sparsewire/spgemm.h"

namespace sparsewire {

// New values for a plan's operands. Each array has the type and entry order of the matrix passed to
// Plan::Analyze(), and is empty if that matrix was absent or a pattern.
struct OperandValues {
  Values a;
  Values b;
  Values third;
  Values addend;
};

// A plan is immutable, so threads may share it. Copying is cheap.
class Plan {
 public:
  // Runs the symbolic phase. Options that make the result's pattern depend on values (threshold,
  // drop_zeros, top_k, sum) are rejected by name. The plan retains the operands.
  static absl::StatusOr<Plan> Analyze(const Operands& operands, const SpGEMMOptions& options = {},
                                      const Context& context = {});

  // The exact sparsity pattern of the result C, and its shape including the value type.
  const CsrMatrix& pattern() const;
  Shape shape() const;

  const OperandShapes& operand_shapes() const;

  // The minimum size of the `workspace` argument of Execute().
  int64_t workspace_bytes() const;

  // The memory that the plan retains, including the operands and the pattern of C.
  int64_t bytes() const;

  // The selected kernels. Its compute_seconds() is the duration of Analyze().
  const Report& report() const;

  // Runs the numeric phase, and writes shape().nnz values to `c`. With one thread, it does not
  // allocate. `workspace` need not be initialized, and must not be shared by concurrent calls.
  absl::Status Execute(const OperandValues& values, MutableValues c, std::span<std::byte> workspace,
                       const Context& context = {}) const;

  // Like Execute(), but allocates the result and the workspace. The result shares pattern(). With
  // Baseline::kFull, also times the numeric phase against that of the best scalar kernels.
  absl::StatusOr<Product> Multiply(const OperandValues& values, const Context& context = {}) const;

  // Takes the values from `operands`. Returns INVALID_ARGUMENT if a sparsity pattern differs from
  // the one passed to Analyze().
  absl::StatusOr<Product> Multiply(const Operands& operands, const Context& context = {}) const;

 private:
  struct State;
  explicit Plan(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

}  // namespace sparsewire
