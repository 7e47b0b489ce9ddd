// Identifies a matrix in a saved run.
#pragma once

#include <string>

#include "sparsewire/csr_matrix.h"

namespace sparsewire::internal {

// Returns the shape, the type and a checksum of the arrays, as in "2x2 nnz=3 f64 crc32=0a1b2c3d".
// Saved runs contain this string, so its format must not change.
std::string ComputeFingerprint(const CsrMatrix& matrix);

}  // namespace sparsewire::internal
