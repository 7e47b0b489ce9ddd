// The SIMD primitives and small helpers that all SpMM kernels use.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/common/prefetch.h"
#include "kernels/common/unroll.h"
#include "kernels/simd/simd.h"
#include "kernels/spmm/format.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA::dense {

// The value type of X for the accumulator type T.
template <typename T>
using InputType = std::conditional_t<std::is_integral_v<T>, int8_t, T>;

template <typename T>
const T* AddByteOffset(const void* base, int64_t bytes) {
  return reinterpret_cast<const T*>(static_cast<const std::byte*>(base) + bytes);
}

// Returns check + 0 · first_row_sums, which stays zero while the sums are finite and becomes NaN
// otherwise. An Inf or NaN in X makes every row of a block non-finite, so one row is sufficient.
// With kPreservesTail, the lanes of `check` from lanes.count() on keep their values.
template <bool kPreservesTail = false, typename LaneOps, typename Vector = typename LaneOps::Vector>
Vector UpdateFiniteCheck(const LaneOps& lanes, Vector check, Vector first_row_sums,
                         auto... /*other_row_sums*/) {
  using T = typename LaneOps::Value;
  if constexpr (std::is_integral_v<T>) {
    return check;
  } else if constexpr (kPreservesTail) {
    return lanes.MultiplyAddPrefix(check, T{0}, first_row_sums);
  } else {
    return lanes.MultiplyAdd(check, T{0}, first_row_sums);
  }
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA::dense
