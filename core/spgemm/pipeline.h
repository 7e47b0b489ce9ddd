// One in-order pass over the blocks of a schedule, with worker threads computing ahead.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/runtime/ordered_work.h"
#include "core/spgemm/worker.h"

namespace sparsewire {

class Pipeline {
 public:
  // `prepared` and `schedule` must outlive the pipeline. `encoder` applies only to Next().
  Pipeline(const PreparedOperands& prepared, const Schedule& schedule,
           const ThreadGroup& thread_group, BlockEncoder encoder = {});

  bool done() const { return next_block_ == std::ssize(schedule_.blocks()); }
  int threads() const { return thread_group_.threads(); }

  // The memory that the threads' workspaces and the slots use once all are allocated.
  int64_t working_bytes() const {
    return threads() * layout_.bytes() + std::ssize(slots_) * slot_shape_.bytes();
  }

  // Totals over the blocks consumed so far.
  int64_t nnz() const { return nnz_; }
  const PartialSum& sum() const { return sum_; }
  double seconds_per_thread() const { return seconds_ / threads(); }
  double encode_seconds_per_thread() const { return encode_seconds_ / threads(); }

  // Returns the next block, which is valid until the next call. It is empty with
  // SpGEMMOptions::sum.
  absl::StatusOr<RowBlock> Next();

  // Computes all blocks into `result`, which needs capacity for them plus kOutputPadding entries.
  // Must not be combined with Next().
  absl::StatusOr<CsrArrays> Collect(CsrArrays result);

 private:
  // Buffers a block until its offset in the result is known, or until the caller has consumed it.
  struct Slot {
    CsrArrays rows;
    int last_thread = -1;  // The last thread that wrote the slot, and so has it in its cache.
    bool busy = false;
  };

  // The state of a block in the look-ahead window.
  struct PendingBlock {
    Slot* slot = nullptr;  // Null if the block was written directly to the result.
    BlockOutcome outcome;
    std::string encoded;
    double seconds = 0;
    double encode_seconds = 0;
    bool needs_offset = false;
  };

  PendingBlock& GetPending(int64_t block_index) { return pending_[block_index % pending_.size()]; }
  Slot& AcquireSlot(int thread_index);
  RowBlock GetRowBlock(int64_t block_index);
  void ComputeBlock(int64_t block_index, int thread_index);
  void CopyBlockToResult(int64_t block_index);
  absl::Status ConsumeNextBlock();

  const PreparedOperands& prepared_;
  const Schedule& schedule_;
  ThreadGroup thread_group_;
  BlockEncoder encoder_;
  WorkerLayout layout_;
  Shape slot_shape_;
  std::vector<std::unique_ptr<OwningWorker>> workers_;
  std::vector<PendingBlock> pending_;
  std::optional<CsrArrays> result_;
  int64_t next_block_ = 0;
  int64_t nnz_ = 0;
  PartialSum sum_;
  double seconds_ = 0;
  double encode_seconds_ = 0;

  std::mutex mutex_;  // Guards slot ownership, `needs_offset` and the next three members.
  std::vector<Slot> slots_;
  int64_t first_block_without_offset_ = 0;
  int64_t next_result_offset_ = 0;

  OrderedWork work_;  // Declared last, so that its threads stop before other members are destroyed.
};

}  // namespace sparsewire
