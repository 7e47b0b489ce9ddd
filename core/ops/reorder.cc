// Computes a vertex ordering of a matrix's graph, and permutes the matrix by it.
#include "sparsewire/reorder.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <span>
#include <utility>

#include "core/base/random.h"
#include "core/base/status.h"
#include "core/matrix/column_sort.h"
#include "core/matrix/validate.h"
#include "core/ops/graph.h"
#include "core/ops/metis_partition.h"
#include "core/runtime/memory.h"

namespace sparsewire {
namespace {

// Element i is the original index of the vertex, row or column that moves to index i.
using Permutation = std::vector<int32_t>;

// With 16 vectors of f32, the rows of X that one part indexes fill half of a 32 KiB L1 cache.
constexpr int64_t kVerticesPerPart = 256;

// METIS partitions a graph of this size (vertices plus adjacency entries) in some tens of
// milliseconds on a workstation. Larger graphs are bisected one level at a time.
constexpr int64_t kMaxDirectPartitionSize = 200'000;

Permutation MakeIdentityPermutation(int64_t size) {
  Permutation order(size);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// A Fisher-Yates shuffle with a fixed seed.
absl::StatusOr<Permutation> MakeRandomPermutation(int64_t size, CancellationPoller& poller) {
  Permutation order = MakeIdentityPermutation(size);
  Random random(1, 0);
  RETURN_IF_ERROR(poller.ForEach(size - 1, [&](int64_t i) {
    std::swap(order[size - i - 1], order[random.NextBelow(size - i)]);
  }));
  return order;
}

// Sorts the increasing `vertices` by degree, stably. A hub's neighbors are radix-sorted, which
// takes linear time and can be cancelled.
absl::Status SortByDegree(const Graph& graph, std::span<int32_t> vertices,
                          CancellationPoller& poller) {
  constexpr int64_t kMinRadixSortSize = 4096;
  const int64_t count = std::ssize(vertices);
  if (count < kMinRadixSortSize) {
    std::ranges::sort(vertices, {},
                      [&](int32_t vertex) { return std::pair(graph.degree(vertex), vertex); });
    return absl::OkStatus();
  }
  const std::vector<int32_t> unsorted(vertices.begin(), vertices.end());
  std::vector<int32_t> degrees(count);
  RETURN_IF_ERROR(
      poller.ForEach(count, [&](int64_t i) { degrees[i] = graph.degree(unsorted[i]); }));
  ColumnSorter sorter;
  RETURN_IF_ERROR(sorter.Sort(degrees, {}, poller));
  return poller.ForEach(count, [&](int64_t i) { vertices[i] = unsorted[sorter.position(i)]; });
}

// Reverse Cuthill-McKee: a breadth-first search of each component that visits the neighbors of a
// vertex by increasing degree, reversed.
absl::StatusOr<Permutation> OrderByReverseCuthillMcKee(const Graph& graph,
                                                       CancellationPoller& poller) {
  std::vector<bool> visited(graph.vertex_count());
  Permutation order;  // Its unprocessed tail is the queue of the search.
  order.reserve(graph.vertex_count());
  const auto append_component = [&](int32_t root) -> absl::Status {
    visited[root] = true;
    order.push_back(root);
    for (size_t head = order.size() - 1; head < order.size(); ++head) {
      const size_t previous_size = order.size();
      for (const int32_t neighbor : graph.neighbors(order[head])) {
        if (!visited[neighbor]) order.push_back(neighbor);
        visited[neighbor] = true;
      }
      RETURN_IF_ERROR(SortByDegree(graph, std::span(order).subspan(previous_size), poller));
      RETURN_IF_ERROR(poller.AddWork(1 + graph.degree(order[head])));
    }
    return absl::OkStatus();
  };
  for (int32_t vertex = 0; vertex < graph.vertex_count(); ++vertex) {
    if (visited[vertex]) continue;
    // The first search only finds a pseudo-peripheral vertex: the last that it visits. A search
    // from there has many narrow levels, which gives a small bandwidth.
    const size_t component_begin = order.size();
    RETURN_IF_ERROR(append_component(vertex));
    const int32_t peripheral_vertex = order.back();
    for (; order.size() > component_begin; order.pop_back()) visited[order.back()] = false;
    RETURN_IF_ERROR(append_component(peripheral_vertex));
  }
  std::ranges::reverse(order);
  return order;
}

// Sorts the vertices by their part in a METIS partition. A large graph is bisected recursively
// here instead of inside METIS, which bounds the work between cancellation checks.
absl::StatusOr<Permutation> OrderByMetisPartition(const Graph& graph, CancellationPoller& poller) {
  Permutation order = MakeIdentityPermutation(graph.vertex_count());
  const auto part_count = static_cast<int32_t>(graph.vertex_count() / kVerticesPerPart);
  if (part_count < 2 || graph.adjacency.empty()) return order;
  const bool bisects = graph.vertex_count() + std::ssize(graph.adjacency) > kMaxDirectPartitionSize;
  ASSIGN_OR_RETURN(const std::vector<int32_t> vertex_parts,
                   PartitionWithMetis(graph, bisects ? 2 : part_count, poller));
  {
    ColumnSorter sorter;  // Stable, so the vertices of each part stay in increasing order.
    RETURN_IF_ERROR(sorter.Sort(vertex_parts, {}, poller));
    for (size_t i = 0; i < order.size(); ++i) order[i] = static_cast<int32_t>(sorter.position(i));
  }
  const auto first_part_size = static_cast<size_t>(std::ranges::count(vertex_parts, 0));
  if (!bisects || first_part_size == 0 || first_part_size == order.size()) return order;
  for (const std::span half :
       {std::span(order).first(first_part_size), std::span(order).subspan(first_part_size)}) {
    ASSIGN_OR_RETURN(const Graph subgraph, ExtractSubgraph(graph, half, poller));
    ASSIGN_OR_RETURN(Permutation half_order, OrderByMetisPartition(subgraph, poller));
    for (int32_t& vertex : half_order) vertex = half[vertex];
    std::ranges::copy(half_order, half.begin());
  }
  return order;
}

// Orders the vertices of BuildGraph(matrix).
absl::StatusOr<Permutation> OrderVertices(const CsrMatrix& matrix, Reorder reorder,
                                          CancellationPoller& poller) {
  const int64_t vertex_count = matrix.rows() + (matrix.rows() == matrix.cols() ? 0 : matrix.cols());
  switch (reorder) {
    case Reorder::kNone:
      return MakeIdentityPermutation(vertex_count);
    case Reorder::kRandom:
      return MakeRandomPermutation(vertex_count, poller);
    case Reorder::kBfs: {
      ASSIGN_OR_RETURN(const Graph graph, BuildGraph(matrix, poller));
      return OrderByReverseCuthillMcKee(graph, poller);
    }
    case Reorder::kMetis: {
      ASSIGN_OR_RETURN(const Graph graph, BuildGraph(matrix, poller));
      return OrderByMetisPartition(graph, poller);
    }
  }
  return InvalidArgument("reorder has the unknown value ", static_cast<int>(reorder));
}

absl::StatusOr<CsrMatrix> PermuteMatrix(const CsrMatrix& matrix, const Permutation& row_order,
                                        const Permutation& column_order, const Context& context) {
  CancellationPoller poller(context);
  std::vector<int32_t> new_columns(column_order.size());  // The inverse of column_order.
  RETURN_IF_ERROR(poller.ForEach(std::ssize(column_order), [&](int64_t i) {
    new_columns[column_order[i]] = static_cast<int32_t>(i);
  }));
  CsrArrays permuted(matrix.shape());
  const int64_t value_bytes = BytesPerValue(matrix.type());
  const auto* source_values = static_cast<const std::byte*>(matrix.values().data);
  auto* permuted_values = static_cast<std::byte*>(permuted.values.mutable_view().data);
  permuted.row_offsets[0] = 0;
  for (int64_t row = 0; row < matrix.rows(); ++row) {
    const std::span<const int32_t> columns = matrix.columns_of(row_order[row]);
    const int64_t offset = permuted.row_offsets[row];
    std::ranges::transform(columns, permuted.columns.data() + offset,
                           [&](int32_t column) { return new_columns[column]; });
    std::copy_n(source_values + matrix.row_offsets()[row_order[row]] * value_bytes,
                std::ssize(columns) * value_bytes, permuted_values + offset * value_bytes);
    permuted.row_offsets[row + 1] = offset + std::ssize(columns);
    RETURN_IF_ERROR(poller.AddWork(1 + std::ssize(columns)));
  }
  return Canonicalize(std::move(permuted), RowOrder::kUnsortedOrRepeated, "A", context);
}

}  // namespace

absl::StatusOr<Reordered> ReorderMatrix(const CsrMatrix& matrix, Reorder reorder,
                                        const Context& context) {
  // Each entry adds up to two adjacency entries to the graph, whose offsets have 32 bits.
  constexpr int64_t kMaxEntries = kMaxCols / 2;
  if (matrix.cols() > kMaxRows || matrix.nnz() > kMaxEntries) {
    return InvalidArgument("reorder supports at most ", kMaxRows, " columns and ", kMaxEntries,
                           " entries, but the matrix has ", matrix.cols(), " and ", matrix.nnz());
  }
  return CatchBadAlloc([&]() -> absl::StatusOr<Reordered> {
    CancellationPoller poller(context);
    ASSIGN_OR_RETURN(const Permutation order, OrderVertices(matrix, reorder, poller));
    Reordered result;
    for (const int32_t vertex : order) {
      if (vertex < matrix.rows()) {
        result.rows.push_back(vertex);
      } else {
        result.columns.push_back(static_cast<int32_t>(vertex - matrix.rows()));
      }
    }
    if (matrix.rows() == matrix.cols()) result.columns = result.rows;
    ASSIGN_OR_RETURN(result.matrix, PermuteMatrix(matrix, result.rows, result.columns, context));
    return result;
  });
}

int64_t ComputeBandwidth(const CsrMatrix& matrix) {
  int64_t bandwidth = 0;
  for (int64_t row = 0; row < matrix.rows(); ++row) {
    const std::span<const int32_t> columns = matrix.columns_of(row);
    if (columns.empty()) continue;
    bandwidth = std::max({bandwidth, row - columns.front(), columns.back() - row});
  }
  return bandwidth;
}

}  // namespace sparsewire
