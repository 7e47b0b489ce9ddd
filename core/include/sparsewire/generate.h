// Generates synthetic matrices with common sparsity structures. Equal arguments give bitwise equal
// matrices on every platform.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "sparsewire/csr_matrix.h"

namespace sparsewire {

// The pattern does not depend on `type`. Random values are never zero: floats lie in (-1, 1) and
// are the same numbers in f32 and f64, and integers lie in [-8, 8].
struct GeneratorOptions {
  ValueType type = ValueType::kF64;
  uint64_t seed = 1;
};

// The Laplacian of a regular grid: -1 for each neighbour, and the neighbour count of an interior
// point on the diagonal.
struct Stencil {
  int64_t side = 200;    // Points along each axis.
  int dimensions = 2;    // 2 or 3.
  bool corners = false;  // Includes diagonal neighbours: 9 or 27 points instead of 5 or 7.
};

// An R-MAT power-law graph with the Graph500 probabilities. Each row samples its expected number of
// edges, and duplicate edges are merged. `first_row` and `rows` select a slice of the full matrix,
// which is generated in time proportional to the slice.
struct Rmat {
  int scale = 12;            // There are 2^scale vertices; at most 24.
  int64_t edge_factor = 16;  // The mean number of edges sampled per vertex.
  int64_t first_row = 0;
  int64_t rows = 0;  // 0 selects all rows from first_row to the end.
};

// `per_row` entries in each row, at uniformly random columns.
struct Uniform {
  int64_t rows = 1000;
  int64_t cols = 1000;
  int64_t per_row = 10;
};

// Dense square blocks at random positions of an aligned grid, truncated at the matrix boundary.
struct Blocks {
  int64_t rows = 1000;
  int64_t cols = 1000;
  int64_t block_size = 4;
  int64_t blocks_per_row = 5;
};

// The pattern of top-k attention: each query (row) keeps its k highest-scoring keys (columns). The
// score favours nearby keys, the first few keys, and globally popular keys. Time is O(rows × cols).
struct TopKAttention {
  int64_t rows = 512;
  int64_t cols = 512;
  int64_t k = 51;
};

// A Uniform matrix plus `dense_columns` evenly spaced dense columns, so that A·Aᵀ is dense.
struct DenseColumns {
  int64_t rows = 1000;
  int64_t cols = 1000;
  int64_t per_row = 5;
  int64_t dense_columns = 4;
};

// Returns INVALID_ARGUMENT, naming the parameter and its valid range, if one is out of range.
absl::StatusOr<CsrMatrix> Generate(const Stencil& stencil, const GeneratorOptions& options = {});
absl::StatusOr<CsrMatrix> Generate(const Rmat& rmat, const GeneratorOptions& options = {});
absl::StatusOr<CsrMatrix> Generate(const Uniform& uniform, const GeneratorOptions& options = {});
absl::StatusOr<CsrMatrix> Generate(const Blocks& blocks, const GeneratorOptions& options = {});
absl::StatusOr<CsrMatrix> Generate(const TopKAttention& attention,
                                   const GeneratorOptions& options = {});
absl::StatusOr<CsrMatrix> Generate(const DenseColumns& dense, const GeneratorOptions& options = {});

}  // namespace sparsewire
