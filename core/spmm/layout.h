// A matrix in the storage format of the SpMM kernels, which kernels/spmm/format.h defines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "core/spmm/config.h"
#include "sparsewire/context.h"
#include "sparsewire/csr_matrix.h"

namespace sparsewire::spmm {

// The rows are partitioned into chunks and the columns into tiles. Neither partition depends on the
// thread count, so the summation order does not either. For the `csr` kernel, only the chunks are
// computed.
struct Layout {
  // The groups and steps of one tile, chunk after chunk.
  struct Tile {
    struct ChunkOffset {
      int64_t group_word = 0;  // An index into `groups`.
      int64_t step_byte = 0;   // An index into `steps`.
    };

    std::vector<uint32_t> groups;
    Buffer<std::byte> steps;
    std::vector<ChunkOffset> chunk_offsets = {{}};  // One for each chunk, then the end.
  };

  // `a` must have the type config.x_type, and be at least as large as the kernel's register block.
  // Reserves memory through context.admit as the layout grows.
  static absl::StatusOr<Layout> Build(const CsrMatrix& a, const SpMMConfig& config,
                                      const Context& context);

  int64_t chunk_count() const { return std::ssize(chunk_rows) - 1; }

  // With config.compacted_rows, moves the sums of `chunk` to their rows of the vector `y`, and
  // clears its other rows.
  void ExpandCompactedRows(int64_t chunk, std::byte* y) const;

  CsrMatrix a;
  SpMMConfig config;
  std::vector<int64_t> chunk_rows = {0};     // The first row of each chunk, then a.rows().
  std::vector<int64_t> chunk_entries = {0};  // The first entry of each chunk, then a.nnz().
  std::vector<Tile> tiles;
  // Only with config.compacted_rows: the nonempty rows, relative to their chunk's first row, and
  // the range of each chunk in that list.
  std::vector<uint16_t> nonempty_rows;
  std::vector<int64_t> chunk_nonempty_offsets = {0};
  int64_t stored_values = 0;  // Including padding zeros.
  int64_t bytes = 0;          // Excluding `a`.
};

}  // namespace sparsewire::spmm
