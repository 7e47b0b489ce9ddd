// Row and column permutations that improve the memory locality of a sparse matrix.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "sparsewire/context.h"
#include "sparsewire/csr_matrix.h"
#include "sparsewire/names.h"

namespace sparsewire {

// `bfs` is reverse Cuthill-McKee. `metis` sorts the vertices by their part in a METIS partition.
// `random` is a seeded shuffle, which measures how much locality the original order has.
enum class Reorder : uint8_t { kNone, kRandom, kBfs, kMetis };

template <>
struct Names<Reorder> {
  static constexpr const char* kTypeName = "reordering";
  static constexpr std::array kNames = {"none", "random", "bfs", "metis"};
};

// Entry (i, j) of `matrix` is entry (rows[i], columns[j]) of the original.
struct Reordered {
  CsrMatrix matrix;
  std::vector<int32_t> rows;
  std::vector<int32_t> columns;
};

// Permutes `matrix`. A square matrix gets a symmetric permutation, computed from the graph of
// A + Aᵀ. A rectangular one gets separate row and column permutations, from its bipartite graph.
// They depend only on the sparsity pattern. context.on_progress can cancel the call.
absl::StatusOr<Reordered> ReorderMatrix(const CsrMatrix& matrix, Reorder reorder,
                                        const Context& context = {});

// Returns the maximum |i − j| over all entries (i, j).
int64_t ComputeBandwidth(const CsrMatrix& matrix);

}  // namespace sparsewire
