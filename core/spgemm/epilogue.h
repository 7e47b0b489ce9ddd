// The epilogue of an SpGEMM: the row operators that run on a kernel's output while it is still in
// the cache. Their order is mask, similarity, triangle, αAB + βC, the triangle again if there is an
// addend, pruning and top-k. The rows are then stored or summed.
#pragma once

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "core/ops/reduce.h"
#include "core/ops/row_operator.h"
#include "core/spgemm/partition.h"

namespace sparsewire {

struct BlockOutcome {
  absl::Status status;
  int64_t nnz = 0;
  PartialSum sum;  // Set with SpGEMMOptions::sum, in which case no entries are written.
};

// Neither constructing nor applying an epilogue allocates.
class Epilogue {
 public:
  // `prepared` must outlive the epilogue. If not null, `addend_values` replaces the addend's
  // values.
  explicit Epilogue(const PreparedOperands& prepared, const void* addend_values = nullptr);

  // Whether all kernels can write directly to the result, or that of `block` can.
  bool IsIdentity() const { return operators_.empty() && IsPatternFilter(); }
  bool IsIdentity(const Block& block) const;

  // Whether it at most drops entries by their position.
  bool IsPatternFilter() const;

  bool UsesScratch() const;
  bool RequiresSortedRows() const;

  // Returns an upper bound on the number of entries that Apply() appends for `block`.
  int64_t GetResultCapacity(const Block& block) const;

  // Clears kernels::kOverflowFlag in the kernel's output `rows`, which start at `first_entry`.
  // Returns OUT_OF_RANGE for the first flagged entry that the mask and the triangle keep.
  absl::Status ClearOverflowFlags(const Block& block, const kernels::Output& rows,
                                  int64_t first_entry) const;

  // Transforms the kernel's output `rows`, which it overwrites, and appends it to `result`. `rows`,
  // and `scratch` if UsesScratch(), need capacity for block.max_nnz plus the addend's entries.
  BlockOutcome Apply(const Block& block, const kernels::Output& rows,
                     const kernels::Output& scratch, kernels::Output& result) const;

 private:
  bool IsAppliedByKernel(const RowOperator& row_operator, const Block& block) const;

  const PreparedOperands& prepared_;
  ValueType accumulator_type_;
  absl::InlinedVector<RowOperator, std::variant_size_v<RowOperator>> operators_;
};

// For memory bounds that are computed from shapes: whether `options` require an epilogue for any
// operands, and whether the epilogue uses a scratch buffer.
bool RequiresEpilogue(const SpGEMMOptions& options);
bool NeedsScratchBuffer(const SpGEMMOptions& options, bool has_addend);

// Sets args.diagonals, the thresholds and args.top_k, which let kernels omit entries that the
// epilogue would drop.
void SetKernelFilters(const PreparedOperands& prepared, kernels::SpGEMMArguments& args);

}  // namespace sparsewire
