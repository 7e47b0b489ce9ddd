// Partitions the rows of an SpGEMM into blocks of about equal work. The partition depends only on
// the operands, so results do not depend on the thread count.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "core/dispatch/registry.h"
#include "core/matrix/block_limits.h"
#include "core/runtime/thread_group.h"
#include "core/spgemm/operands.h"

namespace sparsewire {

struct Block {
  kernels::RowRange rows;
  int64_t products = 0;         // The number of scalar multiplications.
  int64_t max_nnz = 0;          // An upper bound on the entries of A·B in these rows.
  KernelDescriptor descriptor;  // The selected kernel.
  bool is_clipped = false;      // Whether it skips the products outside the triangle.

  int64_t row_count() const { return rows.end - rows.begin; }
};

struct Partition {
  std::vector<Block> blocks;
  Buffer<int64_t> strip_products;  // Scalar multiplications in each strip of kStripRows rows.
  std::vector<kernels::Statistics> group_statistics;  // Cached by kernel selection.
};

// Returns an upper bound on the size of Partition::blocks. Shapes bound the multiplication count
// too loosely for this, so WorkingBytes() includes at most kPrereservedBlockListBytes of it.
int64_t GetMaxBlockListBytes(const kernels::SpGEMMArguments& args);
inline constexpr int64_t kPrereservedBlockListBytes = int64_t{1} << 20;

// Also sets the multiplication counts and strip maxima in `args`. Reserves block list memory above
// kPrereservedBlockListBytes through Context::admit.
absl::StatusOr<Partition> PartitionRows(const PreparedOperands& prepared,
                                        const kernels::IsaKernelTable& kernel_table,
                                        const ThreadGroup& thread_group,
                                        kernels::SpGEMMArguments& args);

// Returns the number of entries of `matrix` in `rows`, or 0 if there is no matrix.
int64_t CountEntries(const std::optional<CsrMatrix>& matrix, kernels::RowRange rows);

}  // namespace sparsewire
