// The SpGEMM operands on which kernels are timed: slices of A·A for generated graphs and meshes.
// Their structures vary widely, so that the fit can separate the cost features.
#pragma once

#include <cstdint>
#include <span>
#include <variant>

#include "sparsewire/spgemm.h"

namespace sparsewire {

// A random graph. With `skew` above 1, its degrees follow a power law.
struct GraphPattern {
  int64_t cols;
  int64_t mean_row_length;
  int skew = 1;           // A column is cols·u^skew for a uniform u, so low indices are hubs.
  int local_percent = 0;  // The entries that are instead within `band_width` of the diagonal.
  int64_t band_width = 0;
  bool shuffled = false;     // Hubs have scattered indices.
  int64_t run_length = 1;    // Each entry is replaced by this many consecutive columns.
  int64_t a_row_length = 0;  // If positive, the mean row length of A instead of that of B.
  int64_t b_rows = cols;     // Also the width of A.
};

// A grid of nodes, of which each is coupled to some of its neighbors.
struct MeshPattern {
  int64_t side;
  int dimensions;
  bool corners = true;     // Diagonal neighbors are candidates too.
  int edge_percent = 100;  // The candidates that are coupled.
  // This percentage of nodes exchange their index with one up to `swap_distance` higher.
  int swap_percent = 0;
  int64_t swap_distance = 0;
  int64_t node_size = 1;   // Rows and columns for each node.
  int fill_percent = 100;  // The entries that are present in the block of two coupled nodes.
};

// A must then be as wide as B.
inline constexpr int kMaskIsA = -1;

struct TuningCase {
  std::variant<GraphPattern, MeshPattern> pattern;
  int first_row_percent = 30;  // The position of A's rows among those of the pattern.
  // The mean row length of a uniformly random mask, or kMaskIsA, or 0 for no mask.
  int mask_row_length = 0;
};

std::span<const TuningCase> GetTuningCases();

// A has consecutive rows of the pattern, with about `product_count` scalar multiplications. B has
// only the rows that A indexes, and its others are empty. The type is f64.
Operands GenerateOperands(const TuningCase& tuning_case, int64_t product_count);

}  // namespace sparsewire
