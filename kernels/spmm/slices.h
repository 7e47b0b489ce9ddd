// SELL-C-σ SpMV (Kreutzer et al., 2014) with BCSR register blocking: the lanes hold blocks of A. It
// implements the policies `sliced`, `blocked` and `inner`.
//
// Workspace: none.
// Preconditions: the stream has the kernel's block size and lane count, is aligned to its values,
// and is followed by kStreamPrefetchBytes readable bytes. task.vectors is 1, every section has a
// step, and int32 sums cannot overflow.
#pragma once

#include <algorithm>
#include <cassert>

#include "kernels/spmm/common.h"
#include "kernels/spmm/copy.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA::dense {

// Brings the chunk's lines of x and y into the L1 cache, because the misses of a gather or scatter
// do not overlap. Unless task.accumulate, clears its rows of y. Returns its first group.
[[gnu::noinline]] inline const std::byte* BeginChunk(const spmm::Task& task,
                                                     const spmm::ChunkHeader& chunk,
                                                     int64_t y_value_bytes) {
  const auto* run = AddByteOffset<spmm::PrefetchRun>(&chunk, sizeof(chunk));
  const auto prefetch_runs = [&](const void* base, int64_t run_count) {
    for (const auto* const end = run + run_count; run != end; ++run) {
      PrefetchArray(AddByteOffset<std::byte>(base, run->offset), run->bytes);
    }
  };
  std::byte* const y = static_cast<std::byte*>(task.y) + chunk.first_row * y_value_bytes;
  prefetch_runs(task.x, chunk.x_run_count);
  prefetch_runs(y, chunk.y_run_count);
  // Empty rows belong to no group, and sequential stores fetch y faster than a scatter does.
  if (!task.accumulate) ClearValues(y, chunk.row_count * y_value_bytes);
  const auto* const first_group = reinterpret_cast<const std::byte*>(run);
  PrefetchRange(first_group, spmm::kStreamPrefetchBytes);
  return first_group;
}

// Adds the products of `step_count` steps to `sums`, one register for each row of a block, and
// advances `step`. One gather from x serves all rows, and one load of indices serves kCols gathers.
template <typename Index, int kCols, typename LaneOps, typename Input>
[[gnu::always_inline]] inline void MultiplySteps(const LaneOps& lanes, const Input* x,
                                                 const std::byte*& step, uint32_t step_count,
                                                 auto& first_sums, auto&... other_sums) {
  using T = typename LaneOps::Value;
  const int64_t index_bytes = spmm::GetIndexBytes(lanes.count(), sizeof(Index), sizeof(T));
  // The hardware prefetcher follows the stream only if its lines are first read in ascending order,
  // so the fences keep the compiler from reordering the loads.
  const auto load_values = [&] __attribute__((always_inline)) {
    if constexpr (LaneOps::kBlocksOnMiss) __atomic_signal_fence(__ATOMIC_SEQ_CST);
    const auto values = lanes.Load(AddByteOffset<T>(step, 0));
    if constexpr (LaneOps::kBlocksOnMiss) __atomic_signal_fence(__ATOMIC_SEQ_CST);
    step += lanes.count() * sizeof(T);
    return values;
  };
#pragma GCC unroll 1
  do {
    const auto indices = lanes.LoadIndices(x, AddByteOffset<Index>(step, 0));
    if constexpr (LaneOps::kBlocksOnMiss && sizeof...(other_sums) == 0) {
      // Scattered misses on x can displace the stream from the hardware prefetcher. It detects the
      // stream again from these loads, whose misses overlap. A step has about three lines.
      for (int line = 3; line > 0; --line) {
        PrefetchLine(step + spmm::kStreamPrefetchBytes - line * kCacheLineBytes);
      }
    }
    step += index_bytes;
#pragma GCC unroll 4
    for (int column = 0; column < kCols; ++column) {
      const auto first_values = load_values();  // Overlaps the conversion of the indices.
      const auto x_values = lanes.Gather(x + column, indices);
      first_sums = lanes.MultiplyAddPrefix(first_sums, first_values, x_values);
      ((other_sums = lanes.MultiplyAddPrefix(other_sums, load_values(), x_values)), ...);
    }
  } while (--step_count != 0);
}

