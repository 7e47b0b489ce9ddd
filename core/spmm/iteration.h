// The loops around an SpMM kernel: each thread's bands, tiles and strips, with their prefetching.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "core/base/status.h"
#include "core/runtime/counting_scope.h"
#include "core/spmm/runner.h"

namespace sparsewire::spmm {

// One multiplication. Its `x` and `y` are already packed if the configuration requires that.
class SpMMRunner::Iteration {
 public:
  Iteration(const SpMMRunner& runner, const std::byte* x, std::byte* y,
            const DenseEpilogue* epilogue, bool checks_sums)
      : runner_(runner),
        layout_(runner.layout_),
        config_(runner.config_),
        kernel_table_(runner.kernel_table_),
        multiply_(config_.typed_kernel().multiply),
        strip_width_(SelectStripWidth(layout_)),
        strip_count_(CeilDiv(config_.vectors, strip_width_)),
        block_bytes_(config_.GetStepBytes() / config_.GetBlocksPerStep()),
        x_stride_bytes_(config_.GetXStrideBytes()),
        x_strip_stride_bytes_(config_.GetStripRowBytes() *
                              (config_.PacksX() ? layout_.a.cols() : 1)),
        y_strip_stride_bytes_(strip_width_ * config_.y_value_bytes() *
                              (config_.uses_panels() ? 1 : layout_.a.rows())),
        x_(x),
        y_(y),
        epilogue_(epilogue),
        checks_sums_(checks_sums),
        stalls_on_x_(
            kernel_table_.is_in_order ||
            StallsOutOfOrderCore(layout_.a.shape(), config_.tile_width * x_stride_bytes_)) {}

  // Returns false if a padding zero may have been multiplied by an Inf or NaN, so that Y is wrong.
  absl::StatusOr<bool> MultiplyAllPartitions() {
    const int partition_count = runner_.thread_count();
    const bool polls_while_waiting = partition_count > 1 && runner_.context_.on_progress &&
                                     layout_.a.nnz() * config_.vectors > kProductsPerProgressReport;
    // Partitions are claimed here, not by the item index, so that all have started before the
    // calling thread waits for them.
    const absl::Status status =
        runner_.thread_group_.ForEach(partition_count, [&](int64_t, int thread) {
          for (int partition = next_partition_++; partition < partition_count;
               partition = next_partition_++) {
            const CountingScope counting(runner_.context_, layout_.a.nnz() * config_.vectors);
            MultiplyPartition(partition, thread == 0);
            if (polls_while_waiting) MarkPartitionFinished();
          }
          if (polls_while_waiting && thread == 0) PollUntilPartitionsFinish();
        });
    RETURN_IF_ERROR(progress_status_);
    RETURN_IF_ERROR(status);
    return all_finite_.load();
  }

 private:
  // Scalar multiplications between progress reports: about ten milliseconds on a board.
  static constexpr int64_t kProductsPerProgressReport = int64_t{1} << 22;

  static constexpr std::chrono::milliseconds kPollInterval{10};

  // Returns the number of vectors in one kernel call. The `csr` kernel normally takes all vectors
  // at once, but a call cannot be cancelled, so with a very long row it takes one register group.
  static int64_t SelectStripWidth(const Layout& layout) {
    const SpMMConfig& config = layout.config;
    const auto is_too_long = [&](int64_t begin, int64_t end) {
      return (end - begin) * config.vectors > kProductsPerProgressReport;
    };
    if (config.needs_layout() || std::ranges::adjacent_find(layout.chunk_entries, is_too_long) ==
                                     layout.chunk_entries.end()) {
      return config.GetStripWidth();
    }
    return std::min(config.vectors, config.typed_kernel().get_lane_count());
  }

  void MarkPartitionFinished() {
    const std::scoped_lock lock(mutex_);
    if (++finished_partitions_ == runner_.thread_count()) all_finished_.notify_one();
  }

  // Keeps the multiplication cancellable while other threads work on longer partitions.
  void PollUntilPartitionsFinish() {
    const auto wait_for_finish = [&] {
      std::unique_lock lock(mutex_);
      return all_finished_.wait_for(lock, kPollInterval,
                                    [&] { return finished_partitions_ == runner_.thread_count(); });
    };
    while (!cancelled_ && !wait_for_finish()) ReportProgress(0);
  }

  // Only the calling thread may report progress.
  void MultiplyPartition(int64_t partition, bool is_calling_thread) {
    const std::vector<int64_t>& rows = layout_.chunk_rows;
    const std::vector<int64_t>& entries = layout_.chunk_entries;
    const int64_t first_chunk = runner_.partition_offsets_[partition];
    const int64_t end_chunk = runner_.partition_offsets_[partition + 1];
    const int64_t tile_count = std::ssize(layout_.tiles);
    // Work is counted as if each tile held all entries of its band, so the interval is scaled too.
    const int64_t report_interval = kProductsPerProgressReport * tile_count;
    const bool tiles_outermost = config_.stationary == Stationary::kWeight;
    int64_t unreported_work = 0;
    for (int64_t begin = first_chunk, end = first_chunk; begin < end_chunk; begin = end) {
      do {  // The band is the chunks [begin, end).
        ++end;
      } while (end < end_chunk && rows[end] - rows[begin] < config_.band_rows &&
               (entries[end] - entries[begin]) * strip_width_ < report_interval);
      const int64_t task_work =
          (entries[end] - entries[begin] + rows[end] - rows[begin]) * strip_width_;
      for (int64_t outer = 0; outer < (tiles_outermost ? tile_count : strip_count_); ++outer) {
        for (int64_t inner = 0; inner < (tiles_outermost ? strip_count_ : tile_count); ++inner) {
          if (cancelled_.load(std::memory_order_relaxed)) return;
          MultiplyBand(begin, end, tiles_outermost ? outer : inner,
                       tiles_outermost ? inner : outer);
          unreported_work += task_work;
          if (!is_calling_thread || unreported_work < report_interval) continue;
          unreported_work = 0;
          ReportProgress(static_cast<double>(begin - first_chunk) /
                         static_cast<double>(end_chunk - first_chunk));
        }
      }
      FinishBand(begin, end);
    }
  }

