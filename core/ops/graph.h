// The adjacency graph of a sparse matrix, on which reorderings are computed.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/runtime/cancellation.h"
#include "sparsewire/csr_matrix.h"

namespace sparsewire {

// An undirected graph without self-loops, in CSR form. Each adjacency list is increasing.
struct Graph {
  int32_t vertex_count() const { return static_cast<int32_t>(offsets.size() - 1); }
  int32_t degree(int32_t vertex) const { return offsets[vertex + 1] - offsets[vertex]; }
  std::span<const int32_t> neighbors(int32_t vertex) const {
    return std::span(adjacency).subspan(offsets[vertex], degree(vertex));
  }

  std::vector<int32_t> offsets = {0};
  std::vector<int32_t> adjacency;
};

// Returns the graph of A + Aᵀ for a square matrix. Otherwise returns the bipartite graph in which
// row i is vertex i, and column j is vertex rows + j.
absl::StatusOr<Graph> BuildGraph(const CsrMatrix& matrix, CancellationPoller& poller);

// Returns the subgraph induced by the increasing `vertices`. Its vertex i is vertices[i].
absl::StatusOr<Graph> ExtractSubgraph(const Graph& graph, std::span<const int32_t> vertices,
                                      CancellationPoller& poller);

}  // namespace sparsewire
