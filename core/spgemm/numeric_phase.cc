// Implements NumericPhase: chooses a method for each block, and executes the blocks in parallel.
#include "core/spgemm/numeric_phase.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "core/base/status.h"
#include "core/matrix/convert.h"
#include "core/runtime/counting_scope.h"
#include "core/runtime/memory.h"
#include "core/runtime/phase_timer.h"
#include "core/spgemm/baseline.h"

namespace sparsewire {
namespace {

// If the indexed rows of B average this many entries, a kernel is faster than an index map.
constexpr int64_t kMaxIndexMapRowLength = 32;

// Index maps may use the larger of kMinIndexMapBudgetBytes and kIndexMapBudgetFactor times the
// total size of A, B and the result.
constexpr int64_t kMinIndexMapBudgetBytes = int64_t{256} << 20;
constexpr int64_t kIndexMapBudgetFactor = 4;

}  // namespace

absl::StatusOr<std::unique_ptr<const NumericPhase>> NumericPhase::Make(PreparedOperands prepared,
                                                                       CsrMatrix pattern,
                                                                       const Context& context) {
  auto phase = std::make_unique<NumericPhase>(std::move(prepared), std::move(pattern));
  const PreparedOperands& inputs = phase->prepared_;
  const ThreadGroup thread_group(context, inputs.options.threads);
  // Bᵀ and row records must be refreshed in each execution, which the cost model omits, so a kernel
  // that requires them runs only if it is forced.
  const unsigned excluded =
      inputs.options.policy == "auto" ? kernels::kTransposedB | kernels::kRowRecords : 0;
  ASSIGN_OR_RETURN(phase->schedule_,
                   Schedule::Make(inputs, inputs.options, thread_group, excluded));
  const Schedule& schedule = phase->schedule_;
  RETURN_IF_ERROR(ReserveMemory(context, schedule.bytes()));
  phase->threads_ = thread_group.LimitThreadCount(schedule.args().products).threads();
  RETURN_IF_ERROR(phase->BuildIndexMaps(thread_group));

  WorkerLayout& layout = phase->layout_.emplace(inputs, schedule);
  unsigned requirements = 0;
  for (size_t i = 0; i < schedule.blocks().size(); ++i) {
    if (!phase->HasIndexMap(i))
      requirements |= schedule.blocks()[i].descriptor.kernel->requirements;
  }
  if ((requirements & kernels::kTransposedB) != 0) {
    RETURN_IF_ERROR(phase->BuildTransposePermutation(context));
  }
  if ((requirements & kernels::kRowRecords) != 0) {
    const kernels::SpGEMMArguments& args = schedule.args();
    phase->row_record_bytes_ =
        GetRecordDataBytes(args.b.rows, args.b_records.batch_offsets[args.b.rows],
                           GetBatchBytes(args, /*has_values=*/true));
  }
  phase->requires_finite_b_ = (requirements & kernels::kFinitePlusTimes) != 0;
  if (phase->requires_finite_b_) {
    layout.AddWorkspace(GetFallbackKernel(inputs.options.backend).kernel->workspace,
                        schedule.args());
  }
  phase->block_output_ = layout.AllocateOutput(GetMaxBlockShape(inputs, schedule));
  return phase;
}

NumericPhase::NumericPhase(PreparedOperands prepared, CsrMatrix pattern)
    : prepared_(std::move(prepared)), pattern_(std::move(pattern)) {}

bool NumericPhase::IsIndexMapFasterThanAnyKernel(const Block& block) const {
  const int64_t a_entries =
      schedule_.args().a.offsets[block.rows.end] - schedule_.args().a.offsets[block.rows.begin];
  return prepared_.operands.mask || block.products < kMaxIndexMapRowLength * a_entries;
}

bool NumericPhase::IsIndexMapFaster(const Block& block) const {
  return block.descriptor.kernel->multiply_numeric == nullptr ||
         IsIndexMapFasterThanAnyKernel(block);
}

// The partition into blocks depends only on the operands, because it affects rounding in the
// result.
absl::Status NumericPhase::BuildIndexMaps(const ThreadGroup& thread_group) {
  const kernels::SpGEMMArguments& args = schedule_.args();
  const std::vector<Block>& blocks = schedule_.blocks();
  if (!Epilogue(prepared_).IsPatternFilter() || UsesGeneralKernel(args.type, prepared_.options) ||
      std::max(args.a.nnz, args.b.nnz) >= kernels::ProductIndexMap::kMaxEntries) {
    return absl::OkStatus();
  }
  int64_t max_block_nnz = 0;
  for (const Block& block : blocks) {
    if (IsIndexMapFaster(block))
      max_block_nnz = std::max(max_block_nnz, CountEntries(pattern_, block.rows));
  }
  if (max_block_nnz == 0) return absl::OkStatus();
  RETURN_IF_ERROR(ReserveMemory(
      thread_group.context(), ProductIndexMapBuilder::GetWorkingBytes(args.b.cols, max_block_nnz)));
  ProductIndexMapBuilder builder(args, ToKernelView(pattern_.view()), max_block_nnz,
                                 thread_group.context());
  int64_t remaining_bytes = std::max(
      kMinIndexMapBudgetBytes,
      kIndexMapBudgetFactor * (prepared_.operands.a.shape().bytes() +
                               prepared_.operands.b.shape().bytes() + pattern_.shape().bytes()));
  index_maps_.resize(blocks.size());
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (!IsIndexMapFaster(blocks[i])) continue;
    RETURN_IF_ERROR(thread_group.ReportProgress(0));
    ASSIGN_OR_RETURN(const int64_t bytes, builder.ComputeLayout(blocks[i].rows));
    if ((remaining_bytes -= bytes) < 0) break;
    RETURN_IF_ERROR(ReserveMemory(thread_group.context(), bytes));
    ASSIGN_OR_RETURN(index_maps_[i], builder.BuildMap());
    // The cost model does not cover index maps, and on the modelled X60 their RVV gathers take 1 to
    // 2 times as long as scalar loads.
    if (prepared_.options.backend == Backend::kAuto &&
        blocks[i].descriptor.backend == Backend::kRvv) {
      schedule_.UseScalarKernel(i);
    }
  }
  return absl::OkStatus();
}

