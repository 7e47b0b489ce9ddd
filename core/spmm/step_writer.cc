// Implements StepWriter for each value type that has layouts.
#include "core/spmm/step_writer.h"

#include <algorithm>
#include <type_traits>

namespace sparsewire::spmm {
namespace {

// The type in which a layout stores values of type Input.
template <typename Input>
using StoredValue = std::conditional_t<std::is_integral_v<Input>, int32_t, Input>;

void WithLayoutType(ValueType type, const auto& function) {
  WithType(type, [&]<typename Input>(Input input) {
    if constexpr (kernels::spmm::HasSpecializedKernels(kTypeOf<Input>, Semiring::kPlusTimes)) {
      function(input);
    }
  });
}

}  // namespace

template <typename Index, typename Input>
void StepWriter::WriteTypedBlocks(const Segment& segment, std::span<const int32_t> blocks,
                                  const BlockDestination destination) const {
  using Value = StoredValue<Input>;
  // A store through a byte pointer may alias any member, so the loops read local copies.
  const int64_t block_rows = config_.kernel().block_rows;
  const int64_t block_cols = config_.kernel().block_cols;
  const int64_t index_scale = index_scale_;
  // Calls write_block(column, its index, its first value, the distance between its values).
  const auto for_each_block = [&](const auto& write_block) {
    auto block = blocks.begin();
    std::byte* step = destination.first_step;
    for (const auto [step_count, lane_count] : destination.sections) {
      const int64_t index_bytes =
          kernels::spmm::GetIndexBytes(lane_count, sizeof(Index), sizeof(Value));
      const int64_t step_bytes =
          index_bytes + lane_count * block_rows * block_cols * int64_t{sizeof(Value)};
      const int64_t end_lane = destination.is_shared ? lane_count : destination.first_lane + 1;
      int64_t lane = destination.first_lane;
      for (const std::byte* const end = step + step_count * step_bytes; step != end;) {
        write_block(*block, reinterpret_cast<Index*>(step) + lane,
                    reinterpret_cast<Value*>(step + index_bytes) + lane, lane_count);
        if (++block == blocks.end()) return;
        if (++lane < end_lane) continue;
        lane = destination.first_lane;
        step += step_bytes;
      }
      step += sizeof(kernels::spmm::SectionHeader);
    }
  };
  const auto write_index = [&](int64_t column, Index* index, auto... /*values*/) {
    *index = static_cast<Index>((column - destination.first_column) * index_scale);
  };
  const bool is_one_entry = block_rows * block_cols == 1;
  if (!is_one_entry) for_each_block(write_index);
  // A block that was shifted left may overlap the last block of the previous tile, which already
  // holds the entries in the overlap.
  const int64_t first_column = segment.has_predecessor
                                   ? std::max<int64_t>(blocks[0], blocks.data()[-1] + block_cols)
                                   : blocks[0];
  const int64_t first_row = std::min<int64_t>(segment.row, a_.rows() - block_rows);
  const int32_t* const columns = a_.columns().data();
  for (int64_t row = segment.row; row < first_row + block_rows; ++row) {
    const int32_t* const end = columns + a_.row_offsets()[row + 1];
    const int32_t* entry = columns + a_.row_offsets()[row];
    if (segment.has_predecessor) entry = std::lower_bound(entry, end, first_column);
    const Input* value = a_.values().as<Input>().data() + (entry - columns);
    if (is_one_entry) {
      return for_each_block([&](int64_t column, Index* index, Value* values, int64_t) {
        write_index(column, index);
        *values = *value++;
      });
    }
    for_each_block([&](int64_t column, Index*, Value* values, int64_t stride) {
      for (; entry != end && *entry < column + block_cols; ++entry) {
        values[((*entry - column) * block_rows + row - first_row) * stride] = *value++;
      }
    });
  }
}

void StepWriter::WriteBlocks(const Segment& segment, const int32_t* block_columns,
                             const BlockDestination& destination) const {
  const std::span blocks(block_columns + segment.first_block, segment.block_count);
  WithLayoutType(config_.x_type, [&]<typename Input>(Input) {
    if (destination.is_wide) return WriteTypedBlocks<uint32_t, Input>(segment, blocks, destination);
    WriteTypedBlocks<uint16_t, Input>(segment, blocks, destination);
  });
}

void StepWriter::WriteDiagonals(int64_t first_row, std::span<const int32_t> columns,
                                std::byte* zeroed_values) const {
  const int64_t lane_count = config_.GetBlocksPerStep();
  WithLayoutType(config_.x_type, [&]<typename Input>(Input) {
    auto* const values = reinterpret_cast<StoredValue<Input>*>(zeroed_values);
    const Input* value = a_.values().as<Input>().data() + a_.row_offsets()[first_row];
    for (int64_t lane = 0; lane < lane_count; ++lane) {
      int64_t step = 0;
      for (const int32_t column : a_.columns_of(first_row + lane)) {
        while (columns[step] + lane != column) ++step;
        values[step * lane_count + lane] = *value++;
      }
    }
  });
}

}  // namespace sparsewire::spmm
