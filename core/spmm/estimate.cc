// Samples the fill of register blocks, and models the cache traffic of an SpMM configuration.
#include "core/spmm/estimate.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/spmm/blocking.h"

namespace sparsewire::spmm {
namespace {

using kernels::kCacheLineBytes;

// Fill is sampled in evenly spaced windows of rows; every block height divides kWindowRows. One
// window in 50 estimates it within a few percent, provided that the sample has kMinSampledWindows
// windows and kMinSampledEntries entries. A quarter of the windows is always enough.
constexpr int64_t kWindowRows = 12;
constexpr int64_t kWindowsPerSampledWindow = 50;
constexpr int64_t kMinSampledWindows = 4;
constexpr int64_t kMinSampledEntries = 8192;

// Bounds the sample of a matrix with very long rows.
constexpr int64_t kMaxSampledBlocksPerRow = 8192;

// The number of entries whose columns are run through the cache simulation.
constexpr int64_t kSimulatedEntries = 32768;

// The relative cost of a group that adds to Y, and so loads Y as well as storing it.
constexpr double kAccumulatingGroupCost = 1.5;

// A group stores all its rows at once, and a core has a limited number of outstanding misses. Each
// row after the first increases the cost of all rows by this fraction.
constexpr double kExtraRowMissPenalty = 0.08;

// A band starts each tile with this many misses that nothing overlaps, until the hardware
// prefetcher has detected the streams of steps, groups and X.
constexpr double kTileStartupMisses = 32;

// For a panel kernel, a tile of X counts as streamed only if each line has this many uses. With
// fewer, a row of Y is loaded and stored for nearly every block.
constexpr double kMinUsesPerPrefetchedLine = 2;

// Diagonal groups are sampled at this many positions. One takes this fraction of the time of a
// slice with as many steps.
constexpr int64_t kSampledDiagonalGroups = 32;
constexpr double kDiagonalGroupCost = 0.4;

double ToDouble(int64_t count) { return static_cast<double>(count); }

}  // namespace

double EstimateNanoseconds(const SpMMKernelDescriptor& descriptor, const WorkEstimate& work,
                           const MachineProfile& profile) {
  const Backend backend = descriptor.backend;
  return std::hypot(
      EstimateSpMMRowNanoseconds(profile, backend, GetInstructionRowName(descriptor),
                                 work.instructions),
      EstimateSpMMRowNanoseconds(profile, backend, GetTrafficRowName(descriptor), work.traffic));
}

const WorkEstimator::BlockSample& WorkEstimator::SampleBlocks(int block_rows, int block_cols) {
  const auto [entry, inserted] = block_samples_.try_emplace({block_rows, block_cols});
  BlockSample& sample = entry->second;
  if (!inserted) return sample;
  const int64_t window_count = CeilDiv(a_.rows(), kWindowRows);
  const int64_t windows_for_min_entries =
      std::min(window_count * kMinSampledEntries / a_.nnz(), window_count / 4);
  const int64_t sampled_windows =
      std::min(window_count, std::max({kMinSampledWindows, window_count / kWindowsPerSampledWindow,
                                       windows_for_min_entries}));
  for (int64_t i = 0; i < sampled_windows; ++i) {
    // The window in the middle of the i-th of `sampled_windows` equal intervals.
    const int64_t first_row = (2 * i + 1) * window_count / (2 * sampled_windows) * kWindowRows;
    const int64_t end_row = std::min(first_row + kWindowRows, a_.rows());
    for (int64_t row = first_row; row < end_row; row += block_rows) {
      const size_t previous_size = sample.block_columns.size();
      sample.entry_count +=
          ToDouble(AppendBlockColumns(a_, row, std::min(row + block_rows, end_row), block_cols,
                                      sample.block_columns, kMaxSampledBlocksPerRow));
      if (sample.block_columns.size() > previous_size) {
        sample.block_row_ends.push_back(sample.block_columns.size());
      }
    }
    sample.row_count += ToDouble(end_row - first_row);
  }
  return sample;
}

WorkEstimator::BlockCounts WorkEstimator::EstimateBlockCounts(const SpMMConfig& config) {
  const int block_rows = config.kernel().block_rows;
  const BlockSample& sample = SampleBlocks(block_rows, config.kernel().block_cols);
  const int64_t lane_count = config.GetBlocksPerStep();
  const double nnz = ToDouble(a_.nnz());
  // A panel kernel has a segment for every block row, even an empty one.
  const double min_segments = config.uses_panels() ? ToDouble(a_.rows()) / block_rows : 1;
  if (sample.entry_count == 0) return {nnz, min_segments, nnz / ToDouble(lane_count)};
  int64_t segment_count = 0;
  int64_t unused_lanes = 0;
  const int32_t* block = sample.block_columns.data();
  for (const size_t block_row_end : sample.block_row_ends) {
    for (const int32_t* const end = sample.block_columns.data() + block_row_end; block != end;) {
      const int32_t* const segment_begin = block;
      block = FindTileEnd(segment_begin, end, config.tile_width);
      ++segment_count;
      unused_lanes += -(block - segment_begin) & (lane_count - 1);  // Those of its last step.
    }
  }
  const double blocks = ToDouble(std::ssize(sample.block_columns)) * nnz / sample.entry_count;
  const double row_scale = ToDouble(a_.rows()) / sample.row_count;
  return {.blocks = blocks,
          .segments = std::max(ToDouble(segment_count) * row_scale, min_segments),
          .shared_steps = (blocks + ToDouble(unused_lanes) * row_scale) / ToDouble(lane_count)};
}

double WorkEstimator::EstimateCacheMisses(int64_t x_row_bytes, int64_t cache_bytes) {
  const auto [entry, inserted] = cache_misses_.try_emplace({x_row_bytes, cache_bytes});
  if (!inserted || a_.cols() * x_row_bytes <= cache_bytes) return entry->second;
  const auto count_rows_in = [&](int64_t bytes) {  // Rounded down to a power of two.
    return std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(bytes / x_row_bytes, 1)));
  };
  const int log2_rows_per_line = std::countr_zero(count_rows_in(kCacheLineBytes));
  std::vector<int32_t> tags(
      std::clamp<uint64_t>(count_rows_in(cache_bytes) >> log2_rows_per_line, 1, kSimulatedEntries),
      -1);
  const size_t set_mask = tags.size() - 1;
  const int64_t access_count = std::min(a_.nnz(), kSimulatedEntries);
  int64_t miss_count = 0;
  for (const int32_t column : a_.columns().subspan((a_.nnz() - access_count) / 2, access_count)) {
    const int32_t line = column >> log2_rows_per_line;
    miss_count += std::exchange(tags[line & set_mask], line) != line ? 1 : 0;
  }
  return entry->second = ToDouble(miss_count) / ToDouble(access_count) * ToDouble(a_.nnz());
}

