// The numeric phase of a two-factor SpGEMM whose result pattern is known.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/spgemm/product_index_map.h"
#include "core/spgemm/worker.h"

namespace sparsewire {

// Each block uses the first applicable method: a ProductIndexMap, its kernel's multiply_numeric, or
// its full kernel.
class NumericPhase {
 public:
  // `pattern` is the sparsity pattern of the result of `prepared`.
  static absl::StatusOr<std::unique_ptr<const NumericPhase>> Make(PreparedOperands prepared,
                                                                  CsrMatrix pattern,
                                                                  const Context& context);

  NumericPhase(PreparedOperands prepared, CsrMatrix pattern);

  // The value arrays have the types of the prepared operands. `workspace` has workspace_bytes()
  // bytes.
  absl::Status Execute(const void* a, const void* b, const void* addend, MutableValues c,
                       std::byte* workspace, const Context& context,
                       ProgressRange progress_range) const;

  // Returns the cost model's speedup over the best scalar kernels. The model does not cover index
  // maps, whose products count with a speedup of 1.
  double ComputeModelledSpeedup(const Context& context) const;

  // Whether every block has an index map, as it would also have on the scalar backend.
  bool UsesOnlyIndexMaps() const;

  // Returns the time of a few blocks' index maps on the scalar backend, divided by their time on
  // the selected one. Uses the values that were analyzed. Requires UsesOnlyIndexMaps().
  absl::StatusOr<double> SampleSpeedup(const Context& context) const;

  const CsrMatrix& pattern() const { return pattern_; }
  const Schedule& schedule() const { return schedule_; }
  int threads() const { return threads_; }
  int64_t workspace_bytes() const;
  int64_t bytes() const;

 private:
  bool IsIndexMapFasterThanAnyKernel(const Block& block) const;
  bool IsIndexMapFaster(const Block& block) const;  // Than the block's own kernel.
  absl::Status BuildIndexMaps(const ThreadGroup& thread_group);
  absl::Status BuildTransposePermutation(const Context& context);
  bool HasIndexMap(size_t block) const {
    return !index_maps_.empty() && !index_maps_[block].runs.empty();
  }
  absl::Status ExecuteBlock(int64_t index, const kernels::SpGEMMArguments& args, bool is_b_finite,
                            Worker& worker, MutableValues c) const;

  PreparedOperands prepared_;
  CsrMatrix pattern_;
  Schedule schedule_;
  int threads_ = 1;
  std::optional<WorkerLayout> layout_;
  WorkerLayout::OutputOffsets block_output_;  // The output of a block that runs its full kernel.
  std::vector<OwnedProductIndexMap> index_maps_;  // Indexed by block, or empty.
  int64_t row_record_bytes_ = 0;    // In the workspace. Zero unless a kernel requires row records.
  bool requires_finite_b_ = false;  // Whether a block without an index map requires B to be finite.

  // If a block without an index map requires Bᵀ, the index in B of each entry of Bᵀ. Execute() then
  // gathers the new values of Bᵀ into the workspace, after the workers' memory.
  Buffer<int64_t> transpose_permutation_;
};

}  // namespace sparsewire
