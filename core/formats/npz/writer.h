// Writes a matrix in the format of scipy.sparse.save_npz().
#pragma once

#include "absl/status/status.h"
#include "core/formats/output_file.h"
#include "sparsewire/matrix_file.h"

namespace sparsewire::formats {

// Writes the arrays of a csr_array to `file`, which must be a zip container. The dtype is that of
// matrix.values.type, and bool for a pattern.
absl::Status WriteNpzMembers(const CsrView& matrix, const FileOptions& options, OutputFile& file);

}  // namespace sparsewire::formats
