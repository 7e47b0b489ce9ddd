// Implements SpGEMMOperation: preparation, result allocation, streaming and reporting.
#include "core/spgemm/operation.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <new>
#include <utility>

#include "core/base/status.h"
#include "core/dispatch/cost_model.h"
#include "core/dispatch/speedup.h"
#include "core/runtime/memory.h"
#include "core/runtime/phase_timer.h"
#include "core/spgemm/baseline.h"

namespace sparsewire {
namespace {

// The pattern of the 1×1 result of options.sum.
constexpr std::array<int64_t, 2> kSumOffsets = {0, 1};
constexpr std::array<int32_t, 1> kSumColumns = {0};

CsrArrays AllocateWithPadding(Shape shape) {
  shape.nnz += kernels::kOutputPadding;
  return CsrArrays(shape);
}

// Allocates `upper_bound`, unless that fails or leaves too little address space to run `pipeline`.
std::optional<CsrArrays> TryAllocateUpperBound(const Shape& upper_bound, const Pipeline& pipeline) {
  // A smaller bound wastes too little address space to justify the system calls of the check.
  constexpr int64_t kMinCheckedBytes = int64_t{16} << 20;
  // A thread's stack and its 64 MiB malloc arena.
  constexpr int64_t kThreadAddressSpaceBytes = int64_t{72} << 20;
  try {
    CsrArrays arrays = AllocateWithPadding(upper_bound);
    if (upper_bound.bytes() < kMinCheckedBytes ||
        CanMapMemory(pipeline.working_bytes() + pipeline.threads() * kThreadAddressSpaceBytes)) {
      return arrays;
    }
    return std::nullopt;
  } catch (const std::bad_alloc&) {
    return std::nullopt;
  }
}

// Replaces B by B·third, and records the work in `report`.
absl::Status MultiplyInnerFactors(Operands& converted, const SpGEMMOptions& options,
                                  const Context& context, Report& report) {
  ASSIGN_OR_RETURN(Product inner, SpGEMM(converted.b, *converted.third, MakeInnerOptions(options),
                                         WithFixedProgress(context, 0)));
  converted.b = std::move(inner.matrix);
  converted.third.reset();
  report.products = inner.report.products;
  report.kernels = std::move(inner.report.kernels);
  for (const Phase phase : {Phase::kAnalyze, Phase::kMultiply}) {
    report.seconds(phase) += inner.report.seconds(phase);
  }
  return ReserveOuterProductMemory(converted, options, context);
}

}  // namespace

absl::Status ReserveOuterProductMemory(const Operands& converted, SpGEMMOptions options,
                                       const Context& context) {
  options.transpose_a = options.transpose_b = false;
  ASSIGN_OR_RETURN(const int64_t bytes, WorkingBytes(GetShapes(converted), options, context));
  return ReserveMemory(context, bytes);
}

absl::StatusOr<std::unique_ptr<SpGEMMOperation>> SpGEMMOperation::Start(
    const Operands& operands, const SpGEMMOptions& options, const Context& context,
    IndexOrder index_order) {
  ASSIGN_OR_RETURN(const ResultSpec result_spec, InferResultSpec(GetShapes(operands), options));
  if (options.sort_by_value && index_order == IndexOrder::kSorted) {
    return InvalidArgument(
        "sort_by_value requires a result with unsorted indices, so it cannot be stored or sorted "
        "by column");
  }
  Report report{.type = result_spec.operand_type};
  Operands factors = operands;
  CancellationPoller poller(context);
  if (options.transpose_a || options.transpose_b) {
    const PhaseTimer timer(report.seconds(Phase::kTranspose));
    ASSIGN_OR_RETURN(factors, ApplyTransposes(operands, options, poller));
  }
  {
    const PhaseTimer timer(report.seconds(Phase::kAnalyze));
    ASSIGN_OR_RETURN(factors, ConvertOperands(factors, result_spec, options, poller));
  }
  if (factors.third) RETURN_IF_ERROR(MultiplyInnerFactors(factors, options, context, report));

  PreparedOperands prepared;
  {
    const PhaseTimer timer(report.seconds(Phase::kAnalyze));
    ASSIGN_OR_RETURN(prepared,
                     PreparedOperands::Make(std::move(factors), result_spec, options, poller));
  }
  prepared.index_order =
      Epilogue(prepared).RequiresSortedRows() ? IndexOrder::kSorted : index_order;
  return Start(std::move(prepared), context, std::move(report));
}

absl::StatusOr<std::unique_ptr<SpGEMMOperation>> SpGEMMOperation::Start(PreparedOperands prepared,
                                                                        const Context& context,
                                                                        Report report) {
  auto operation =
      std::make_unique<SpGEMMOperation>(std::move(prepared), context, std::move(report));
  const PhaseTimer timer(operation->report_.seconds(Phase::kAnalyze));
  ASSIGN_OR_RETURN(
      operation->schedule_,
      Schedule::Make(operation->prepared_, operation->prepared_.options, operation->thread_group_));
  operation->schedule_.AddToReport(operation->report_);
  operation->report_.profile = GetProfile(context).name;
  return operation;
}

SpGEMMOperation::SpGEMMOperation(PreparedOperands prepared, Context context, Report report)
    : prepared_(std::move(prepared)),
      context_(std::move(context)),
      thread_group_(context_, prepared_.options.threads),
      report_(std::move(report)),
      inner_seconds_(report_.seconds(Phase::kMultiply)) {}

Shape SpGEMMOperation::shape() const {
  if (prepared_.options.sum) return {1, 1, 1, prepared_.result_spec.sum_type};
  Shape shape{prepared_.result_spec.rows, prepared_.result_spec.cols, report_.nnz,
              prepared_.result_spec.result_type};
  if (final_status_) return shape;
  const Epilogue epilogue(prepared_);
  for (const Block& block : schedule_.blocks()) shape.nnz += epilogue.GetResultCapacity(block);
  return shape;
}

absl::StatusOr<std::optional<RowBlock>> SpGEMMOperation::Next() {
  if (!final_status_) {
    auto block = CatchBadAlloc([&] { return PullNextBlock(); });
    if (block.ok() && block->has_value()) return block;
    final_status_ = block.ok() ? CatchBadAlloc([&] { return FinishReport(); }) : block.status();
  }
  RETURN_IF_ERROR(*final_status_);
  return std::nullopt;
}

absl::StatusOr<std::optional<RowBlock>> SpGEMMOperation::PullNextBlock() {
  const PhaseTimer timer(report_.seconds(Phase::kMultiply));
  if (!pipeline_) pipeline_.emplace(prepared_, schedule_, thread_group_, encoder_);
  while (!pipeline_->done()) {
    ASSIGN_OR_RETURN(RowBlock block, pipeline_->Next());
    if (!block.row_ends.empty()) return block;
  }
  if (!prepared_.options.sum || sum_) return std::nullopt;
  ASSIGN_OR_RETURN(sum_, pipeline_->sum().ToValue(prepared_.result_spec.sum_type));
  return RowBlock{std::span(kSumOffsets).subspan(1), kSumColumns, sum_->view()};
}

absl::StatusOr<int64_t> SpGEMMOperation::CountResultEntries(const Context& context) {
  const ThreadGroup all_threads(context, prepared_.options.threads);
  if (prepared_.options.sum) return 1;
  const SpGEMMOptions& options = prepared_.options;
  if (prepared_.operands.mask || prepared_.operands.addend || options.Prunes() ||
      options.DropsDiagonals() || options.top_k > 0) {
    Pipeline pipeline(prepared_, schedule_, all_threads);
    while (!pipeline.done()) RETURN_IF_ERROR(pipeline.Next().status());
    return pipeline.nnz();
  }
  RETURN_IF_ERROR(schedule_.PackB(all_threads));
  const kernels::IsaKernelTable& kernel_table = schedule_.kernel_table();
  const kernels::SpGEMMArguments& args = schedule_.args();
  const ThreadGroup thread_group = all_threads.LimitThreadCount(args.products);
  std::vector<Buffer<std::byte>> workspaces(thread_group.threads());
  std::atomic<int64_t> nnz = 0;
  RETURN_IF_ERROR(
      thread_group.ForEach(std::ssize(schedule_.blocks()), [&](int64_t block, int thread) {
        Buffer<std::byte>& workspace = workspaces[thread];
        if (workspace.data() == nullptr) {
          workspace.resize(kernel_table.symbolic_workspace->get_bytes(args));
          kernel_table.symbolic_workspace->initialize(args, workspace.data());
        }
        nnz += kernel_table.count_entries(args, schedule_.blocks()[block].rows, workspace.data());
      }));
  return nnz.load();
}

// Pages that are never written use no physical memory, so the upper bound of the result is
// used if it can be reserved and allocated. Otherwise the entries are counted first.
absl::StatusOr<CsrArrays> SpGEMMOperation::AllocateResult(const Pipeline& pipeline) {
  Shape result = shape();
  const bool is_reserved = ReserveMemory(WithNonBlockingReservation(context_), result.bytes()).ok();
  if (is_reserved) {
    if (auto arrays = TryAllocateUpperBound(result, pipeline)) return *std::move(arrays);
  }
  ASSIGN_OR_RETURN(result.nnz, CountResultEntries(WithFixedProgress(context_, 0)));
  auto arrays = CatchBadAlloc([&]() -> absl::StatusOr<CsrArrays> {
    if (!is_reserved) RETURN_IF_ERROR(ReserveMemory(context_, result.bytes()));
    return AllocateWithPadding(result);
  });
  if (!arrays.ok()) return AddResultSizeToError(arrays.status(), result);
  return arrays;
}

absl::StatusOr<CsrArrays> SpGEMMOperation::CollectArrays() {
  const PhaseTimer timer(report_.seconds(Phase::kMultiply));
  Pipeline& pipeline = pipeline_.emplace(prepared_, schedule_, thread_group_);
  ASSIGN_OR_RETURN(CsrArrays result, AllocateResult(pipeline));
  return pipeline.Collect(std::move(result));
}

absl::StatusOr<UnsortedProduct> SpGEMMOperation::Collect() && {
  CsrArrays result;
  if (prepared_.options.sum) {
    RETURN_IF_ERROR(PullNextBlock().status());
    result = CsrArrays(shape());
    std::ranges::copy(kSumOffsets, result.row_offsets.data());
    std::ranges::copy(kSumColumns, result.columns.data());
    result.values = *std::move(sum_);
  } else {
    ASSIGN_OR_RETURN(result, CollectArrays());
  }
  RETURN_IF_ERROR(FinishReport());
  const IndexOrder index_order =
      prepared_.options.sort_by_value ? IndexOrder::kUnsorted : prepared_.index_order;
  return UnsortedProduct{std::move(result), index_order, std::move(report_)};
}

absl::Status SpGEMMOperation::FinishReport() {
  report_.nnz = pipeline_->nnz();
  report_.threads = pipeline_->threads();
  // Worker threads also run between calls of Next(), which the timer in PullNextBlock() misses.
  double& seconds = report_.seconds(Phase::kMultiply);
  const double encode_seconds = pipeline_->encode_seconds_per_thread();
  seconds = std::max(seconds - encode_seconds, inner_seconds_ + pipeline_->seconds_per_thread());
  report_.seconds(Phase::kSend) += encode_seconds;
  pipeline_.reset();
  const double modelled_speedup =
      context_.sampler ? schedule_.ComputeModelledSpeedup(prepared_.options, context_) : 1;
  schedule_ = Schedule();
  RETURN_IF_ERROR(MeasureSpeedup(prepared_, context_, report_));
  RecordSpeedupEstimate("spgemm", modelled_speedup, context_, report_);
  return absl::OkStatus();
}

}  // namespace sparsewire
