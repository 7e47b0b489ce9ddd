// Converts a CSR matrix to the SpMM storage format, one chunk of rows at a time.
#include "core/spmm/layout.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "core/base/status.h"
#include "core/runtime/cancellation.h"
#include "core/runtime/memory.h"
#include "core/spmm/blocking.h"
#include "core/spmm/slice_planner.h"
#include "core/spmm/step_writer.h"

namespace sparsewire::spmm {
namespace {

using kernels::spmm::ChunkHeader;
using kernels::spmm::GetIndexBytes;
using kernels::spmm::SectionHeader;

// Block rows are sorted by length within a chunk, so a sliced chunk needs kMinSlicesPerChunk slices
// to bring equal lengths together, and may grow to kMaxChunkEntries to get them.
constexpr int64_t kMaxChunkEntries = 65536;
constexpr int64_t kMinSlicesPerChunk = 12;

// Bounds a chunk with compacted rows, whose empty rows count toward no other limit.
constexpr int64_t kMaxChunkRows = 8192;

// The `csr` kernel processes all vectors in one call, so its chunks shrink above this many.
constexpr int64_t kMaxVectorsForFullChunk = 128;

// A diagonal group of the current chunk.
struct DiagonalGroup {
  int64_t first_row;
  std::vector<int32_t> columns;  // The first column of each step.
};

class LayoutBuilder {
 public:
  LayoutBuilder(Layout& layout, const Context& context)
      : layout_(layout),
        a_(layout.a),
        config_(layout.config),
        context_(context),
        block_rows_(config_.kernel().block_rows),
        block_cols_(config_.kernel().block_cols),
        lane_count_(config_.GetBlocksPerStep()),
        uses_diagonals_(config_.CanUseDiagonals(a_.cols())),
        writer_(a_, config_),
        planner_(config_, a_),
        segments_by_tile_(layout.tiles.size()) {}

  absl::Status AppendAllChunks() {
    CancellationPoller poller(context_);
    for (int64_t first_row = 0; first_row < a_.rows(); first_row = layout_.chunk_rows.back()) {
      RETURN_IF_ERROR(poller.CheckCancelled());
      const int64_t end_row = FindChunkEnd(first_row);
      layout_.chunk_rows.push_back(end_row);
      layout_.chunk_entries.push_back(a_.row_offsets()[end_row]);
      FindSegments(first_row, end_row);
      if (config_.compacted_rows > 0) {
        layout_.chunk_nonempty_offsets.push_back(std::ssize(layout_.nonempty_rows));
        RETURN_IF_ERROR(ReserveBytes(y_row_count_ * sizeof(uint16_t) + sizeof(int64_t)));
      }
      for (int64_t tile_index = 0; tile_index < std::ssize(layout_.tiles); ++tile_index) {
        const int64_t previous_values = layout_.stored_values;
        Layout::Tile& tile = layout_.tiles[tile_index];
        tile.chunk_offsets.push_back(tile.chunk_offsets.back());
        RETURN_IF_ERROR(ReserveBytes(sizeof(Layout::Tile::ChunkOffset)));
        RETURN_IF_ERROR(config_.uses_panels() ? AppendPanelChunk(tile_index)
                                              : AppendSliceChunk(tile_index, first_row));
        segments_by_tile_[tile_index].clear();
        RETURN_IF_ERROR(poller.AddWork(1 + layout_.stored_values - previous_values));
      }
    }
    for (Layout::Tile& tile : layout_.tiles) RETURN_IF_ERROR(AppendPadding(tile));
    return absl::OkStatus();
  }

 private:
  // Returns the end row of the chunk that starts at `first_row`. A partial last block row stays in
  // the same chunk as the block row before it, because the two overlap.
  int64_t FindChunkEnd(int64_t first_row) const {
    const bool uses_slices = config_.kernel().lane_mapping == LaneMapping::kSlices;
    const int64_t min_rows = block_rows_ * (uses_slices ? kMinSlicesPerChunk * lane_count_ : 1);
    const std::span<const int64_t> offsets = a_.row_offsets();
    int64_t row_count = 0;
    for (int64_t end = first_row + block_rows_; end + block_rows_ <= a_.rows();
         end += block_rows_) {
      if (config_.compacted_rows == 0 || offsets[end] != offsets[end - 1]) row_count += block_rows_;
      const int64_t entry_count = offsets[end] - offsets[first_row];
      if (entry_count >= kMaxChunkEntries || end - first_row >= kMaxChunkRows) return end;
      if (row_count < min_rows) {
        if (row_count >= config_.chunk_rows) return end;
      } else if (!uses_diagonals_ || (row_count & (lane_count_ - 1)) == 0) {  // Whole groups.
        if (row_count >= config_.chunk_rows || entry_count >= config_.chunk_entries) return end;
      }
    }
    return a_.rows();
  }

