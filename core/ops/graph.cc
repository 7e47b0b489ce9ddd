// Builds adjacency graphs and their induced subgraphs.
#include "core/ops/graph.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/base/status.h"
#include "core/matrix/transpose.h"

namespace sparsewire {

absl::StatusOr<Graph> BuildGraph(const CsrMatrix& matrix, CancellationPoller& poller) {
  ASSIGN_OR_RETURN(const CsrMatrix transposed, Transpose(matrix.Pattern(), poller));
  Graph graph;
  std::vector<int32_t>& adjacency = graph.adjacency;
  adjacency.reserve(2 * matrix.nnz());
  const auto finish_vertex = [&] {
    graph.offsets.push_back(static_cast<int32_t>(adjacency.size()));
    return poller.AddWork(1 + graph.degree(graph.vertex_count() - 1));
  };
  if (matrix.rows() == matrix.cols()) {
    for (int64_t row = 0; row < matrix.rows(); ++row) {
      std::ranges::set_union(matrix.columns_of(row), transposed.columns_of(row),
                             std::back_inserter(adjacency));
      adjacency.erase(std::remove(adjacency.begin() + graph.offsets.back(), adjacency.end(), row),
                      adjacency.end());
      RETURN_IF_ERROR(finish_vertex());
    }
    return graph;
  }
  for (const auto& [side, first_neighbor] : {std::pair(&matrix, matrix.rows()), {&transposed, 0}}) {
    for (int64_t row = 0; row < side->rows(); ++row) {
      for (const int32_t column : side->columns_of(row)) {
        adjacency.push_back(static_cast<int32_t>(first_neighbor + column));
      }
      RETURN_IF_ERROR(finish_vertex());
    }
  }
  return graph;
}

absl::StatusOr<Graph> ExtractSubgraph(const Graph& graph, std::span<const int32_t> vertices,
                                      CancellationPoller& poller) {
  constexpr int32_t kExcluded = -1;
  std::vector<int32_t> new_indices(graph.vertex_count(), kExcluded);
  for (int32_t i = 0; i < std::ssize(vertices); ++i) new_indices[vertices[i]] = i;
  Graph subgraph;
  for (const int32_t vertex : vertices) {
    for (const int32_t neighbor : graph.neighbors(vertex)) {
      if (new_indices[neighbor] != kExcluded) subgraph.adjacency.push_back(new_indices[neighbor]);
    }
    subgraph.offsets.push_back(static_cast<int32_t>(subgraph.adjacency.size()));
    RETURN_IF_ERROR(poller.AddWork(1 + graph.degree(vertex)));
  }
  return subgraph;
}

}  // namespace sparsewire
