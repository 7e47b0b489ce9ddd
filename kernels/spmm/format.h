// The storage format of the SpMM kernels, and their interface to core.
//
// Every kernel except `csr` reads a blocked, sliced ELLPACK format (SELL-C-σ with BCSR blocks):
//
//   block  block_rows × block_cols values of A, padded with zeros where A has no entry.
//   step   one block for each SIMD lane, or a single block for a panel kernel. It stores each
//          block's index, then the values, indexed [column][row][lane].
//   group  consecutive steps whose sums are accumulated in the same registers. In a slice, each
//          lane holds a different block row. In a shared group, all lanes work on one block row.
//
// A panel kernel reads two arrays. In `steps`, an index is a uint32 byte offset into X. `groups`
// has two words for each group: its step count and its first row.
//
// The single-vector kernels read one stream, which is a sequence of chunks:
//
//   chunk    a ChunkHeader, the PrefetchRuns of x, those of y, and the groups.
//   group    a SectionHeader, the uint16 byte offset of each block row from the chunk's first row
//            of y, and steps. An index is a column, relative to the header's first_column.
//   section  steps with the same lane count. Where rows end, a group may continue with another
//            SectionHeader and steps of fewer lanes, which saves their padding.
//
// A diagonal group holds consecutive rows, and each of its steps consecutive columns, so it needs
// no gather or scatter. It has one section, one row offset, each step's uint32 first column, and
// then the values. It occurs only with 1×1 blocks and a single tile.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>

#include "kernels/csr.h"
#include "sparsewire/types.h"

namespace sparsewire::kernels::spmm {

struct ChunkHeader {
  uint32_t first_row;
  uint32_t group_count;
  uint32_t x_run_count;
  uint16_t y_run_count;
  uint16_t row_count;
};

// Bytes of x or y that a chunk accesses, from the tile's first column or the chunk's first row.
struct PrefetchRun {
  uint32_t offset;
  uint32_t bytes;
};

struct SectionHeader {
  uint32_t step_count : 14;
  uint32_t is_shared : 1;
  uint32_t is_diagonal : 1;
  uint32_t is_wide : 1;        // The indices are uint32 instead of uint16.
  uint32_t has_successor : 1;  // The group has another section.
  uint32_t lane_count : 14;
  uint32_t first_column;
};

inline constexpr int64_t kMaxSectionSteps = (1 << 14) - 1;

// The single-vector kernels read this far ahead in their stream, so it must be padded.
inline constexpr int64_t kStreamPrefetchBytes = 704;

// Prefetch distances of the panel kernels. They read this far past their last group and step, so
// both arrays must be padded. kPrefetchSteps steps take longer than a DRAM access.
inline constexpr int64_t kPrefetchSteps = 48;
inline constexpr int64_t kPrefetchGroupWords = 32;

// Returns the size of `count` indices, padded to the alignment of the values that follow them.
constexpr int64_t GetIndexBytes(int64_t count, int64_t index_bytes, int64_t value_bytes) {
  return (count * index_bytes + value_bytes - 1) & -value_bytes;
}

// The arguments of one kernel call: consecutive groups, multiplied by one strip of vectors. The
// steps and Y have the accumulator type. So has X, except that it is int8 for int32 accumulators.
struct Task {
  const uint32_t* groups;  // Only for a panel kernel.
  const uint32_t* groups_end;
  const std::byte* steps;  // For a single-vector kernel, whole chunks of its stream.
  const std::byte* steps_end;
  const void* x;     // The base address for the indices in `steps`.
  void* y;           // Row 0 of the strip.
  int64_t y_stride;  // In values.
  int64_t vectors;
  bool accumulate;    // Add to Y instead of overwriting it.
  bool use_prefetch;  // The core would probably stall on loading the rows of X.

  // For LaneMapping::kCsr, instead of groups and steps. The values of `a` have the type of X.
  const Csr* a;
  RowRange rows;

  // For the general kernel. If `overflow_index` is set, i64 sums may overflow, and the kernel
  // lowers it to the index in `y` of each one that does.
  ValueType type;
  Semiring semiring;
  int64_t* overflow_index;
};

// Whether the kernels of KernelTable support operands of `type` and this kernel semiring.
constexpr bool HasSpecializedKernels(ValueType type, Semiring semiring) {
  return semiring == Semiring::kPlusTimes &&
         (type == ValueType::kF32 || type == ValueType::kF64 || type == ValueType::kI8);
}

// What a kernel assigns to its SIMD lanes.
enum class LaneMapping : uint8_t {
  kInnerProduct,  // Blocks of one block row. One vector per call; all groups are shared.
  kSlices,        // Different block rows. One vector per call; only long block rows are shared.
  kPanels,        // Different vectors. A step is one block; all groups are shared.
  kCsr,           // Entries of a row if there is one vector, else vectors. Any number per call.
};

// The instance of a kernel for one accumulator type.
struct TypedKernel {
  int64_t (*get_lane_count)();

  // Returns false if a padding zero may have been multiplied by an Inf or NaN, so that Y is wrong.
  bool (*multiply)(const Task& task);
};

struct Kernel {
  constexpr const TypedKernel& GetTypedKernel(ValueType accumulator_type) const {
    switch (accumulator_type) {
      case ValueType::kF32:
        return typed_kernels[0];
      case ValueType::kF64:
        return typed_kernels[1];
      case ValueType::kI32:
        return typed_kernels[2];
      default:
        break;  // See HasSpecializedKernels().
    }
    std::abort();
  }

  const char* policy;
  const char* summary;
  LaneMapping lane_mapping;
  int block_rows;
  int block_cols;
  std::array<TypedKernel, 3> typed_kernels;  // Indexed by GetTypedKernel().
};

// For i < row_count and j < width:
//   destination[i · destination_stride + j] = source[source_rows[i] · source_stride + j].
struct CopyArguments {
  const void* source;
  int64_t source_stride;
  const uint32_t* source_rows;  // Null means the identity. If set, both strides must equal `width`.
  void* destination;
  int64_t destination_stride;
  int64_t row_count;
  int64_t width;
};

// The SpMM kernels of one instruction set, and the helper passes over X and Y.
struct KernelTable {
  std::span<const Kernel> kernels;
  void (*copy_rows)(const CopyArguments& args, int64_t value_bytes);

  // Prefetches a range sequentially, which is several times as fast as missing on it at random.
  void (*prefetch_range)(const std::byte* memory, int64_t bytes);

  // Only an in-order core needs PrefetchRuns to overlap its misses.
  bool is_in_order;

  // Whether a section may have fewer lanes than TypedKernel::get_lane_count().
  bool has_variable_lane_count;
};

}  // namespace sparsewire::kernels::spmm
