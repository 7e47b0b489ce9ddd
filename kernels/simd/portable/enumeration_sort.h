// Sorting the products of one short row in registers, which only the RVV backend implements.
#pragma once

#include <cstdint>

#include "kernels/simd/scalar.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

inline constexpr bool kHasEnumerationSort = false;

// Writes the distinct columns of `list` in increasing order, with the sum of the `values` of each,
// and returns their number. It may read 4 columns past the list, and write kOutputPadding more
// entries than it returns. Returns 0 if `list`, which must not be empty, is too long or too wide.
template <typename S>
int64_t TryReduceRow(ColumnList /*list*/, const typename S::Sum* /*values*/,
                     uint32_t* /*to_columns*/, typename S::Sum* /*to_values*/) {
  return 0;
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