double WorkEstimator::EstimateDiagonalFraction(const SpMMConfig& config) const {
  if (!config.CanUseDiagonals(a_.cols())) return 0;
  const int64_t lane_count = config.GetBlocksPerStep();
  const int64_t group_count = a_.rows() / lane_count;
  const int64_t sample_count = std::min(group_count, kSampledDiagonalGroups);
  std::vector<int32_t> columns;
  int64_t sampled_entries = 0;
  int64_t diagonal_entries = 0;
  for (int64_t i = 0; i < sample_count; ++i) {
    const int64_t row = (2 * i + 1) * group_count / (2 * sample_count) * lane_count;
    const int64_t entry_count = a_.row_offsets()[row + lane_count] - a_.row_offsets()[row];
    sampled_entries += entry_count;
    if (FindDiagonals(a_, row, lane_count, columns)) diagonal_entries += entry_count;
  }
  return ToDouble(diagonal_entries) / ToDouble(std::max<int64_t>(sampled_entries, 1));
}

kernels::CostFeatures WorkEstimator::EstimateTraffic(const SpMMConfig& config,
                                                     const BlockCounts& counts,
                                                     double layout_bytes) {
  // All quantities are cache lines for one strip, until the final scaling.
  const double rows = ToDouble(a_.rows());
  const double cols = ToDouble(a_.cols());
  const int64_t l2_bytes = kTilesInL2Cache * l1_bytes_;
  const double x_row_lines = ToDouble(config.GetStripRowBytes()) / kCacheLineBytes;
  const double y_row_lines =
      ToDouble(config.GetStripWidth() * config.y_value_bytes()) / kCacheLineBytes;
  const double bands = std::ceil(rows / ToDouble(config.band_rows));
  const double tiles = ToDouble(CeilDiv(a_.cols(), config.tile_width));

  // Traffic of A.
  double streamed = layout_bytes / kCacheLineBytes;
  double l1_misses = 0;
  double l2_misses = tiles > 1 ? std::min(bands * tiles, counts.segments) * kTileStartupMisses : 0;

  // Traffic of X.
  const double prefetched_lines = bands * cols * x_row_lines;
  if (config.tile_fits_l1 && tiles > 1 &&
      prefetched_lines * (config.uses_panels() ? kMinUsesPerPrefetchedLine : 1) <= counts.blocks) {
    streamed += prefetched_lines;
  } else {
    // Compulsory misses count as streamed: when there are few other misses, they are sequential.
    const double compulsory_misses = cols * x_row_lines;
    const auto estimate_capacity_misses = [&](int64_t cache_bytes) {
      const double row_misses = EstimateCacheMisses(config.GetStripRowBytes(), cache_bytes);
      return std::max(row_misses * std::max(x_row_lines, 1.0) - compulsory_misses, 0.0);
    };
    streamed += compulsory_misses;
    l1_misses += estimate_capacity_misses(l1_bytes_);
    l2_misses += estimate_capacity_misses(l2_bytes);
  }

  // Traffic of Y. With packed X, a strip of Y is written with a stride, which is not a stream.
  const int block_rows = config.kernel().block_rows;
  if (config.uses_panels() && config.PacksX() &&
      (a_.rows() + a_.cols()) * config.vectors * config.y_value_bytes() > l2_bytes) {
    l2_misses += rows * y_row_lines * (1 + kExtraRowMissPenalty * (block_rows - 1));
  } else {
    streamed += rows * y_row_lines;
  }
  // Each tile after the first revisits its rows of Y: at most all the lines of its band.
  const double y_rows = config.compacted_rows > 0 ? ToDouble(config.compacted_rows) : rows;
  const double revisited_rows = std::max(counts.segments * block_rows - y_rows, 0.0);
  // A single-vector kernel prefetches them in order.
  (config.uses_panels() ? l1_misses : streamed) +=
      std::min(revisited_rows * std::max(y_row_lines, 1.0), (tiles - 1) * y_rows * y_row_lines);

  const double strips = ToDouble(config.vectors) / ToDouble(config.GetStripWidth());
  return {streamed * strips, l1_misses * strips, l2_misses * strips};
}

