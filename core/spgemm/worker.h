// The per-thread state of an SpGEMM: its memory layout, and the execution of row blocks in it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/spgemm/epilogue.h"
#include "core/spgemm/schedule.h"

namespace sparsewire {

// The offsets of one thread's kernel workspaces and row buffers. It owns no memory, so that a plan
// can run in a caller-allocated buffer.
class WorkerLayout {
 public:
  // Lays out the memory for the kernels in `schedule`. AddWorkspace() adds that of other kernels.
  WorkerLayout(const PreparedOperands& prepared, const Schedule& schedule);

  void AddWorkspace(const kernels::Workspace* workspace, const kernels::SpGEMMArguments& args);

  // The byte offsets of the arrays of a kernels::Output.
  struct OutputOffsets {
    int64_t row_ends = 0;
    int64_t columns = 0;
    int64_t values = 0;
  };

  OutputOffsets AllocateOutput(const Shape& shape);

  // Includes padding, so that memory at any address can be aligned.
  int64_t bytes() const { return bytes_ + kernels::kCacheLineBytes; }

 private:
  friend class Worker;

  struct WorkspaceOffset {
    const kernels::Workspace* workspace;
    int64_t offset;
  };

  // Appends `bytes` to the layout, and returns their offset.
  int64_t AllocateBytes(int64_t bytes);

  bool uses_prefetch_hints_;
  int64_t bytes_ = 0;
  std::vector<WorkspaceOffset> workspaces_;

  OutputOffsets kernel_output_;  // The kernel's rows, before the epilogue.
  OutputOffsets scratch_;
};

class Worker {
 public:
  // All arguments must outlive the worker. `memory` has layout.bytes() bytes, and need not be
  // initialized. If not null, `addend_values` replaces the addend's values.
  Worker(const PreparedOperands& prepared, const kernels::SpGEMMArguments& args,
         const void* addend_values, const WorkerLayout& layout, std::byte* memory);

  // Runs the block's kernel and the epilogue, and appends the rows to `output`, which needs
  // capacity for Epilogue::GetResultCapacity() + kOutputPadding more entries.
  BlockOutcome Multiply(const Block& block, kernels::Output& output);

  // Returns the variant of the block's kernel that prefetches as the profile specifies. It runs in
  // the workspace of the block's own kernel.
  const kernels::SpGEMMKernel& GetKernelVariant(const Block& block) const {
    return *GetPrefetchVariant(block.descriptor, layout_.uses_prefetch_hints_).kernel;
  }

  // Returns the memory of `workspace`, which must be in the layout. Initializes it on first use.
  std::byte* GetWorkspace(const kernels::Workspace* workspace);

  // Returns an empty output whose arrays are at `offsets` in this worker's memory.
  kernels::Output MakeOutput(const WorkerLayout::OutputOffsets& offsets) const;

  const Epilogue& epilogue() const { return epilogue_; }

 private:
  absl::Status RunKernel(const Block& block, kernels::Output& output);

  Epilogue epilogue_;
  const kernels::SpGEMMArguments& args_;

  const WorkerLayout& layout_;
  std::byte* memory_;
  uint64_t initialized_workspaces_ = 0;  // One bit for each workspace in the layout.
};

// A Worker that allocates its memory, and uses the values in `prepared`.
class OwningWorker : private Buffer<std::byte>, public Worker {
 public:
  OwningWorker(const PreparedOperands& prepared, const Schedule& schedule,
               const WorkerLayout& layout);
};

// Returns the maximum row count and result capacity of any block, including kOutputPadding.
Shape GetMaxBlockShape(const PreparedOperands& prepared, const Schedule& schedule);

}  // namespace sparsewire
