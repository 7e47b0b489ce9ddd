// Builds kernels::ProductIndexMap: for each entry of C, the indices of the entries of A and B whose
// products (terms) it sums.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "core/runtime/cancellation.h"
#include "kernels/kernel_table.h"
#include "sparsewire/buffer.h"

namespace sparsewire {

// The arrays of the index map of one row block.
struct OwnedProductIndexMap {
  int64_t bytes() const;
  kernels::ProductIndexMap view() const { return {runs, terms.data(), targets.data()}; }

  std::vector<kernels::ProductIndexMap::Run> runs;
  Buffer<uint32_t> terms;
  Buffer<uint16_t> targets;
};

class ProductIndexMapBuilder {
 public:
  // Returns the builder's own memory, for blocks with up to `max_block_nnz` entries of C.
  static int64_t GetWorkingBytes(int64_t cols, int64_t max_block_nnz);

  // `c` is the pattern of A·B, or a subset of it. `args` and `context` must outlive the builder.
  ProductIndexMapBuilder(const kernels::SpGEMMArguments& args, const kernels::Csr& c,
                         int64_t max_block_nnz, const Context& context);

  // Counts the terms of each entry in `rows`, and returns the size in bytes of their map.
  absl::StatusOr<int64_t> ComputeLayout(kernels::RowRange rows);

  // Builds the map for the rows of the last ComputeLayout() call.
  absl::StatusOr<OwnedProductIndexMap> BuildMap();

 private:
  template <typename Visit>
  absl::Status ForEachTerm(const Visit& visit);

  // Returns a Run with the base indices and `a_bits` for the block's entries in [begin, end).
  kernels::ProductIndexMap::Run ComputeIndexRanges(int64_t begin, int64_t end) const;

  void ComputeChunkLayout(int64_t begin, int64_t end);

  const kernels::SpGEMMArguments& args_;
  kernels::Csr c_;
  CancellationPoller poller_;
  kernels::RowRange rows_;
  int64_t block_nnz_ = 0;
  uint32_t word_count_ = 0;
  std::vector<kernels::ProductIndexMap::Run> runs_;
  std::vector<kernels::ProductIndexMap::Run> chunks_;  // The ComputeIndexRanges() of each chunk.
  // For each column of the current row, 1 + its entry index in the block; otherwise 0.
  Buffer<uint32_t> entry_by_column_;
  Buffer<uint16_t> targets_;
  // For each entry, first its term count, and later the offset of its next term in the map.
  Buffer<uint32_t> positions_;
  Buffer<uint8_t> slice_widths_;  // For each entry, the width of its slice.
};

}  // namespace sparsewire