// Multiplies the diagonal group whose row offset is at `cursor`, stores its rows of y, and advances
// `cursor`. Returns the sums.
template <typename LaneOps, typename Input, typename T = typename LaneOps::Value>
[[gnu::always_inline]] inline auto MultiplyDiagonals(const LaneOps& lanes, const Input* x,
                                                     T* chunk_y, const std::byte*& cursor,
                                                     int64_t step_count) {
  T* const y = chunk_y + *AddByteOffset<uint16_t>(cursor, 0) / sizeof(T);
  const auto* column = AddByteOffset<uint32_t>(cursor, sizeof(T));
  const T* values =
      AddByteOffset<T>(column, spmm::GetIndexBytes(step_count, sizeof(uint32_t), sizeof(T)));
  if (kInOrder) PrefetchArray(column, step_count);  // Keeps the first reads of lines in order.
  auto sums = lanes.MakeZero();
#pragma GCC unroll 1
  for (const uint32_t* const end = column + step_count; column != end; ++column) {
    const Input* const step_x = x + *column;
    const auto step_values = lanes.Load(values);
    sums = lanes.MultiplyAdd(sums, step_values, lanes.Load(step_x));
    values += lanes.count();
  }
  lanes.Store(y, sums);
  cursor = reinterpret_cast<const std::byte*>(values);
  return sums;
}

// y = A·x with kRows × kCols blocks.
template <typename T, int kRows, int kCols>
[[gnu::flatten]] bool MultiplySlices(const spmm::Task& task) {
  assert(task.vectors == 1 && task.steps <= task.steps_end);
  assert(reinterpret_cast<uintptr_t>(task.steps) % sizeof(T) == 0);
  const SliceLanes<T, kRows> all_lanes;
  const auto* const x = static_cast<const InputType<T>*>(task.x);
  const bool accumulate = task.accumulate;
  const std::byte* cursor = task.steps;
  T* chunk_y = nullptr;
  spmm::SectionHeader header;
  const auto load_header = [&] { header = *AddByteOffset<spmm::SectionHeader>(cursor, 0); };
  auto finite_check = all_lanes.MakeZero();
  auto lanes = all_lanes;  // Those of the group's first section.
  const auto multiply_group = [&](auto... sums) __attribute__((always_inline)) {
    const bool is_shared = header.is_shared;
    const auto* const row_offsets = AddByteOffset<uint16_t>(cursor, 0);
    cursor += spmm::GetIndexBytes(is_shared ? 1 : lanes.count(), sizeof(uint16_t), sizeof(T));
    if (accumulate && !is_shared) {
      const T* y = chunk_y;
      ((sums = lanes.GatherBytes(y++, row_offsets)), ...);
    }
    for (;; cursor += sizeof(header)) {
      assert(header.step_count > 0);
      const auto section_lanes = lanes.WithCount(header.lane_count);
      const auto* const section_x = x + header.first_column;
      if (header.is_wide) {
        MultiplySteps<uint32_t, kCols>(section_lanes, section_x, cursor, header.step_count,
                                       sums...);
      } else {
        MultiplySteps<uint16_t, kCols>(section_lanes, section_x, cursor, header.step_count,
                                       sums...);
      }
      const bool has_successor = header.has_successor;
      load_header();  // Now, because a load after the scatter would wait for it.
      if (!has_successor) break;
    }
    T* y = chunk_y;
    if (is_shared) {  // Reduce each register to one row of y.
      y += *row_offsets / sizeof(T);
      ((*y = lanes.ReduceSum(sums) + (accumulate ? *y : 0), ++y), ...);
    } else {  // Register r holds row r of every lane's block row.
      (lanes.ScatterBytes(y++, row_offsets, sums), ...);
    }
    finite_check = UpdateFiniteCheck</*kPreservesTail=*/true>(lanes, finite_check, sums...);
  };
  bool all_finite = true;
  while (cursor != task.steps_end) {
    const spmm::ChunkHeader& chunk = *AddByteOffset<spmm::ChunkHeader>(cursor, 0);
    cursor = BeginChunk(task, chunk, sizeof(T));
    chunk_y = static_cast<T*>(task.y) + chunk.first_row;
    load_header();
    finite_check = all_lanes.MakeZero();  // A call preserves no vector register.
    for (uint32_t remaining = chunk.group_count; remaining != 0; --remaining) {
      cursor += sizeof(header);
      if (kRows * kCols == 1 && header.is_diagonal) {
        const auto sums = MultiplyDiagonals(all_lanes, x, chunk_y, cursor, header.step_count);
        finite_check = UpdateFiniteCheck(all_lanes, finite_check, sums);
        load_header();
        continue;
      }
      lanes = all_lanes.WithCount(header.lane_count);
      CallWithValues<kRows>([&](int64_t) { return lanes.MakeZero(); }, multiply_group);
    }
    all_finite &= all_lanes.ReduceSum(finite_check) == 0;
  }
  return all_finite;
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA::dense
