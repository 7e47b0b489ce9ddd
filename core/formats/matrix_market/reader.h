// Reads a matrix from uncompressed Matrix Market text.
#pragma once

#include "absl/status/statusor.h"
#include "core/formats/byte_source.h"
#include "core/formats/read_context.h"
#include "sparsewire/csr_matrix.h"

namespace sparsewire::formats {

// Reads `source` to its end. Errors start with "NAME:LINE: ", or "NAME: " if no one line is wrong.
absl::StatusOr<CsrMatrix> ReadMatrixMarketText(ByteSource source, const ReadContext& context);

}  // namespace sparsewire::formats
