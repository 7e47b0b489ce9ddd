// Conversion between CSR and block sparse row (BSR) format, whose entries are dense blocks.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sparsewire/dense_matrix.h"

namespace sparsewire {

struct BlockSize {
  int64_t rows = 1;
  int64_t cols = 1;
};

// Validates a BSR matrix and converts it. `pattern` has no values, and its entries are the blocks,
// which may be unsorted or repeated. `values` holds each block in row-major order, or is a pattern.
absl::StatusOr<CsrMatrix> ConvertFromBsr(const CsrView& pattern, BlockSize size, Values values,
                                         absl::string_view name);

struct BsrArrays {
  CsrArrays pattern;
  DenseMatrix blocks;  // One row for each entry of `pattern`.
};

// Converts a matrix that has values. Returns nullopt unless it consists of full blocks of `size`.
std::optional<BsrArrays> TryConvertToBsr(const CsrMatrix& matrix, BlockSize size);

}  // namespace sparsewire