  // Returns the first row of Y that the block row at `row` writes, and records a compacted row.
  int32_t AssignOutputRow(int64_t row, int64_t first_row) {
    // A partial block row is shifted up, so that it ends at the last row.
    if (config_.compacted_rows == 0)
      return static_cast<int32_t>(std::min(row, a_.rows() - block_rows_));
    layout_.nonempty_rows.push_back(static_cast<uint16_t>(row - first_row));
    return static_cast<int32_t>(first_row + y_row_count_++);
  }

  // Divides the chunk of rows [first_row, end_row) into diagonal groups and segments.
  void FindSegments(int64_t first_row, int64_t end_row) {
    const int64_t tile_width = config_.tile_width;
    block_columns_.clear();
    diagonal_groups_.clear();
    y_row_count_ = config_.compacted_rows > 0 ? 0 : end_row - first_row;
    for (int64_t row = first_row; row < end_row; row += block_rows_) {
      if (uses_diagonals_ && ((row - first_row) & (lane_count_ - 1)) == 0 &&
          row + lane_count_ <= end_row && FindDiagonals(a_, row, lane_count_, diagonal_columns_)) {
        diagonal_groups_.push_back({row, diagonal_columns_});
        row += lane_count_ - 1;
        continue;
      }
      const int64_t first_block = std::ssize(block_columns_);
      AppendBlockColumns(a_, row, std::min(row + block_rows_, end_row), block_cols_,
                         block_columns_);
      const int32_t* const chunk_begin = block_columns_.data();
      const int32_t* const row_begin = chunk_begin + first_block;
      const int32_t* const row_end = chunk_begin + block_columns_.size();
      if (row_begin == row_end && !config_.uses_panels()) continue;
      const int32_t y_row = AssignOutputRow(row, first_row);
      // A panel kernel initializes Y in the first tile, so every block row needs a segment there.
      // The other kernels clear Y first.
      if (config_.uses_panels() && (row_begin == row_end || *row_begin >= tile_width)) {
        segments_by_tile_[0].push_back({static_cast<int32_t>(row), y_row, 0, first_block});
      }
      for (const int32_t* begin = row_begin; begin != row_end;) {
        const int32_t* const end = FindTileEnd(begin, row_end, tile_width);
        const int64_t tile_index = *begin < tile_width ? 0 : *begin / tile_width;
        segments_by_tile_[tile_index].push_back({static_cast<int32_t>(row), y_row,
                                                 static_cast<int32_t>(end - begin),
                                                 begin - chunk_begin, begin != row_begin});
        begin = end;
      }
    }
  }

  // Extends the last chunk of `tile` by `bytes` zero bytes, and returns their address.
  absl::StatusOr<std::byte*> AllocateSteps(Layout::Tile& tile, int64_t bytes) {
    RETURN_IF_ERROR(ReserveBytes(bytes));
    const int64_t end = tile.chunk_offsets.back().step_byte += bytes;
    // Excess capacity is never written, so it is not resident and needs no reservation.
    if (end > tile.steps.size()) tile.steps.resize(2 * end);
    std::fill_n(tile.steps.data() + end - bytes, bytes, std::byte{0});
    return tile.steps.data() + end - bytes;
  }

  // Appends the current chunk's segments in one tile to that tile's groups and steps.
  absl::Status AppendPanelChunk(int64_t tile_index) {
    const std::vector<Segment>& segments = segments_by_tile_[tile_index];
    if (segments.empty()) return absl::OkStatus();
    Layout::Tile& tile = layout_.tiles[tile_index];
    int64_t step_count = 0;
    for (const Segment& segment : segments) step_count += segment.block_count;
    layout_.stored_values += step_count * block_rows_;
    RETURN_IF_ERROR(ReserveBytes(std::ssize(segments) * 2 * int64_t{sizeof(uint32_t)}));
    const int64_t step_bytes = config_.GetStepBytes();
    ASSIGN_OR_RETURN(std::byte * step, AllocateSteps(tile, step_count * step_bytes));
    const auto append_group = [&](const Segment& segment) {
      tile.groups.push_back(segment.block_count);
      tile.groups.push_back(segment.y_row);
      if (segment.block_count == 0) return;
      const Section section{.step_count = segment.block_count, .lane_count = 1};
      writer_.WriteBlocks(segment, block_columns_.data(),
                          {.first_step = step,
                           .sections = {&section, 1},
                           .first_column = tile_index * config_.tile_width});
      step += segment.block_count * step_bytes;
    };
    // A partial block row goes first, so that the zeros in its overlap overwrite no result.
    const bool has_partial = segments.back().y_row != segments.back().row;
    if (has_partial) append_group(segments.back());
    std::for_each(segments.begin(), segments.end() - has_partial, append_group);
    tile.chunk_offsets.back().group_word = std::ssize(tile.groups);
    return absl::OkStatus();
  }

