// Reads and writes Matrix Market files and text. matrix_file.h covers all file formats.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sparsewire/csr_matrix.h"
#include "sparsewire/matrix_file.h"

namespace sparsewire {

// Equivalent to ReadMatrixFile(), so it also reads the other formats.
absl::StatusOr<CsrMatrix> ReadMatrixMarket(const std::string& path,
                                           ValueType type = ValueType::kF64,
                                           const FileOptions& options = {});

// The same for uncompressed text in memory. Errors use "text" as the file name.
absl::StatusOr<CsrMatrix> ParseMatrixMarket(absl::string_view text,
                                            ValueType type = ValueType::kF64,
                                            const FileOptions& options = {});

// Like WriteMatrixFile(), but rejects a `path` whose suffix does not select Matrix Market.
absl::Status WriteMatrixMarket(const CsrMatrix& matrix, const std::string& path,
                               const FileOptions& options = {});

// Returns the text that WriteMatrixMarket() writes.
std::string FormatMatrixMarket(const CsrMatrix& matrix);

}  // namespace sparsewire
