// Writes the indices and values of A into the steps that kernels/spmm/format.h defines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/spmm/blocking.h"
#include "core/spmm/config.h"

namespace sparsewire::spmm {

// The zeroed steps that WriteBlocks() fills. In a shared group, consecutive blocks go to
// consecutive lanes; in a slice, they go to `first_lane` of consecutive steps.
struct BlockDestination {
  std::byte* first_step;
  std::span<const Section> sections;  // Each one after the first follows a SectionHeader.
  bool is_wide = true;                // The indices are uint32 instead of uint16.
  bool is_shared = true;
  int64_t first_lane = 0;
  int64_t first_column;  // The column of index 0.
};

class StepWriter {
 public:
  // `a` and `config` must outlive the writer.
  StepWriter(const CsrMatrix& a, const SpMMConfig& config)
      : a_(a), config_(config), index_scale_(config.uses_panels() ? config.GetXStrideBytes() : 1) {}

  // `block_columns` holds the blocks of the segment's chunk.
  void WriteBlocks(const Segment& segment, const int32_t* block_columns,
                   const BlockDestination& destination) const;

  // Writes the values of a diagonal group, whose step i starts at `first_row` and columns[i].
  void WriteDiagonals(int64_t first_row, std::span<const int32_t> columns,
                      std::byte* zeroed_values) const;

 private:
  template <typename Index, typename Input>
  void WriteTypedBlocks(const Segment& segment, std::span<const int32_t> blocks,
                        BlockDestination destination) const;

  const CsrMatrix& a_;
  const SpMMConfig& config_;
  const int64_t index_scale_;  // A stored index is a column times this.
};

}  // namespace sparsewire::spmm