  // Appends the current chunk's segments in one tile to that tile's stream.
  absl::Status AppendSliceChunk(int64_t tile_index, int64_t first_row) {
    std::vector<Segment>& segments = segments_by_tile_[tile_index];
    if (segments.empty() && tile_index > 0) return absl::OkStatus();  // The first tile clears y.
    planner_.PlanChunk(segments, block_columns_.data(), first_row, tile_index);
    const ChunkHeader header{
        .first_row = static_cast<uint32_t>(first_row),
        .group_count = static_cast<uint32_t>(diagonal_groups_.size() + planner_.groups().size()),
        .x_run_count = static_cast<uint32_t>(planner_.x_runs().size()),
        .y_run_count = static_cast<uint16_t>(planner_.y_runs().size()),
        .row_count = static_cast<uint16_t>(y_row_count_)};
    for (const std::span<const std::byte> bytes :
         {std::as_bytes(std::span<const ChunkHeader>(&header, 1)), std::as_bytes(planner_.x_runs()),
          std::as_bytes(planner_.y_runs())}) {
      ASSIGN_OR_RETURN(std::byte* const destination,
                       AllocateSteps(layout_.tiles[tile_index], std::ssize(bytes)));
      std::ranges::copy(bytes, destination);
    }
    for (const DiagonalGroup& group : diagonal_groups_) {
      RETURN_IF_ERROR(AppendDiagonalGroup(group, first_row));
    }
    for (const SlicePlanner::Group& group : planner_.groups()) {
      RETURN_IF_ERROR(AppendGroup(group, tile_index, first_row));
    }
    return absl::OkStatus();
  }

  absl::Status AppendDiagonalGroup(const DiagonalGroup& group, int64_t first_row) {
    const int64_t value_bytes = config_.y_value_bytes();
    const int64_t step_count = std::ssize(group.columns);
    const SectionHeader header{.step_count = static_cast<uint32_t>(step_count),
                               .is_diagonal = true};
    const auto row_offset = static_cast<uint16_t>((group.first_row - first_row) * value_bytes);
    const int64_t columns_offset = int64_t{sizeof(header)} + value_bytes;
    const int64_t values_offset =
        columns_offset + GetIndexBytes(step_count, sizeof(uint32_t), value_bytes);
    layout_.stored_values += step_count * lane_count_;
    ASSIGN_OR_RETURN(
        std::byte* const memory,
        AllocateSteps(layout_.tiles[0], values_offset + step_count * lane_count_ * value_bytes));
    std::memcpy(memory, &header, sizeof(header));
    std::memcpy(memory + sizeof(header), &row_offset, sizeof(row_offset));
    std::ranges::copy(std::as_bytes(std::span(group.columns)), memory + columns_offset);
    writer_.WriteDiagonals(group.first_row, group.columns, memory + values_offset);
    return absl::OkStatus();
  }

  absl::Status AppendGroup(const SlicePlanner::Group& group, int64_t tile_index,
                           int64_t first_row) {
    Layout::Tile& tile = layout_.tiles[tile_index];
    const std::span<const Section> sections = planner_.GetSections(group);
    SectionHeader header = group.header;
    const int64_t value_bytes = config_.y_value_bytes();
    const int64_t offset_count = header.is_shared ? 1 : sections[0].lane_count;
    const int64_t offset_bytes = GetIndexBytes(offset_count, sizeof(uint16_t), value_bytes);
    const int64_t group_begin = tile.chunk_offsets.back().step_byte;
    for (const Section& section : sections) {
      header.step_count = section.step_count;
      header.lane_count = section.lane_count;
      header.has_successor = &section != &sections.back();
      layout_.stored_values += section.step_count * section.lane_count * block_rows_ * block_cols_;
      const int64_t step_bytes = config_.GetStepBytes(section.lane_count, header.is_wide ? 4 : 2);
      const int64_t header_bytes = sizeof(header) + (&section == &sections[0] ? offset_bytes : 0);
      ASSIGN_OR_RETURN(std::byte* const memory,
                       AllocateSteps(tile, header_bytes + section.step_count * step_bytes));
      std::memcpy(memory, &header, sizeof(header));
    }
    std::byte* const row_offsets = tile.steps.data() + group_begin + sizeof(header);
    BlockDestination destination{
        .first_step = row_offsets + offset_bytes,
        .sections = sections,
        .is_wide = header.is_wide != 0,
        .is_shared = header.is_shared != 0,
        .first_column = tile_index * config_.tile_width + header.first_column};
    for (int64_t lane = 0; lane < offset_count; ++lane) {
      // With a fixed lane count, the unused lanes of the last slice repeat its last segment.
      const Segment& segment = group.segments[std::min(lane, std::ssize(group.segments) - 1)];
      reinterpret_cast<uint16_t*>(row_offsets)[lane] =
          static_cast<uint16_t>((segment.y_row - first_row) * value_bytes);
      destination.first_lane = lane;
      writer_.WriteBlocks(segment, block_columns_.data(), destination);
    }
    return absl::OkStatus();
  }

