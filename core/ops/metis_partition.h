// Graph partitioning by the METIS library.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "core/ops/graph.h"

namespace sparsewire {

// Returns the part of each vertex, from 0 to part_count − 1. METIS bisects recursively, so parts
// with close numbers are close in the graph. Thread-safe and cancellable, and changes
// neither the signal handlers nor the rand() state of the process.
absl::StatusOr<std::vector<int32_t>> PartitionWithMetis(const Graph& graph, int32_t part_count,
                                                        CancellationPoller& poller);

}  // namespace sparsewire
