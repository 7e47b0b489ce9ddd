// Divides segments into slices and shared groups, and lists the cache lines that they access.
#include "core/spmm/slice_planner.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

namespace sparsewire::spmm {
namespace {

using kernels::kCacheLineBytes;
using kernels::spmm::PrefetchRun;

// The cost of finishing a group, in steps: a reduction if it is shared, and otherwise a scatter.
constexpr int64_t kGroupOverheadSteps = 1;

// A section ends before its padding reaches this size, which takes about as long to read as another
// section takes to start.
constexpr int64_t kMaxSectionPaddingBytes = 128;

// A run includes a gap of this size, because a hardware prefetcher follows only consecutive lines.
constexpr int64_t kMaxRunGapBytes = kCacheLineBytes;

// Sorts by decreasing block_count, then by increasing row. Most segments are short, so a counting
// sort orders those, and a comparison sort orders only the first bucket, which holds the long ones.
void SortByBlockCount(std::span<Segment> segments, std::vector<Segment>& scratch) {
  constexpr int32_t kMinLongBlockCount = 64;
  const auto get_bucket = [](const Segment& segment) {
    return std::max(kMinLongBlockCount - segment.block_count, 0);
  };
  std::array<int32_t, kMinLongBlockCount + 2> offsets{};
  for (const Segment& segment : segments) ++offsets[get_bucket(segment) + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  scratch.assign(segments.begin(), segments.end());
  for (const Segment& segment : scratch) segments[offsets[get_bucket(segment)]++] = segment;
  std::ranges::sort(segments.first(offsets[0]), {}, [](const Segment& segment) {
    return std::pair(-segment.block_count, segment.row);
  });
}

// Appends the bytes [begin, end) to `runs`. Neither bound may decrease from one call to the next.
void AppendToRuns(int64_t begin, int64_t end, std::vector<PrefetchRun>& runs) {
  if (runs.empty() || begin > runs.back().offset + runs.back().bytes + kMaxRunGapBytes) {
    runs.push_back({.offset = static_cast<uint32_t>(begin)});
  }
  runs.back().bytes = static_cast<uint32_t>(end - runs.back().offset);
}

}  // namespace

SlicePlanner::SlicePlanner(const SpMMConfig& config, const CsrMatrix& a)
    : config_(config),
      shape_(a.shape()),
      lane_count_(config.GetBlocksPerStep()),
      log2_lane_count_(std::countr_zero(static_cast<uint64_t>(lane_count_))),
      kernel_table_(*GetKernelTable(config.descriptor.backend).spmm) {}

// Sorts the segments by length, and chooses for each whether it forms a shared group or starts a
// slice of lane_count_ segments. Dynamic programming minimizes the total number of steps:
// min_steps_[i] is the minimum for the segments from i on.
void SlicePlanner::SelectSharedSegments(std::span<Segment> segments, std::span<uint8_t> is_shared) {
  SortByBlockCount(segments, sort_scratch_);
  min_steps_.assign(segments.size() + lane_count_, 0);
  for (size_t i = segments.size(); i-- > 0;) {
    const int64_t steps_if_shared = CountSharedSteps(segments[i]) + min_steps_[i + 1];
    const int64_t steps_if_sliced = segments[i].block_count + min_steps_[i + lane_count_];
    is_shared[i] = static_cast<uint8_t>(steps_if_shared <= steps_if_sliced);
    min_steps_[i] = std::min(steps_if_shared, steps_if_sliced) + kGroupOverheadSteps;
  }
}

// Appends the sections of a group, whose `members` are sorted by decreasing length.
void SlicePlanner::AppendSections(std::span<const Segment> members, bool is_shared) {
  const int64_t block_bytes = config_.GetStepBytes() >> log2_lane_count_;
  const int64_t step_count = is_shared ? CountSharedSteps(members[0]) : members[0].block_count;
  int64_t used_lanes = std::ssize(members);
  int64_t padding_bytes = 0;
  for (int64_t step = 0; step < step_count; ++step) {
    if (!kernel_table_.has_variable_lane_count) {
      used_lanes = lane_count_;
    } else if (is_shared) {
      used_lanes = std::min(members[0].block_count - step * lane_count_, lane_count_);
    } else {
      while (members[used_lanes - 1].block_count <= step) --used_lanes;
    }
    if (step > 0) padding_bytes += (sections_.back().lane_count - used_lanes) * block_bytes;
    if (step == 0 || padding_bytes >= kMaxSectionPaddingBytes ||
        sections_.back().step_count == kernels::spmm::kMaxSectionSteps) {
      sections_.push_back({.step_count = 0, .lane_count = used_lanes});
      padding_bytes = 0;
    }
    ++sections_.back().step_count;
  }
}

void SlicePlanner::ListXRuns(std::span<const Segment> segments, const int32_t* block_columns,
                             int64_t first_column) {
  const int64_t value_bytes = config_.x_value_bytes();
  const int log2_line_values =
      std::countr_zero(static_cast<uint64_t>(kCacheLineBytes / value_bytes));
  // A direct-mapped filter removes most duplicates before the sort.
  std::array<uint32_t, 512> recent_lines;
  recent_lines.fill(UINT32_MAX);
  lines_.clear();
  for (const Segment& segment : segments) {
    for (const int32_t column :
         std::span(block_columns + segment.first_block, segment.block_count)) {
      const auto line = static_cast<uint32_t>(column - first_column) >> log2_line_values;
      if (std::exchange(recent_lines[line % recent_lines.size()], line) != line) {
        lines_.push_back(line);
      }
    }
  }
  std::ranges::sort(lines_);
  const int64_t end_byte = (shape_.cols - first_column) * value_bytes;
  for (const int64_t line : lines_) {
    AppendToRuns(line * kCacheLineBytes, std::min((line + 1) * kCacheLineBytes, end_byte), x_runs_);
  }
}

void SlicePlanner::ListYRuns(std::span<const Segment> segments, int64_t first_row) {
  const int64_t value_bytes = config_.y_value_bytes();
  const int block_rows = config_.kernel().block_rows;
  const int64_t end_byte = (shape_.rows - first_row) * value_bytes;
  for (const Segment& segment : segments) {
    const int64_t begin = (segment.y_row - first_row) * value_bytes;
    const int64_t end = (begin + block_rows * value_bytes + kCacheLineBytes - 1) & -kCacheLineBytes;
    AppendToRuns(begin & -kCacheLineBytes, std::min(end, end_byte), y_runs_);
  }
}

void SlicePlanner::PlanChunk(std::span<Segment> segments, const int32_t* block_columns,
                             int64_t first_row, int64_t tile_index) {
  groups_.clear();
  sections_.clear();
  x_runs_.clear();
  y_runs_.clear();
  if (segments.empty()) return;
  const int64_t tile_first_column = tile_index * config_.tile_width;
  if (kernel_table_.is_in_order) {
    // The runner prefetches a whole tile that fits the L1 cache, if a band has a block per line.
    const int64_t band_y_rows =
        config_.compacted_rows > 0
            ? CeilDiv(std::min(config_.band_rows, shape_.rows) * config_.compacted_rows,
                      shape_.rows)
            : config_.band_rows;
    const int64_t band_segments = std::ssize(segments) * CeilDiv(band_y_rows, config_.chunk_rows);
    if (!config_.tile_fits_l1 ||
        band_segments * kCacheLineBytes < config_.tile_width * config_.x_value_bytes()) {
      ListXRuns(segments, block_columns, tile_first_column);
    }
    if (tile_index > 0) ListYRuns(segments, first_row);  // The first tile clears y instead.
  }
  // A partial block row goes first, so that the zeros in its overlap overwrite no result.
  const size_t partial_count = segments.back().row + config_.kernel().block_rows > shape_.rows;
  std::rotate(segments.begin(), segments.end() - partial_count, segments.end());
  is_shared_.assign(segments.size(), 1);
  if (config_.kernel().lane_mapping == LaneMapping::kSlices) {
    SelectSharedSegments(segments.subspan(partial_count),
                         std::span(is_shared_).subspan(partial_count));
  }
  for (size_t i = 0; i < segments.size(); i += groups_.back().segments.size()) {
    const bool is_shared = is_shared_[i] != 0;
    const std::span members =
        segments.subspan(i, std::min<size_t>(is_shared ? 1 : lane_count_, segments.size() - i));
    int32_t min_column = INT32_MAX;
    int32_t max_column = 0;
    for (const Segment& segment : members) {
      const int32_t* const columns = block_columns + segment.first_block;
      min_column = std::min(min_column, columns[0]);
      max_column = std::max(max_column, columns[segment.block_count - 1]);
    }
    const int64_t first_section = std::ssize(sections_);
    AppendSections(members, is_shared);
    groups_.push_back({{.is_shared = is_shared,
                        .is_wide = max_column - min_column > UINT16_MAX,
                        .first_column = static_cast<uint32_t>(min_column - tile_first_column)},
                       members,
                       first_section,
                       std::ssize(sections_) - first_section});
  }
}

}  // namespace sparsewire::spmm
