// Implements WorkingBytes(): an upper bound on an SpGEMM's memory, computed from shapes alone. Each
// term corresponds to one allocation.
#include <algorithm>

#include "core/base/status.h"
#include "core/dispatch/speedup.h"
#include "core/matrix/column_sort.h"
#include "core/spgemm/pipeline.h"
#include "core/spgemm/row_records.h"
#include "core/spgemm/selection.h"

namespace sparsewire {
namespace {

// Covers small objects and alignment padding.
constexpr int64_t kFixedBytes = 8192;

int64_t GetNnz(const std::optional<Shape>& shape) { return shape ? shape->nnz : 0; }

// Returns x·y, saturated at a value larger than any memory size.
int64_t MultiplySaturating(int64_t x, int64_t y) {
  constexpr int64_t kSaturationLimit = int64_t{1} << 52;
  return y > 0 && x > kSaturationLimit / y ? kSaturationLimit : x * y;
}

// Reduces `cols` as column compaction would, and returns the memory that compaction uses.
int64_t EstimateCompactionBytes(int64_t entries, int64_t& cols,
                                int64_t (*get_max_columns)(int64_t)) {
  if (cols <= get_max_columns(entries)) return 0;
  cols = std::min(cols, entries);
  return entries * (8 + ColumnSorter::kBytesPerEntry);
}

// Returns one thread's workspace bytes, and the union of the candidates' KernelRequirement flags.
std::pair<int64_t, unsigned> EstimateKernelBytes(const kernels::SpGEMMArguments& args, bool masked,
                                                 const SpGEMMOptions& options) {
  const kernels::IsaKernelTable& table = GetKernelTable(options.backend);
  const int64_t symbolic_bytes = table.symbolic_workspace->get_bytes(args);
  const int64_t general_bytes = table.general_spgemm->workspace->get_bytes(args) + symbolic_bytes;
  if (!kernels::HasSpecializedKernels(args.type, args.semiring)) {
    return {general_bytes, kernels::kPackedB};
  }
  int64_t fallback_bytes = 0;
  // A baseline selects among the specialized kernels even if the general one is forced.
  int64_t forced_bytes = options.policy == kernels::kGeneralPolicy ? general_bytes : 0;
  int64_t other_bytes = 0;
  int64_t limit_bytes = GetWorkspaceLimit(args.b);
  unsigned requirements = kernels::kPackedB;  // Required by the symbolic pass.
  const kernels::Workspace* previous_workspace = nullptr;
  for (const KernelDescriptor& descriptor : GetSpGEMMKernels()) {
    if (descriptor.Requires(kernels::kMask) && !masked) continue;
    // An SpGEMM never mixes AVX2 and scalar kernels, whose workspaces are at most as large.
    if (descriptor.backend == Backend::kScalar && IsBackendSupported(Backend::kAvx2)) continue;
    const int64_t bytes = descriptor.kernel->workspace->get_bytes(args);
    requirements |= descriptor.kernel->requirements;
    if (options.policy == descriptor.kernel->policy) forced_bytes += bytes;
    if (std::exchange(previous_workspace, descriptor.kernel->workspace) == previous_workspace)
      continue;
    (descriptor.kernel->requirements == 0 ? fallback_bytes : other_bytes) += bytes;
    // Selection may exempt the masked kernel from the limit.
    if (descriptor.kernel->requirements == kernels::kMask) limit_bytes += bytes;
  }
  return {
      fallback_bytes + std::max({forced_bytes, symbolic_bytes, std::min(other_bytes, limit_bytes)}),
      requirements};
}

// `shapes` describes operands that are already transposed and converted.
int64_t EstimateTwoFactorBytes(OperandShapes shapes, bool widened, const SpGEMMOptions& options,
                               const Context& context) {
  const Shape& a = shapes.a;
  Shape& b = shapes.b;
  const int64_t result_cols = b.cols;
  const int64_t compaction_bytes =
      EstimateCompactionBytes(b.nnz + GetNnz(shapes.mask), b.cols, GetColumnLimit(a.type, options));
  kernels::SpGEMMArguments args = MakeKernelArguments(a, b, options, context);
  args.top_k = std::min(options.top_k, kernels::kMaxKernelTopK);
  args.products = MultiplySaturating(std::min(a.nnz, a.rows), b.nnz);
  args.max_strip_entries = std::min(a.nnz, kernels::kStripRows * a.cols);
  args.max_strip_products = std::min(args.products, kernels::kStripRows * b.nnz);
  const auto [workspace_bytes, requirements] =
      EstimateKernelBytes(args, shapes.mask.has_value(), options);

  const int64_t rows = std::min(a.rows, kMaxBlockEntries);
  const int64_t addend_nnz = GetNnz(shapes.addend);
  const int64_t max_row_nnz = std::min(b.cols, b.nnz) + std::min(result_cols, addend_nnz);
  const int64_t entries =
      std::min(args.products + addend_nnz, std::max(kMaxBlockEntries, max_row_nnz));
  const int64_t block_bytes =
      Shape{rows, 0, entries + kernels::kOutputPadding, GetAccumulatorType(a.type)}.bytes();
  const int64_t threads =
      ThreadGroup(context, options.threads).LimitThreadCount(args.products).threads();
  const int64_t slot_count = OrderedWork::GetWindowSize(static_cast<int>(threads));
  const bool has_epilogue =
      RequiresEpilogue(options) || shapes.mask || shapes.addend || compaction_bytes > 0 || widened;
  // Blocks may use both the scalar and the vector backend.
  const int64_t clip_bytes =
      options.triangle == Triangle::kFull
          ? 0
          : 2 * GetKernelTable(options.backend).clip_workspace->get_bytes(args);
  const int64_t worker_bytes =
      workspace_bytes + clip_bytes +
      block_bytes * ((has_epilogue ? 1 : 0) +
                     (NeedsScratchBuffer(options, shapes.addend.has_value()) ? 1 : 0));

  // The table of B's row lengths is smaller than the packed rows, and is freed before those exist.
  int64_t schedule_bytes =
      a.rows + std::min(GetMaxBlockListBytes(args), kPrereservedBlockListBytes) +
      b.rows * int64_t{sizeof(kernels::PackedRow)} + b.nnz * int64_t{sizeof(kernels::BitmapWord)};
  if ((requirements & kernels::kTransposedB) != 0) schedule_bytes += TransposeIf(b, true).bytes();
  if ((requirements & kernels::kRowRecords) != 0 && AllowsRowRecords(b.nnz, options))
    schedule_bytes += GetMaxRowRecordBytes(args);

  const bool may_measure_speedup =
      options.baseline == Baseline::kFull ||
      (options.baseline == Baseline::kSampled && context.sampler != nullptr &&
       IsSpeedupSampled(GetKernelTable(options.backend).backend));
  return compaction_bytes + SimilarityNorms::GetMaxBytes(a, b, options.similarity) +
         std::max(schedule_bytes + threads * worker_bytes + slot_count * block_bytes,
                  may_measure_speedup ? 2 * (schedule_bytes + worker_bytes) + block_bytes : 0);
}

// Returns the memory for converting the transposed `factors` to `type`, and for multiplying them.
absl::StatusOr<int64_t> EstimateBytesInType(OperandShapes factors, ValueType type,
                                            ValueType result_type, const SpGEMMOptions& options,
                                            const Context& context) {
  int64_t bytes = 0;
  const auto convert = [&](Shape& shape, ValueMap map) {
    if (NeedsConversion(shape.type, type, map)) bytes += shape.nnz * BytesPerValue(type);
    shape.type = type;
  };
  const OperandMaps maps(options, factors.third.has_value());
  convert(factors.a, maps.a);
  convert(factors.b, maps.b);
  if (factors.addend) convert(*factors.addend, maps.addend);
  if (!factors.third) {
    const bool widened = GetAccumulatorType(type) != result_type;
    return bytes + EstimateTwoFactorBytes(factors, widened, options, context);
  }
  // The memory of A·(B·third) is reserved later, when the size of B·third is known. B·third selects
  // its own compute type if it is i64.
  convert(*factors.third, maps.third);
  ASSIGN_OR_RETURN(const int64_t inner_bytes,
                   WorkingBytes({factors.b, *factors.third}, MakeInnerOptions(options), context));
  return bytes + inner_bytes;
}

}  // namespace

absl::StatusOr<int64_t> WorkingBytes(const OperandShapes& shapes, const SpGEMMOptions& options,
                                     const Context& context) {
  ASSIGN_OR_RETURN(const ResultSpec result_spec, InferResultSpec(shapes, options));
  OperandShapes factors = shapes;
  Shape& a = factors.a = TransposeIf(shapes.a, options.transpose_a);
  Shape& b = factors.b = TransposeIf(shapes.b, options.transpose_b);
  int64_t bytes = kFixedBytes;
  if (options.transpose_b && !options.transpose_a) {
    bytes += EstimateCompactionBytes(a.nnz + b.nnz, a.cols, GetMaxUncompactedRows);
    // If more columns remain, the transposition fails before it allocates.
    b.rows = a.cols = std::min(a.cols, kMaxRows);
  }
  bytes += (options.transpose_a ? a.bytes() : 0) + (options.transpose_b ? b.bytes() : 0);

  const auto estimate_bytes = [&](ValueType type) -> absl::StatusOr<int64_t> {
    ASSIGN_OR_RETURN(const int64_t typed_bytes,
                     EstimateBytesInType(factors, type, result_spec.result_type, options, context));
    return bytes + typed_bytes;
  };
  if (result_spec.HasWideIntegers()) {  // The third possible type, i8, needs less than f64.
    ASSIGN_OR_RETURN(const int64_t f64_bytes, estimate_bytes(ValueType::kF64));
    ASSIGN_OR_RETURN(const int64_t i64_bytes, estimate_bytes(ValueType::kI64));
    return std::max(f64_bytes, i64_bytes);
  }
  const bool may_widen = result_spec.requires_widening ||
                         std::min(a.nnz, a.cols) >= result_spec.min_widening_row_length;
  return estimate_bytes(may_widen ? ValueType::kF64 : result_spec.operand_type);
}

}  // namespace sparsewire
