// Upper bounds on the partial sums of an integer product, which show in which types it is exact.
#pragma once

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "core/runtime/cancellation.h"
#include "sparsewire/csr_matrix.h"

namespace sparsewire {

// A bound below these is safe. They are half of each type's exact range, because the bounds are
// rounded.
inline constexpr double kSafeF64Bound = 0x1p52;
inline constexpr double kSafeI64Bound = 0x1p62;

// Returns the largest absolute value of the real `values`, or 1 if that is larger.
absl::StatusOr<double> GetMaxMagnitude(Values values, CancellationPoller& poller);

// The same for the values of `matrix`. A prepared matrix caches it.
absl::StatusOr<double> GetMaxMagnitude(const CsrMatrix& matrix, CancellationPoller& poller);

absl::StatusOr<int64_t> GetMaxRowLength(std::span<const int64_t> row_offsets,
                                        CancellationPoller& poller);

// Returns whether `a` has a row of at least `min_length` entries. It reads few row offsets.
bool HasLongRow(const CsrMatrix& a, int64_t min_length);

// Bounds every partial sum of `term_count` products of values with these largest magnitudes.
double BoundSums(Semiring semiring, double a_magnitude, double b_magnitude, int64_t term_count);

}  // namespace sparsewire
