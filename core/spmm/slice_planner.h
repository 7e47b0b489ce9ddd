// Plans the stream of a single-vector kernel for one chunk and tile: its groups, and the cache
// lines to prefetch. kernels/spmm/format.h defines the stream.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/spmm/blocking.h"
#include "core/spmm/config.h"

namespace sparsewire::spmm {

class SlicePlanner {
 public:
  struct Group {
    kernels::spmm::SectionHeader header;  // Without the fields that differ between its sections.
    std::span<const Segment> segments;    // One if the group is shared, else at most one per lane.
    int64_t first_section;
    int64_t section_count;
  };

  // `config` must outlive the planner.
  SlicePlanner(const SpMMConfig& config, const CsrMatrix& a);

  // Reorders `segments`, which are sorted by row, and replaces the plan by one for them.
  // `block_columns` holds their blocks. The chunk starts at `first_row`.
  void PlanChunk(std::span<Segment> segments, const int32_t* block_columns, int64_t first_row,
                 int64_t tile_index);

  std::span<const Group> groups() const { return groups_; }
  std::span<const Section> GetSections(const Group& group) const {
    return std::span(sections_).subspan(group.first_section, group.section_count);
  }
  std::span<const kernels::spmm::PrefetchRun> x_runs() const { return x_runs_; }
  std::span<const kernels::spmm::PrefetchRun> y_runs() const { return y_runs_; }

 private:
  void SelectSharedSegments(std::span<Segment> segments, std::span<uint8_t> is_shared);
  void AppendSections(std::span<const Segment> members, bool is_shared);
  void ListXRuns(std::span<const Segment> segments, const int32_t* block_columns,
                 int64_t first_column);
  void ListYRuns(std::span<const Segment> segments, int64_t first_row);

  // Returns the number of steps of a shared group that holds only `segment`.
  int64_t CountSharedSteps(const Segment& segment) const {
    return (segment.block_count + lane_count_ - 1) >> log2_lane_count_;
  }

  const SpMMConfig& config_;
  const Shape shape_;
  const int64_t lane_count_;  // A power of two.
  const int log2_lane_count_;
  const kernels::spmm::KernelTable& kernel_table_;

  std::vector<Group> groups_;
  std::vector<Section> sections_;
  std::vector<kernels::spmm::PrefetchRun> x_runs_;
  std::vector<kernels::spmm::PrefetchRun> y_runs_;

  // Scratch space.
  std::vector<uint8_t> is_shared_;
  std::vector<int64_t> min_steps_;
  std::vector<Segment> sort_scratch_;
  std::vector<uint32_t> lines_;
};

}  // namespace sparsewire::spmm
