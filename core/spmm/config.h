// The configuration of one SpMM: its kernel, cache blocking and loop order.
//
// Terms used in this directory (kernels/spmm/format.h defines block, step, section and group):
//   chunk    consecutive rows of A; the unit that is assigned to a thread
//   band     consecutive chunks that are multiplied by one tile of X before the next tile
//   tile     a range of columns of A, and the corresponding rows of X; a cache block
//   strip    a range of vectors, which are the columns of X and Y
//   segment  the blocks of one block row that lie in one tile
#pragma once

#include <cstdint>

#include "core/base/ceil_div.h"
#include "core/dispatch/registry.h"
#include "kernels/spmm/format.h"
#include "sparsewire/spmm.h"

namespace sparsewire::spmm {

// ThreadGroup measures work in SpGEMM's scalar multiplications, each of which costs about this many
// of SpMM's.
inline constexpr int64_t kProductsPerWorkUnit = 4;

// Whether an out-of-order core waits for rows of an X of `x_bytes`. It overlaps the cache misses
// within a row of A, but rarely those after the branch that ends the row. In other cases a prefetch
// only adds work.
inline bool StallsOutOfOrderCore(const Shape& a, int64_t x_bytes) {
  constexpr int64_t kMinXBytes = int64_t{4} << 20;
  constexpr int64_t kMaxMeanRowLength = 16;
  return x_bytes >= kMinXBytes && a.nnz <= kMaxMeanRowLength * a.rows;
}

using kernels::spmm::LaneMapping;

struct SpMMConfig {
  // Creates a configuration without cache blocking. `a` has the value type of X.
  SpMMConfig(const SpMMKernelDescriptor& kernel_descriptor, const CsrMatrix& a,
             int64_t vector_count);

  const kernels::spmm::Kernel& kernel() const { return *descriptor.kernel; }
  const kernels::spmm::TypedKernel& typed_kernel() const;
  bool is_general() const { return !kernels::spmm::HasSpecializedKernels(x_type, semiring); }
  bool uses_panels() const { return kernel().lane_mapping == LaneMapping::kPanels; }
  bool needs_layout() const { return kernel().lane_mapping != LaneMapping::kCsr; }
  int64_t x_value_bytes() const { return BytesPerValue(x_type); }
  int64_t y_value_bytes() const { return BytesPerValue(y_type); }

  int64_t GetBlocksPerStep() const { return uses_panels() ? 1 : typed_kernel().get_lane_count(); }
  int64_t GetStepBytes(int64_t block_count, int64_t index_bytes) const;
  // A panel kernel's indices have 4 bytes. Those of the others have 2, except in wide groups.
  int64_t GetStepBytes() const { return GetStepBytes(GetBlocksPerStep(), uses_panels() ? 4 : 2); }

  // Whether each lane holds a row of 1×1 blocks.
  bool is_sliced() const {
    return kernel().lane_mapping == LaneMapping::kSlices && kernel().block_rows == 1;
  }
  bool CanUseDiagonals(int64_t cols) const { return is_sliced() && tile_width >= cols; }

  // Returns the number of vectors in a strip, which is what one kernel call processes.
  int64_t GetStripWidth() const;
  int64_t GetStripCount() const { return CeilDiv(vectors, GetStripWidth()); }

  // Returns the size of one row of one strip of X.
  int64_t GetStripRowBytes() const { return GetStripWidth() * x_value_bytes(); }

  // Returns whether X is copied before each multiplication so that every strip is contiguous.
  bool PacksX() const {
    return GetStripCount() > 1 && (!uses_panels() || stationary == Stationary::kInput);
  }

  // Returns the distance between consecutive rows of X as the kernel reads it, after any packing.
  int64_t GetXStrideBytes() const {
    return (PacksX() ? GetStripWidth() : vectors) * x_value_bytes();
  }

  SpMMKernelDescriptor descriptor;
  ValueType x_type;  // Also the type of A in CSR form.
  ValueType y_type;  // The accumulator type, and the type of the values in a layout.
  int64_t vectors;
  int64_t tile_width;  // Columns of A in a tile.
  // A chunk ends at either limit. It is small enough to balance threads, and for its rows of Y to
  // stay in the L1 cache.
  int64_t chunk_rows = 48;
  int64_t chunk_entries = 8192;
  int64_t band_rows = 1;  // A band ends with the chunk that reaches this many rows.
  // If positive, the number of nonempty rows of A, and a chunk accumulates only those, in its first
  // rows of Y. Every tile then revisits fewer cache lines. chunk_rows counts nonempty rows.
  int64_t compacted_rows = 0;
  Stationary stationary = Stationary::kOutput;
  Semiring semiring = Semiring::kPlusTimes;  // A SemiringTraits::kernel_semiring.
  bool tile_fits_l1 = false;  // A tile of X fits the L1 cache, so it can be prefetched whole.
};

}  // namespace sparsewire::spmm