absl::Status NumericPhase::BuildTransposePermutation(const Context& context) {
  const kernels::Csr& b = schedule_.args().b;
  RETURN_IF_ERROR(ReserveMemory(context, (b.nnz + b.cols) * int64_t{sizeof(int64_t)}));
  transpose_permutation_.resize(b.nnz);
  Buffer<int64_t> cursors(b.cols);
  std::copy_n(schedule_.args().b_transposed.offsets, b.cols, cursors.begin());
  return CancellationPoller(context).ForEach(
      b.nnz, [&](int64_t i) { transpose_permutation_[cursors[b.columns[i]]++] = i; });
}

int64_t NumericPhase::workspace_bytes() const {
  return threads_ * layout_->bytes() + row_record_bytes_ +
         transpose_permutation_.size() * BytesPerValue(schedule_.args().type);
}

absl::Status NumericPhase::Execute(const void* a, const void* b, const void* addend,
                                   MutableValues c, std::byte* workspace, const Context& context,
                                   ProgressRange progress_range) const {
  kernels::SpGEMMArguments args = schedule_.args();
  args.a.values = a;
  args.b.values = b;
  args.has_equal_b_values = false;
  CancellationPoller poller(context, progress_range.from);
  RETURN_IF_ERROR(DetectPossibleOverflow(args, poller));
  std::byte* const b_storage = workspace + threads_ * layout_->bytes();
  if (row_record_bytes_ > 0) {
    args.b_records = {args.b_records.batch_offsets, b_storage,
                      GetBatchBytes(args, /*has_values=*/true)};
    const Context fixed_context = WithFixedProgress(context, progress_range.from);
    RETURN_IF_ERROR(
        WriteRowRecords(schedule_.kernel_table(), args, ThreadGroup(fixed_context, threads_)));
  }
  if (transpose_permutation_.size() > 0) {
    std::byte* const transposed_values = b_storage + row_record_bytes_;
    RETURN_IF_ERROR(GatherValues({args.type, b, args.b.nnz}, transpose_permutation_,
                                 transposed_values, poller));
    args.b_transposed.values = transposed_values;
  }
  const bool is_b_finite =
      !requires_finite_b_ || schedule_.kernel_table().all_finite(args.type, b, args.b.nnz);
  absl::InlinedVector<Worker, 1> workers;
  workers.reserve(threads_);
  for (int thread = 0; thread < threads_; ++thread) {
    workers.emplace_back(prepared_, args, addend, *layout_, workspace + thread * layout_->bytes());
  }
  const auto execute_block = [&](int64_t block, int thread) {
    const CountingScope counting(context, args.products);
    return ExecuteBlock(block, args, is_b_finite, workers[thread], c);
  };
  return ThreadGroup(context, threads_)
      .ForEach(std::ssize(schedule_.blocks()), execute_block, progress_range);
}

