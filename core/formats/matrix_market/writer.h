// Formats a matrix as Matrix Market text.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "sparsewire/matrix_file.h"

namespace sparsewire::formats {

// Passes consecutive chunks of a "coordinate general" file to `write`, on the calling thread.
absl::Status WriteMatrixMarketText(const CsrView& matrix, const FileOptions& options,
                                   absl::FunctionRef<absl::Status(absl::string_view)> write);

}  // namespace sparsewire::formats