WorkEstimate WorkEstimator::EstimateWork(const SpMMConfig& config) {
  const BlockCounts counts = EstimateBlockCounts(config);
  const kernels::spmm::Kernel& kernel = config.kernel();
  const bool uses_panels = config.uses_panels();
  const bool uses_slices = kernel.lane_mapping == LaneMapping::kSlices;
  const double lanes = ToDouble(config.GetBlocksPerStep());
  const double stored_steps = uses_slices ? counts.blocks / lanes : counts.shared_steps;
  const double diagonal_fraction = EstimateDiagonalFraction(config);
  const double layout_bytes = stored_steps * (ToDouble(config.GetStepBytes()) -
                                              diagonal_fraction * lanes * sizeof(uint16_t));
  const double relative_cost = std::lerp(1.0, kDiagonalGroupCost, diagonal_fraction);
  const double steps = stored_steps * relative_cost;
  const double groups = counts.segments / (uses_slices ? lanes : 1) * relative_cost *
                        (config.tile_width < a_.cols() ? kAccumulatingGroupCost : 1);
  const double passes_over_a =
      ToDouble(uses_panels ? CeilDiv(config.vectors, config.typed_kernel().get_lane_count())
                           : config.vectors);
  const double total_width =
      ToDouble(config.vectors) *
      (uses_panels ? ToDouble(config.y_value_bytes()) / kCacheLineBytes : lanes);
  const double prefetching_steps = uses_panels && !config.tile_fits_l1 ? steps * passes_over_a : 0;
  const double f64_steps = !uses_panels && config.y_type == ValueType::kF64 ? steps : 0;
  return {.instructions = {steps * passes_over_a, groups * passes_over_a, steps * total_width,
                           groups * total_width, prefetching_steps, f64_steps * passes_over_a},
          .traffic = EstimateTraffic(config, counts, layout_bytes),
          .fill = counts.blocks * kernel.block_rows * kernel.block_cols / ToDouble(a_.nnz())};
}

}  // namespace sparsewire::spmm
