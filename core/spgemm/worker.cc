// Implements the per-thread memory layout and the execution of row blocks.
#include "core/spgemm/worker.h"

#include <algorithm>
#include <utility>

#include "sparsewire/buffer.h"

namespace sparsewire {

WorkerLayout::WorkerLayout(const PreparedOperands& prepared, const Schedule& schedule)
    : uses_prefetch_hints_(schedule.uses_prefetch_hints()) {
  int64_t rows = 0;
  int64_t entries = 0;
  for (const Block& block : schedule.blocks()) {
    AddWorkspace(block.descriptor.kernel->workspace, schedule.args());
    if (block.is_clipped) {
      AddWorkspace(GetKernelTable(block.descriptor.backend).clip_workspace, schedule.args());
    }
    rows = std::max(rows, block.row_count());
    entries = std::max(entries, block.max_nnz + CountEntries(prepared.operands.addend, block.rows));
  }
  const Epilogue epilogue(prepared);
  if (epilogue.IsIdentity()) return;
  const Shape shape{rows, 0, entries + kernels::kOutputPadding,
                    GetAccumulatorType(prepared.operands.a.type())};
  kernel_output_ = AllocateOutput(shape);
  if (epilogue.UsesScratch()) scratch_ = AllocateOutput(shape);
}

WorkerLayout::OutputOffsets WorkerLayout::AllocateOutput(const Shape& shape) {
  return {AllocateBytes(shape.rows * 8), AllocateBytes(shape.nnz * 4),
          AllocateBytes(shape.nnz * BytesPerValue(shape.type))};
}

void WorkerLayout::AddWorkspace(const kernels::Workspace* workspace,
                                const kernels::SpGEMMArguments& args) {
  if (std::ranges::count(workspaces_, workspace, &WorkspaceOffset::workspace) > 0) return;
  workspaces_.push_back({workspace, AllocateBytes(workspace->get_bytes(args))});
}

int64_t WorkerLayout::AllocateBytes(int64_t bytes) {
  return std::exchange(
      bytes_, bytes_ + CeilDiv(bytes, kernels::kCacheLineBytes) * kernels::kCacheLineBytes);
}

Worker::Worker(const PreparedOperands& prepared, const kernels::SpGEMMArguments& args,
               const void* addend_values, const WorkerLayout& layout, std::byte* memory)
    : epilogue_(prepared, addend_values),
      args_(args),
      layout_(layout),
      memory_(memory + GetAlignmentPadding(memory, kernels::kCacheLineBytes)) {}

std::byte* Worker::GetWorkspace(const kernels::Workspace* workspace) {
  const auto entry =
      std::ranges::find(layout_.workspaces_, workspace, &WorkerLayout::WorkspaceOffset::workspace);
  const uint64_t bit = uint64_t{1} << (entry - layout_.workspaces_.begin());
  if ((initialized_workspaces_ & bit) == 0) workspace->initialize(args_, memory_ + entry->offset);
  initialized_workspaces_ |= bit;
  return memory_ + entry->offset;
}

absl::Status Worker::RunKernel(const Block& block, kernels::Output& output) {
  // Kernels require B to have at least one entry.
  if (block.products == 0) {
    std::fill_n(output.row_ends, block.row_count(), output.size);
    return absl::OkStatus();
  }
  const kernels::SpGEMMKernel& kernel = GetKernelVariant(block);
  std::byte* const workspace = GetWorkspace(block.descriptor.kernel->workspace);
  const int64_t first_entry = output.size;
  if (block.is_clipped) {
    const kernels::IsaKernelTable& table = GetKernelTable(block.descriptor.backend);
    table.multiply_clipped(kernel, args_, block.rows, workspace, GetWorkspace(table.clip_workspace),
                           output);
  } else {
    kernels::SpGEMMArguments args = args_;
    if (args.diagonals.is_bounded()) args.top_k = 0;  // It would rank entries outside the triangle.
    kernel.multiply(args, block.rows, workspace, output);
  }
  if (!args_.may_overflow) return absl::OkStatus();
  return epilogue_.ClearOverflowFlags(block, output, first_entry);
}

BlockOutcome Worker::Multiply(const Block& block, kernels::Output& output) {
  if (epilogue_.IsIdentity(block)) {
    const int64_t initial_size = output.size;
    absl::Status status = RunKernel(block, output);
    return {std::move(status), output.size - initial_size};
  }
  kernels::Output rows = MakeOutput(layout_.kernel_output_);
  if (absl::Status status = RunKernel(block, rows); !status.ok()) return {std::move(status)};
  return epilogue_.Apply(block, rows, MakeOutput(layout_.scratch_), output);
}

kernels::Output Worker::MakeOutput(const WorkerLayout::OutputOffsets& offsets) const {
  return {reinterpret_cast<int64_t*>(memory_ + offsets.row_ends),
          reinterpret_cast<uint32_t*>(memory_ + offsets.columns), memory_ + offsets.values, 0};
}

OwningWorker::OwningWorker(const PreparedOperands& prepared, const Schedule& schedule,
                           const WorkerLayout& layout)
    : Buffer(layout.bytes()),
      Worker(prepared, schedule.args(), /*addend_values=*/nullptr, layout, data()) {}

Shape GetMaxBlockShape(const PreparedOperands& prepared, const Schedule& schedule) {
  const Epilogue epilogue(prepared);
  Shape shape{.cols = prepared.result_spec.cols, .type = prepared.result_spec.result_type};
  for (const Block& block : schedule.blocks()) {
    shape.rows = std::max(shape.rows, block.row_count());
    shape.nnz = std::max(shape.nnz, epilogue.GetResultCapacity(block) + kernels::kOutputPadding);
  }
  return shape;
}

}  // namespace sparsewire
