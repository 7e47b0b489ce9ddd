// Implements SpMMRunner: the thread partition, the packing of X and Y, and the `csr` fallback.
#include "core/spmm/runner.h"

#include <algorithm>
#include <cmath>

#include "core/base/status.h"
#include "core/dispatch/cost_model.h"
#include "core/runtime/cancellation.h"
#include "core/runtime/memory.h"
#include "core/spmm/iteration.h"
#include "sparsewire/buffer.h"

namespace sparsewire::spmm {
namespace {

using kernels::kCacheLineBytes;

// One copy task moves kValuesPerCopyTask values, which stay in the L2 cache, but at least
// kMinRowsPerCopyTask rows, so that its writes to each strip are sequential.
constexpr int64_t kValuesPerCopyTask = 32768;
constexpr int64_t kMinRowsPerCopyTask = 16;

int64_t GetRowsPerCopyTask(int64_t row_width) {
  return std::max(kValuesPerCopyTask / row_width, kMinRowsPerCopyTask);
}

// Divides the chunks into at most `max_partitions` contiguous ranges with about equal numbers of
// rows or entries. Returns the first chunk of each range, then the chunk count.
std::vector<int64_t> PartitionChunks(const Layout& layout, Split split, int max_partitions) {
  const std::vector<int64_t>& weight_before =
      split == Split::kRows ? layout.chunk_rows : layout.chunk_entries;
  const int64_t chunk_count = layout.chunk_count();
  const int64_t partition_count = std::min<int64_t>(max_partitions, chunk_count);
  std::vector<int64_t> offsets = {0};
  for (int64_t partition = 1; partition < partition_count; ++partition) {
    // A partition starts with the first chunk whose midpoint is not before its ideal start.
    const int64_t ideal_start = weight_before.back() * partition / partition_count;
    int64_t chunk = offsets.back();
    while (chunk < chunk_count &&
           weight_before[chunk] + weight_before[chunk + 1] < 2 * ideal_start) {
      ++chunk;
    }
    offsets.push_back(chunk);
  }
  offsets.push_back(chunk_count);
  return offsets;
}

}  // namespace

absl::StatusOr<std::byte*> ScratchBuffer::GetOrAllocate(const Context& context, int64_t bytes) {
  if (memory_.size() == 0) {
    RETURN_IF_ERROR(ReserveMemory(context, bytes + kCacheLineBytes));
    memory_.resize(bytes + kCacheLineBytes);
  }
  return memory_.data() + GetAlignmentPadding(memory_.data(), kCacheLineBytes);
}

SpMMRunner::SpMMRunner(const Layout& layout, const Context& context, const SpMMRunOptions& options)
    : layout_(layout),
      config_(layout.config),
      kernel_table_(
          *GetKernelTable(config_.descriptor.backend, GetProfile(context).spmm_prefetch_hints)
               .spmm),
      context_(context),
      thread_group_(ThreadGroup(context_, options.threads)
                        .LimitThreadCount(layout.a.nnz() * config_.vectors / kProductsPerWorkUnit)),
      total_iterations_(options.iterations),
      partition_offsets_(PartitionChunks(layout, options.split, thread_group_.threads())) {
  config_.descriptor =
      GetPrefetchVariant(config_.descriptor, GetProfile(context).spmm_prefetch_hints);
  if (context.on_progress) {
    context_.on_progress = [&](double fraction) {
      progress_fraction_ = std::max(progress_fraction_, fraction);
      return context.on_progress(progress_fraction_);
    };
  }
}

double SpMMRunner::ComputeLoadVariation() const {
  const double mean = static_cast<double>(layout_.a.nnz()) / thread_count();
  double sum_of_squares = 0;
  for (int partition = 0; partition < thread_count(); ++partition) {
    const int64_t entry_count = layout_.chunk_entries[partition_offsets_[partition + 1]] -
                                layout_.chunk_entries[partition_offsets_[partition]];
    sum_of_squares += std::pow(static_cast<double>(entry_count) - mean, 2);
  }
  return std::sqrt(sum_of_squares / thread_count()) / mean;
}

absl::Status SpMMRunner::PermuteRows(const std::byte* source, ValueType type,
                                     std::span<const uint32_t> order,
                                     std::byte* destination) const {
  // The kernels copy words of up to 8 bytes.
  const int64_t value_bytes = std::min<int64_t>(BytesPerValue(type), 8);
  const int64_t width = config_.vectors * BytesPerValue(type) / value_bytes;
  const auto copy_rows = [&](int64_t first_row, int64_t end_row) {
    kernel_table_.copy_rows({.source = source,
                             .source_stride = width,
                             .source_rows = &order[first_row],
                             .destination = destination + first_row * width * value_bytes,
                             .destination_stride = width,
                             .row_count = end_row - first_row,
                             .width = width},
                            value_bytes);
  };
  return thread_group_.ForEachRange(std::ssize(order), GetRowsPerCopyTask(width), copy_rows);
}

absl::Status SpMMRunner::CopyStrips(StripCopy direction, const std::byte* source,
                                    std::byte* destination, const DenseEpilogue* epilogue) const {
  const bool is_packing = direction == StripCopy::kPackX;
  const int64_t rows = is_packing ? layout_.a.cols() : layout_.a.rows();
  const int64_t value_bytes = is_packing ? config_.x_value_bytes() : config_.y_value_bytes();
  const int64_t vectors = config_.vectors;
  const int64_t strip_width = config_.PacksX() ? config_.GetStripWidth() : vectors;
  const auto copy_rows = [&](int64_t first_row, int64_t end_row) {
    const int64_t row_count = end_row - first_row;
    if (is_packing && strip_width < vectors) {
      kernel_table_.prefetch_range(source + first_row * vectors * value_bytes,
                                   row_count * vectors * value_bytes);
    }
    for (int64_t vector = 0; vector < vectors; vector += strip_width) {
      const int64_t row_major_offset = (first_row * vectors + vector) * value_bytes;
      const int64_t packed_offset = (vector * rows + first_row * strip_width) * value_bytes;
      kernel_table_.copy_rows(
          {.source = source + (is_packing ? row_major_offset : packed_offset),
           .source_stride = is_packing ? vectors : strip_width,
           .source_rows = nullptr,
           .destination = destination + (is_packing ? packed_offset : row_major_offset),
           .destination_stride = is_packing ? strip_width : vectors,
           .row_count = row_count,
           .width = std::min(strip_width, vectors - vector)},
          value_bytes);
    }
    if (epilogue != nullptr) {
      RecordOverflow(epilogue->ApplyToRows(destination, first_row, end_row));
    }
  };
  return thread_group_.ForEachRange(rows, GetRowsPerCopyTask(vectors), copy_rows);
}

void SpMMRunner::RecordOverflow(std::optional<int64_t> index) const {
  if (!index) return;
  int64_t lowest = overflow_index_;
  while (*index < lowest && !overflow_index_.compare_exchange_weak(lowest, *index)) {
  }
}

absl::Status SpMMRunner::Multiply(const std::byte* x, std::byte* y, const DenseEpilogue* epilogue,
                                  bool checks_sums) {
  const CsrMatrix& a = layout_.a;
  const int64_t x_stride_bytes = config_.GetXStrideBytes();
  // A row of X that starts inside a cache line costs one more miss on every fetch. An aligned copy
  // is amortized if each row is fetched more than twice.
  const bool needs_aligned_copy =
      config_.uses_panels() && !config_.tile_fits_l1 && x_stride_bytes % kCacheLineBytes == 0 &&
      GetAlignmentPadding(x, kCacheLineBytes) != 0 && a.nnz() > 2 * a.cols();
  const std::byte* kernel_x = x;
  if (config_.PacksX() || needs_aligned_copy) {
    const int64_t strip_count = config_.PacksX() ? config_.GetStripCount() : 1;
    ASSIGN_OR_RETURN(std::byte* const packed_x,
                     packed_x_.GetOrAllocate(context_, strip_count * a.cols() * x_stride_bytes));
    RETURN_IF_ERROR(CopyStrips(StripCopy::kPackX, x, packed_x));
    kernel_x = packed_x;
  }
  std::byte* kernel_y = y;
  if (config_.PacksX() && !config_.uses_panels()) {  // These kernels write contiguous vectors.
    const int64_t y_bytes = config_.vectors * a.rows() * config_.y_value_bytes();
    ASSIGN_OR_RETURN(kernel_y, packed_y_.GetOrAllocate(context_, y_bytes));
  }
  Iteration iteration(*this, kernel_x, kernel_y, kernel_y == y ? epilogue : nullptr, checks_sums);
  ASSIGN_OR_RETURN(const bool all_finite, iteration.MultiplyAllPartitions());
  progress_fraction_ =
      static_cast<double>(++completed_iterations_) / static_cast<double>(total_iterations_);
  if (all_finite) {
    return kernel_y == y ? absl::OkStatus()
                         : CopyStrips(StripCopy::kUnpackY, kernel_y, y, epilogue);
  }

  // A padding zero may have been multiplied by an Inf or NaN, so recompute Y with the `csr` kernel,
  // which multiplies only stored entries.
  const Context csr_context = WithFixedProgress(context_, progress_fraction_);
  const SpMMConfig csr_config(GetCsrKernel(config_.descriptor.backend), a, config_.vectors);
  ASSIGN_OR_RETURN(const Layout csr_layout, Layout::Build(a, csr_config, csr_context));
  return SpMMRunner(csr_layout, csr_context, {.threads = thread_group_.threads()})
      .Multiply(x, y, epilogue);
}

}  // namespace sparsewire::spmm
