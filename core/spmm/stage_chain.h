// Routes X through the conversions, permutations and multiplications of an SpMM to Y.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "core/base/status.h"
#include "core/spmm/runner.h"

namespace sparsewire::spmm {

// Runs a fixed number of stages, each of which reads the previous stage's output. Intermediate
// outputs alternate between two scratch buffers, and the last stage writes to `y`.
class StageChain {
 public:
  StageChain(const void* x, void* y, int64_t stage_count, int64_t scratch_bytes,
             const Context& context)
      : current_(static_cast<const std::byte*>(x)),
        y_(static_cast<std::byte*>(y)),
        remaining_stages_(stage_count),
        scratch_bytes_(scratch_bytes),
        context_(context) {}

  // The output of the most recent stage; initially `x`.
  const std::byte* current() const { return current_; }

  // Calls `stage(input, output)`, which returns a status.
  absl::Status RunStage(const auto& stage) {
    std::byte* output = y_;
    if (--remaining_stages_ > 0) {
      ASSIGN_OR_RETURN(output,
                       scratch_[remaining_stages_ % 2].GetOrAllocate(context_, scratch_bytes_));
    }
    return stage(std::exchange(current_, output), output);
  }

 private:
  const std::byte* current_;
  std::byte* const y_;
  int64_t remaining_stages_;
  const int64_t scratch_bytes_;
  const Context& context_;
  std::array<ScratchBuffer, 2> scratch_;
};

}  // namespace sparsewire::spmm