absl::Status NumericPhase::ExecuteBlock(int64_t index, const kernels::SpGEMMArguments& args,
                                        bool is_b_finite, Worker& worker, MutableValues c) const {
  Block block = schedule_.blocks()[index];
  const int64_t value_bytes = BytesPerValue(c.type);
  const int64_t entries = CountEntries(pattern_, block.rows);
  if (entries == 0) return absl::OkStatus();
  void* values =
      static_cast<std::byte*>(c.data) + pattern_.row_offsets()[block.rows.begin] * value_bytes;
  if (HasIndexMap(index)) {
    GetKernelTable(block.descriptor.backend)
        .apply_index_map(args, index_maps_[index].view(), values);
    return absl::OkStatus();
  }
  if (!is_b_finite && block.descriptor.Requires(kernels::kFinitePlusTimes)) {
    block.descriptor = GetFallbackKernel(prepared_.options.backend);
  }
  const kernels::SpGEMMKernel& kernel = *block.descriptor.kernel;
  if (kernel.multiply_numeric != nullptr && worker.epilogue().IsIdentity() && !args.may_overflow) {
    worker.GetKernelVariant(block).multiply_numeric(args, block.rows,
                                                    worker.GetWorkspace(kernel.workspace),
                                                    ToKernelView(pattern_.view()), c.data);
    return absl::OkStatus();
  }
  kernels::Output output = worker.MakeOutput(block_output_);
  RETURN_IF_ERROR(worker.Multiply(block, output).status);
  std::memcpy(values, output.values, entries * value_bytes);
  return absl::OkStatus();
}

double NumericPhase::ComputeModelledSpeedup(const Context& context) const {
  const std::vector<Block>& blocks = schedule_.blocks();
  int64_t kernel_products = 0;
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (!HasIndexMap(i)) kernel_products += blocks[i].products;
  }
  if (kernel_products == 0 || UsesOnlyIndexMaps()) return 1;
  return std::lerp(
      1.0, schedule_.ComputeModelledSpeedup(prepared_.options, context),
      static_cast<double>(kernel_products) / static_cast<double>(schedule_.args().products));
}

bool NumericPhase::UsesOnlyIndexMaps() const {
  const std::vector<Block>& blocks = schedule_.blocks();
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (CountEntries(pattern_, blocks[i].rows) == 0) continue;
    if (!HasIndexMap(i) || !IsIndexMapFasterThanAnyKernel(blocks[i])) return false;
  }
  return !index_maps_.empty();
}

absl::StatusOr<double> NumericPhase::SampleSpeedup(const Context& context) const {
  if (schedule_.args().products == 0) return 1;
  const std::vector<size_t> block_indices = SelectBlocksToTime(schedule_, Baseline::kSampled);
  int64_t max_nnz = 0;
  for (const size_t i : block_indices) {
    max_nnz = std::max(max_nnz, CountEntries(pattern_, schedule_.blocks()[i].rows));
  }
  RETURN_IF_ERROR(ReserveMemory(context, max_nnz * int64_t{sizeof(double)}));
  std::vector<double> values(max_nnz);  // No sum is wider. Zeroing takes the page faults.
  double scalar_seconds = 0;
  double selected_seconds = 0;
  for (bool is_scalar = true; const size_t i : block_indices) {
    RETURN_IF_ERROR(CancellationPoller(context, 1).CheckCancelled());
    const auto apply_index_map = [&] {
      const PhaseTimer timer(is_scalar ? scalar_seconds : selected_seconds);
      GetKernelTable(is_scalar ? Backend::kScalar : schedule_.blocks()[i].descriptor.backend)
          .apply_index_map(schedule_.args(), index_maps_[i].view(), values.data());
    };
    // The second run finds the map in the cache, so the two backends take turns at being first.
    apply_index_map();
    is_scalar = !is_scalar;
    apply_index_map();
  }
  return scalar_seconds / selected_seconds;
}

int64_t NumericPhase::bytes() const {
  const kernels::SpGEMMArguments& args = schedule_.args();
  const int64_t mask_entries = CountEntries(prepared_.operands.mask, {0, args.a.rows});
  const int64_t compacted_nnz =
      prepared_.original_column_indices.empty() ? 0 : args.b.nnz + mask_entries;
  int64_t bytes = schedule_.bytes() + 8 * transpose_permutation_.size() + pattern_.shape().bytes() +
                  4 * (std::ssize(prepared_.original_column_indices) + compacted_nnz);
  for (const OwnedProductIndexMap& index_map : index_maps_) bytes += index_map.bytes();
  return bytes;
}

}  // namespace sparsewire
