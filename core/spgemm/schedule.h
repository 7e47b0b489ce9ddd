// The schedule of an SpGEMM: its row blocks, their kernels, and the representations of B that those
// kernels require.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/spgemm/partition.h"
#include "core/spgemm/row_records.h"

namespace sparsewire {

// Returns kernel arguments with the sizes and types of `a` and `b`, and null arrays.
kernels::SpGEMMArguments MakeKernelArguments(const Shape& a, const Shape& b,
                                             const SpGEMMOptions& options, const Context& context);

class Schedule {
 public:
  // `prepared` must outlive the schedule. `options` restrict the candidate kernels. Kernels with
  // any of the KernelRequirement flags in `unmet_requirements` are excluded.
  static absl::StatusOr<Schedule> Make(const PreparedOperands& prepared,
                                       const SpGEMMOptions& options,
                                       const ThreadGroup& thread_group,
                                       unsigned unmet_requirements = 0);

  const kernels::SpGEMMArguments& args() const { return args_; }
  const std::vector<Block>& blocks() const { return partition_.blocks; }
  const kernels::IsaKernelTable& kernel_table() const { return *kernel_table_; }
  bool uses_prefetch_hints() const { return uses_prefetch_hints_; }

  // Whether any block's kernel has one of these KernelRequirement flags.
  bool Requires(unsigned requirements) const;

  // Replaces the kernel of a block by the scalar one with the same policy.
  void UseScalarKernel(size_t block_index);

  // Sets args().b_packed, unless it is set already.
  absl::Status PackB(const ThreadGroup& thread_group);

  // Adds the multiplication counts, the kernels and the selection reason to `report`.
  void AddToReport(Report& report) const;

  // Returns the cost model's speedup over the best scalar kernels, given the arguments of Make().
  double ComputeModelledSpeedup(const SpGEMMOptions& options, const Context& context) const;

  int64_t bytes() const;

 private:
  struct PackedRows {
    int64_t bytes() const {
      return rows.size() * int64_t{sizeof(kernels::PackedRow)} +
             words.size() * int64_t{sizeof(kernels::BitmapWord)};
    }

    Buffer<kernels::PackedRow> rows;
    Buffer<kernels::BitmapWord> words;
  };

  absl::StatusOr<PackedRows> BuildPackedRows(const ThreadGroup& thread_group) const;
  absl::Status AssignGeneralKernel(const SpGEMMOptions& options, const Context& context);
  void MarkClippedBlocks();

  const kernels::IsaKernelTable* kernel_table_ = nullptr;
  bool uses_prefetch_hints_ = false;
  const CsrMatrix* b_ = nullptr;
  kernels::SpGEMMArguments args_;
  Partition partition_;
  unsigned unmet_requirements_ = 0;
  std::string reason_;
  // A prepared B shares these three with its cache.
  std::shared_ptr<const PackedRows> packed_rows_;
  std::shared_ptr<const OwnedRowRecords> row_records_;
  CsrMatrix b_transposed_;
};

}  // namespace sparsewire