  // Completes the rows of Y in the chunks [first_chunk, end_chunk), while they are in the cache.
  void FinishBand(int64_t first_chunk, int64_t end_chunk) const {
    for (int64_t strip = 0; config_.compacted_rows > 0 && strip < strip_count_; ++strip) {
      for (int64_t chunk = first_chunk; chunk < end_chunk; ++chunk) {
        layout_.ExpandCompactedRows(chunk, y_ + strip * y_strip_stride_bytes_);
      }
    }
    if (epilogue_ == nullptr) return;
    runner_.RecordOverflow(
        epilogue_->ApplyToRows(y_, layout_.chunk_rows[first_chunk], layout_.chunk_rows[end_chunk]));
  }

  // Reports that `fraction` of this iteration is complete, and cancels all threads on an error.
  void ReportProgress(double fraction) {
    progress_status_ = runner_.thread_group_.ReportProgress(
        (static_cast<double>(runner_.completed_iterations_) + fraction) /
        static_cast<double>(runner_.total_iterations_));
    if (!progress_status_.ok()) cancelled_ = true;
  }

  void MultiplyCsrBand(int64_t first_chunk, int64_t end_chunk, int64_t first_vector) const {
    const kernels::Csr a = ToKernelView(layout_.a.view());
    int64_t overflow_index = kNoOverflow;
    multiply_({.x = x_ + first_vector * config_.x_value_bytes(),
               .y = y_ + first_vector * config_.y_value_bytes(),
               .y_stride = config_.vectors,
               .vectors = std::min(strip_width_, config_.vectors - first_vector),
               .use_prefetch = stalls_on_x_,
               .a = &a,
               .rows = {layout_.chunk_rows[first_chunk], layout_.chunk_rows[end_chunk]},
               .type = config_.x_type,
               .semiring = config_.semiring,
               .overflow_index = checks_sums_ ? &overflow_index : nullptr});
    if (overflow_index != kNoOverflow) runner_.RecordOverflow(overflow_index + first_vector);
  }

  // Calls the kernel for the chunks [first_chunk, end_chunk), one tile and one strip.
  void MultiplyBand(int64_t first_chunk, int64_t end_chunk, int64_t tile_index, int64_t strip) {
    if (!config_.needs_layout())
      return MultiplyCsrBand(first_chunk, end_chunk, strip * strip_width_);
    const Layout::Tile& tile = layout_.tiles[tile_index];
    const Layout::Tile::ChunkOffset& begin = tile.chunk_offsets[first_chunk];
    const Layout::Tile::ChunkOffset& end = tile.chunk_offsets[end_chunk];
    const int64_t cols = layout_.a.cols();
    const int64_t first_column = tile_index * config_.tile_width;
    const std::byte* const x_tile =
        x_ + strip * x_strip_stride_bytes_ + first_column * x_stride_bytes_;
    const int64_t x_tile_bytes =
        std::min(config_.tile_width, cols - first_column) * x_stride_bytes_;
    // The tile is prefetched only if the band has at least as many blocks as the tile has cache
    // lines. Otherwise many lines would go unused.
    const bool prefetches_tile =
        config_.tile_fits_l1 &&
        (end.step_byte - begin.step_byte) * kernels::kCacheLineBytes >= x_tile_bytes * block_bytes_;
    if (prefetches_tile) kernel_table_.prefetch_range(x_tile, x_tile_bytes);
    const bool is_finite =
        multiply_({.groups = tile.groups.data() + begin.group_word,
                   .groups_end = tile.groups.data() + end.group_word,
                   .steps = tile.steps.data() + begin.step_byte,
                   .steps_end = tile.steps.data() + end.step_byte,
                   .x = x_tile,
                   .y = y_ + strip * y_strip_stride_bytes_,
                   .y_stride = config_.vectors,
                   .vectors = std::min(strip_width_, config_.vectors - strip * strip_width_),
                   .accumulate = tile_index > 0,
                   .use_prefetch = stalls_on_x_ && !prefetches_tile});
    if (!is_finite) all_finite_ = false;
  }

  const SpMMRunner& runner_;
  const Layout& layout_;
  const SpMMConfig& config_;
  const kernels::spmm::KernelTable& kernel_table_;
  bool (*const multiply_)(const kernels::spmm::Task&);
  const int64_t strip_width_;
  const int64_t strip_count_;
  const int64_t block_bytes_;
  const int64_t x_stride_bytes_;
  const int64_t x_strip_stride_bytes_;  // The distance between the starts of consecutive strips.
  const int64_t y_strip_stride_bytes_;
  const std::byte* const x_;
  std::byte* const y_;
  const DenseEpilogue* const epilogue_;
  const bool checks_sums_;
  const bool stalls_on_x_;

  absl::Status progress_status_;  // Accessed only by the calling thread.
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> all_finite_ = true;
  std::atomic<int> next_partition_ = 0;

  std::mutex mutex_;
  std::condition_variable all_finished_;
  int finished_partitions_ = 0;  // Guarded by mutex_.
};

}  // namespace sparsewire::spmm
