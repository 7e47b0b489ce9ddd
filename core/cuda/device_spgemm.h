// SpGEMM on the device by expand-sort-compress, one block of rows at a time, and its selection.
#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "core/cuda/device_memory.h"
#include "sparsewire/spgemm.h"

namespace sparsewire::cuda {

// Discards the blocks of `stream`, and returns its compute and transfer time.
absl::StatusOr<double> TimeStream(ProductStream& stream);

// Returns that time for A·B on GetHostBackend().
absl::StatusOr<double> TimeHostSpGEMM(const CsrMatrix& a, const CsrMatrix& b, int threads = 0,
                                      const Context& context = {});

// The host holds one slice of a block at a time. A slice has at most the size of a CPU block, so
// WorkingBytes() bounds the host memory.
class DeviceSpGEMM final : public ProductStream {
 public:
  // Takes validated arguments of SpGEMM() for which MayUseDevice() is true. Returns null if the CPU
  // must compute the result.
  static absl::StatusOr<std::unique_ptr<DeviceSpGEMM>> TryStart(const Operands& operands,
                                                                const SpGEMMOptions& options,
                                                                const Context& context);

  // The arguments are valid, and pass CheckSpGEMM().
  DeviceSpGEMM(Runtime& runtime, const Operands& operands, SpGEMMOptions options, Context context);

  // Partitions the rows, uploads the operands and computes the first block. Returns false instead
  // if the backend is kAuto and the CPU is estimated to be faster.
  absl::StatusOr<bool> Start();

  Shape shape() const override;
  void SetBlockEncoder(BlockEncoder encoder) override { encoder_ = std::move(encoder); }
  absl::StatusOr<std::optional<RowBlock>> Next() override;
  const Report& report() const override { return report_; }

  // Computes the whole result, whose rows are sorted. Must not be combined with Next().
  absl::StatusOr<UnsortedProduct> Collect();

 private:
  struct Workspace {
    std::shared_ptr<const DeviceMatrix> a, b;
    DeviceArray<int64_t> product_offsets, result_offsets, row_ends;
    DeviceArray<uint64_t> keys, alternate_keys;
    DeviceArray<double> values, alternate_values;
  };

  absl::Status PartitionRows();
  double EstimateSpeedup() const;
  absl::Status CreateWorkspace();
  absl::Status ComputeBlock(const DeviceBlock& block);
  absl::StatusOr<RowBlock> DownloadSlice();
  absl::StatusOr<std::optional<RowBlock>> PullSlice();
  absl::Status FinishReport();

  Runtime& runtime_;
  CsrMatrix a_;
  CsrMatrix b_;
  SpGEMMOptions options_;
  Context context_;
  Report report_;
  double transfer_seconds_ = 0;
  BlockEncoder encoder_;
  std::optional<absl::Status> final_status_;  // Set when the stream has ended.

  std::vector<DeviceBlock> blocks_;
  int64_t max_nnz_ = 0;         // An upper bound on the entries of the result.
  int64_t max_row_length_ = 0;  // Of A.
  Workspace workspace_;
  size_t next_block_ = 0;

  // The result of the current block. Its entries are in the device arrays that the sort left
  // unused.
  ProductArrays result_{};
  Buffer<int64_t> row_ends_;  // Those from next_row_ on are relative to the block.
  int64_t next_row_ = 0;
  int64_t next_entry_ = 0;
  Buffer<int32_t> slice_columns_;
  ValueBuffer slice_values_;
};

}  // namespace sparsewire::cuda
