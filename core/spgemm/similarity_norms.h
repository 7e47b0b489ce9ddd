// The norms of the rows of A and the columns of B, which SpGEMMOptions::similarity divides by.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>

#include "absl/status/statusor.h"
#include "core/runtime/cancellation.h"
#include "sparsewire/spgemm.h"

namespace sparsewire {

// Describes each row, or each column, of one matrix.
struct VectorNorms {
  int64_t bytes() const { return (scales.size() + squares.size()) * int64_t{sizeof(double)}; }

  Buffer<double> scales;   // The powers of two that multiply the vectors. Only for the cosine.
  Buffer<double> squares;  // The squared norms after that. NaN if a value is not finite.
  double min_positive_square = std::numeric_limits<double>::infinity();
};

struct SimilarityNorms {
  // `operands` must be transposed, and converted to f32 or f64. For the cosine, scales the rows of
  // A and the columns of B to norms near 1. That is exact, prevents overflow and underflow, and
  // lets the kernels apply a threshold. A prepared B caches all that is derived from it.
  static absl::StatusOr<SimilarityNorms> Make(Operands& operands, const SpGEMMOptions& options,
                                              CancellationPoller& poller);

  // Returns an upper bound on the memory that Make() allocates.
  static int64_t GetMaxBytes(const Shape& a, const Shape& b, Similarity similarity);

  std::shared_ptr<const VectorNorms> rows;
  std::shared_ptr<const VectorNorms> columns;
  // See kernels::SpGEMMArguments::row_thresholds. Null unless options.threshold gives useful ones.
  std::shared_ptr<const Buffer<double>> row_thresholds;
};

}  // namespace sparsewire
