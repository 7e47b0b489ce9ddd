// Reads and writes matrix files in every supported format.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "sparsewire/csr_matrix.h"
#include "sparsewire/executor.h"

namespace sparsewire {

struct FileOptions {
  // Runs the worker threads that parse or format text, for example &GetDefaultExecutor(). If null,
  // the calling thread does all the work.
  Executor* executor = nullptr;

  // Called on the calling thread with the completed fraction, from 0 to 1. A non-OK status cancels
  // the operation and is returned to the caller.
  std::function<absl::Status(double progress_fraction)> on_progress;

  // A file that declares more rows is rejected. The row count is the only declared size that is
  // allocated without data to back it: 8 bytes per row, after the entries have been read.
  int64_t max_rows = kMaxRows;
};

// Reads the matrix in `path` ("-" is standard input). The format is detected from the content:
//  - Matrix Market, optionally compressed with gzip, bzip2, xz or zstd;
//  - a tar or zip archive with one such file, or with NAME/NAME.mtx as in SuiteSparse's archives;
//  - the .npz files of scipy.sparse.save_npz().
//
// Real values are rounded once, to `type`. A value that overflows `type`, or an integer of a file
// that declares integers which `type` cannot represent exactly, is an error. A symmetric file
// yields both triangles, duplicate entries are summed, and explicit zeros are kept. Errors name the
// file and the line or array.
//
// If `type` is std::nullopt, it follows the file's field: f64, i64, pattern or c128, and bool for
// the booleans of an .npz file.
absl::StatusOr<CsrMatrix> ReadMatrixFile(const std::string& path,
                                         std::optional<ValueType> type = ValueType::kF64,
                                         const FileOptions& options = {});

// Writes `matrix` to `path` ("-" is standard output), so that reading it as matrix.type() returns
// the same bits. The suffix .npz selects SciPy's format. A suffix that names another format, such
// as .csv or .mat, is an error, and any other path gets Matrix Market text. A final .gz, .bz2, .xz
// or .zst adds compression. After a failure, a regular file at `path` is unchanged.
absl::Status WriteMatrixFile(const CsrMatrix& matrix, const std::string& path,
                             const FileOptions& options = {});

// The same for arrays that need not be canonical, such as those of SpGEMMUnsorted(). Validates
// them, and writes the entries in their stored order.
absl::Status WriteMatrixFile(const CsrView& matrix, const std::string& path,
                             const FileOptions& options = {});

// Returns the error that WriteMatrixFile() would return for `path` itself (an unsupported suffix, a
// missing directory, no permission), so that it can be reported before a long computation. Does not
// create or modify `path`.
absl::Status CheckMatrixOutputPath(const std::string& path);

}  // namespace sparsewire
