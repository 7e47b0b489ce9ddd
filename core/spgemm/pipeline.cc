// Implements Pipeline: slot management, and the parallel copy of blocks into the result.
#include "core/spgemm/pipeline.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/base/status.h"
#include "core/runtime/counting_scope.h"
#include "core/runtime/phase_timer.h"

namespace sparsewire {

Pipeline::Pipeline(const PreparedOperands& prepared, const Schedule& schedule,
                   const ThreadGroup& thread_group, BlockEncoder encoder)
    : prepared_(prepared),
      schedule_(schedule),
      thread_group_(thread_group.LimitThreadCount(schedule.args().products)),
      encoder_(std::move(encoder)),
      layout_(prepared, schedule),
      slot_shape_(GetMaxBlockShape(prepared, schedule)),
      workers_(thread_group_.threads()),
      pending_(OrderedWork::GetWindowSize(thread_group_.threads())),
      slots_(pending_.size()),
      work_(thread_group_.executor(), thread_group_.threads(), std::ssize(pending_),
            [this](int64_t block_index, int thread_index) {
              ComputeBlock(block_index, thread_index);
            }) {}

absl::StatusOr<RowBlock> Pipeline::Next() {
  if (next_block_ > 0) {
    const std::scoped_lock lock(mutex_);
    GetPending(next_block_ - 1).slot->busy = false;
  }
  const int64_t block_index = next_block_;
  const int64_t first_offset = nnz_;
  RETURN_IF_ERROR(ConsumeNextBlock());
  if (prepared_.options.sum) return RowBlock();
  RowBlock block = GetRowBlock(block_index);
  PendingBlock& pending = GetPending(block_index);
  for (int64_t& end : std::span(pending.slot->rows.row_offsets).subspan(1, block.row_ends.size())) {
    end += first_offset;
  }
  block.encoded = std::exchange(pending.encoded, {});
  return block;
}

// Returns the rows in the slot of a computed block.
RowBlock Pipeline::GetRowBlock(int64_t block_index) {
  const PendingBlock& pending = GetPending(block_index);
  const CsrView rows = pending.slot->rows.view();
  return {rows.row_offsets.subspan(1, schedule_.blocks()[block_index].row_count()),
          rows.columns.first(pending.outcome.nnz), rows.values.slice(0, pending.outcome.nnz)};
}

absl::StatusOr<CsrArrays> Pipeline::Collect(CsrArrays result) {
  result_ = std::move(result);
  result_->row_offsets[0] = 0;
  while (!done()) RETURN_IF_ERROR(ConsumeNextBlock());
  result_->columns.resize(nnz_);
  result_->values.resize(nnz_);
  return *std::move(result_);
}

absl::Status Pipeline::ConsumeNextBlock() {
  const int64_t count = std::ssize(schedule_.blocks());
  work_.WaitForNextItem(count);
  const BlockOutcome& outcome = GetPending(next_block_).outcome;
  RETURN_IF_ERROR(outcome.status);
  nnz_ += outcome.nnz;
  sum_ += outcome.sum;
  seconds_ += GetPending(next_block_).seconds;
  encode_seconds_ += GetPending(next_block_).encode_seconds;
  return thread_group_.ReportProgress(static_cast<double>(++next_block_) /
                                      static_cast<double>(count));
}

// The window has one slot per block, so a free slot exists. Prefers the slot that this thread wrote
// last, and then one that has never been used.
Pipeline::Slot& Pipeline::AcquireSlot(int thread_index) {
  Slot& slot = *std::ranges::min_element(slots_, {}, [&](const Slot& candidate) {
    return std::tuple(candidate.busy, candidate.last_thread != thread_index,
                      candidate.last_thread >= 0);
  });
  slot.busy = true;
  slot.last_thread = thread_index;
  return slot;
}

void Pipeline::ComputeBlock(int64_t block_index, int thread_index) {
  const kernels::RowRange rows = schedule_.blocks()[block_index].rows;
  PendingBlock& pending = GetPending(block_index);
  int64_t offset = 0;
  {
    const std::scoped_lock lock(mutex_);
    const bool has_offset = result_ && block_index == first_block_without_offset_;
    pending.slot = has_offset ? nullptr : &AcquireSlot(thread_index);
    if (has_offset) offset = next_result_offset_;
  }
  if (pending.slot != nullptr && pending.slot->rows.row_offsets.size() == 0) {
    pending.slot->rows = CsrArrays(slot_shape_);
  }
  std::unique_ptr<OwningWorker>& worker = workers_[thread_index];
  if (!worker) worker = std::make_unique<OwningWorker>(prepared_, schedule_, layout_);
  kernels::Output output = pending.slot != nullptr ? MakeOutput(pending.slot->rows)
                                                   : MakeOutput(*result_, rows.begin, offset);
  {
    const CountingScope counting(thread_group_.context(), schedule_.args().products);
    const PhaseTimer timer(pending.seconds = 0);
    pending.outcome = worker->Multiply(schedule_.blocks()[block_index], output);
  }
  if (!pending.outcome.status.ok()) return;
  if (result_) {
    CopyBlockToResult(block_index);
  } else if (encoder_ && !prepared_.options.sum) {
    const PhaseTimer timer(pending.encode_seconds = 0);
    pending.encoded = encoder_(GetRowBlock(block_index));
  }
}

// A block's offset in the result is known once all blocks with a lower index are computed. The
// thread that finishes the last of those copies it, so copying is parallel, and a thread usually
// copies data that is still in its own cache.
void Pipeline::CopyBlockToResult(int64_t block_index) {
  std::unique_lock lock(mutex_);
  GetPending(block_index).needs_offset = true;
  for (; block_index == first_block_without_offset_ &&
         std::exchange(GetPending(block_index).needs_offset, false);
       ++block_index) {
    const PendingBlock& pending = GetPending(block_index);
    const int64_t nnz = pending.outcome.nnz;
    const int64_t offset = std::exchange(next_result_offset_, next_result_offset_ + nnz);
    ++first_block_without_offset_;
    if (pending.slot == nullptr) continue;
    lock.unlock();
    const Block& block = schedule_.blocks()[block_index];
    kernels::Output from = MakeOutput(pending.slot->rows);
    from.size = nnz;
    kernels::Output to = MakeOutput(*result_, block.rows.begin, offset);
    CopyRows(from, block.row_count(), slot_shape_.type, to);
    lock.lock();
    pending.slot->busy = false;
  }
}

}  // namespace sparsewire
