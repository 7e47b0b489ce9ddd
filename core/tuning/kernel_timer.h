// Times an SpGEMM kernel on the calling thread, while other threads run it on other row blocks.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/runtime/thread_group.h"
#include "core/spgemm/partition.h"

namespace sparsewire {

class KernelTimer {
 public:
  struct Result {
    size_t block_count = 0;
    // Includes the initialization of the workspace, divided among all products of the SpGEMM.
    double nanoseconds_per_product = 0;
  };

  // `threads` has the meaning of SpGEMMOptions::threads. `context` must outlive the timer.
  KernelTimer(const Context& context, int threads);
  KernelTimer(KernelTimer&&) noexcept;
  ~KernelTimer();

  // Runs `blocks`, which partition the rows of A, in order until `max_block_count` are done or
  // `max_nanoseconds` have passed. `args` must meet the kernel's requirements.
  absl::StatusOr<Result> TimeKernel(const kernels::SpGEMMKernel& kernel,
                                    const kernels::SpGEMMArguments& args,
                                    std::span<const Block> blocks, size_t max_block_count,
                                    double max_nanoseconds);

 private:
  class KernelRunner;

  ThreadGroup thread_group_;
  std::vector<KernelRunner> runners_;  // One for each thread.
};

}  // namespace sparsewire