  // Appends the zeros that kernels read past the last group and step.
  absl::Status AppendPadding(Layout::Tile& tile) {
    const int64_t group_words = config_.uses_panels() ? kernels::spmm::kPrefetchGroupWords : 0;
    const int64_t padding_bytes = config_.uses_panels()
                                      ? (kernels::spmm::kPrefetchSteps + 1) * config_.GetStepBytes()
                                      : kernels::spmm::kStreamPrefetchBytes;
    tile.groups.resize(tile.groups.size() + group_words);
    tile.steps.resize(tile.chunk_offsets.back().step_byte + padding_bytes);
    std::fill_n(tile.steps.end() - padding_bytes, padding_bytes, std::byte{0});
    return ReserveBytes(padding_bytes + group_words * int64_t{sizeof(uint32_t)});
  }

  // Adds `bytes` to the layout's size. Reserves 1/16 more than needed, so that context.admit is not
  // called for every chunk.
  absl::Status ReserveBytes(int64_t bytes) {
    layout_.bytes += bytes;
    if (layout_.bytes <= reserved_bytes_) return absl::OkStatus();
    const int64_t target_bytes = layout_.bytes + layout_.bytes / 16;
    return ReserveMemory(context_, target_bytes - std::exchange(reserved_bytes_, target_bytes));
  }

  Layout& layout_;
  const CsrMatrix& a_;
  const SpMMConfig& config_;
  const Context& context_;
  const int block_rows_;
  const int block_cols_;
  const int64_t lane_count_;  // Blocks per step.
  const bool uses_diagonals_;
  const StepWriter writer_;
  SlicePlanner planner_;
  int64_t reserved_bytes_ = 0;

  // State of the current chunk.
  std::vector<int32_t> block_columns_;
  std::vector<std::vector<Segment>> segments_by_tile_;
  std::vector<DiagonalGroup> diagonal_groups_;
  std::vector<int32_t> diagonal_columns_;  // Scratch space.
  int64_t y_row_count_ = 0;                // The rows of Y that the kernel writes.
};

// Partitions the rows for the `csr` kernel into chunks of about equal work (entries plus rows), by
// binary search in the row offsets.
void PartitionCsrRows(Layout& layout) {
  const std::span<const int64_t> offsets = layout.a.row_offsets();
  const auto get_work_before = [&](const int64_t& offset) {
    const int64_t row = &offset - offsets.data();
    return offset + row;
  };
  const int64_t chunk_work =
      CeilDiv(layout.config.chunk_entries, CeilDiv(layout.config.vectors, kMaxVectorsForFullChunk));
  for (auto boundary = offsets.begin(); boundary != offsets.end() - 1;) {
    boundary = std::ranges::lower_bound(
        boundary, offsets.end() - 1, get_work_before(*boundary) + chunk_work, {}, get_work_before);
    layout.chunk_rows.push_back(boundary - offsets.begin());
    layout.chunk_entries.push_back(*boundary);
  }
}

// Moves y[i] to y[rows[i]], and clears the others of `row_count` values. `rows` must increase.
template <typename Word>
void ExpandInPlace(Word* y, std::span<const uint16_t> rows, int64_t row_count) {
  std::fill(y + rows.size(), y + row_count, 0);
  for (size_t i = rows.size(); i-- > 0;) y[rows[i]] = std::exchange(y[i], 0);
}

}  // namespace

void Layout::ExpandCompactedRows(int64_t chunk, std::byte* y) const {
  const std::span rows(nonempty_rows.data() + chunk_nonempty_offsets[chunk],
                       nonempty_rows.data() + chunk_nonempty_offsets[chunk + 1]);
  WithType(config.y_type, [&]<typename T>(T) {
    ExpandInPlace(reinterpret_cast<T*>(y) + chunk_rows[chunk], rows,
                  chunk_rows[chunk + 1] - chunk_rows[chunk]);
  });
}

absl::StatusOr<Layout> Layout::Build(const CsrMatrix& a, const SpMMConfig& config,
                                     const Context& context) {
  Layout layout{.a = a, .config = config};
  layout.tiles.resize(CeilDiv(a.cols(), config.tile_width));
  if (config.needs_layout()) {
    RETURN_IF_ERROR(LayoutBuilder(layout, context).AppendAllChunks());
  } else {
    PartitionCsrRows(layout);
    layout.stored_values = a.nnz();
    layout.bytes = layout.chunk_count() * 2 * int64_t{sizeof(int64_t)};
  }
  return layout;
}

}  // namespace sparsewire::spmm
