// The conversion of an operand's values to those on which the kernels compute a semiring.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/runtime/cancellation.h"
#include "sparsewire/csr_matrix.h"

namespace sparsewire {

// The function that is applied to each value.
enum class ValueMap : uint8_t { kIdentity, kConjugate, kOne, kZero, kIsNonzero };

// An operand's position in A·B or A·B·third.
enum class OperandPosition : uint8_t { kFirst, kMiddle, kLast, kAddend };

// Returns the map with which SemiringTraits::kernel_semiring computes `semiring`.
ValueMap GetValueMap(Semiring semiring, OperandPosition position, bool conjugate = false);

// Whether MapValues() does more than copy.
bool NeedsConversion(ValueType from, ValueType to, ValueMap map);

// Writes the mapped values of `from`, which the type of `to` must be able to represent.
absl::Status MapValues(Values from, ValueMap map, MutableValues to, CancellationPoller& poller);

// Applies MapValues() to `matrix`. The result shares its pattern.
absl::StatusOr<CsrMatrix> ConvertMatrix(const CsrMatrix& matrix, ValueType type, ValueMap map,
                                        CancellationPoller& poller);

}  // namespace sparsewire
