// Parses the entry lines of a Matrix Market file, and assembles the entries into a CSR matrix.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/formats/matrix_market/header.h"
#include "sparsewire/csr_matrix.h"

namespace sparsewire::formats {

// The entries of a range of consecutive lines.
struct Entries {
  explicit Entries(ValueType type) : values(type, 0) {}

  // Resizes the arrays, without changing `count`.
  void Resize(int64_t capacity);

  // Appends the entries of the next range of lines.
  void Append(const Entries& next);

  int64_t count = 0;
  int64_t line_count = 0;        // Includes blank lines and comments.
  bool has_non_integer = false;  // Set only if the banner declares integers.
  Buffer<int32_t> rows;          // Zero-based, like `columns`. Both are unset for an array file.
  Buffer<int32_t> columns;
  ValueBuffer values;
};

// Parses a chunk's text into `entries`, which must be empty. More than `max_count` entries is an
// error. After an error, entries.line_count is the number of lines before the invalid line.
absl::Status ParseEntries(absl::string_view text, const Header& header, int64_t max_count,
                          Entries& entries);

// Builds the matrix from all entries of a file. `name` prefixes error messages.
absl::StatusOr<CsrMatrix> AssembleMatrix(const Header& header, Entries entries,
                                         absl::string_view name);

}  // namespace sparsewire::formats
