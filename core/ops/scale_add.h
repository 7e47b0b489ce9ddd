// The row operators that compute αX ⊕ βC. An i64 value that overflows sets the block's status, and
// other integer blocks must be unable to overflow.
#pragma once

#include <complex>
#include <cstdint>

#include "core/ops/row_block.h"
#include "sparsewire/csr_matrix.h"

namespace sparsewire {

// Multiplies every value by `alpha`, converted to the block's type.
struct ScaleOperator {
  static constexpr bool kUsesScratch = false;
  static constexpr bool kRequiresSortedRows = false;
  static int64_t GetMaxOutputNnz(kernels::RowRange, int64_t input_nnz) { return input_nnz; }
  void Apply(MutableRowBlock& block) const;

  std::complex<double> alpha;
};

// Adds `beta` times the same rows of `addend`. The output pattern is the union of both patterns.
struct AddOperator {
  static constexpr bool kUsesScratch = true;
  static constexpr bool kRequiresSortedRows = true;
  int64_t GetMaxOutputNnz(kernels::RowRange rows, int64_t input_nnz) const {
    return input_nnz + addend.row_offsets[rows.end] - addend.row_offsets[rows.begin];
  }
  void Apply(MutableRowBlock& block) const;

  CsrView addend;             // Must be canonical, and have the block's value type.
  std::complex<double> beta;  // Must be 1 unless `add` is kPlus.
  AddOperation add = AddOperation::kPlus;
};

}  // namespace sparsewire
