// Validates and canonicalizes input arrays once, so that kernels need no checks. In a canonical
// matrix the columns of each row are strictly increasing. `name` identifies the matrix in errors.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sparsewire/context.h"
#include "sparsewire/csr_matrix.h"

namespace sparsewire {

enum class RowOrder : uint8_t { kCanonical, kUnsortedOrRepeated };

// Validates CSR arrays. It can run incrementally while the arrays are being received, so that it
// reads each chunk while that is still in the cache.
class CsrValidator {
 public:
  explicit CsrValidator(int64_t cols) : last_column_(static_cast<uint32_t>(cols) - 1) {}

  // Validates the elements received so far. Between calls the arrays may be reallocated, and may
  // only grow.
  void ValidatePrefix(std::span<const int64_t> offsets, std::span<const int32_t> columns);

  // Validates the rest of the complete arrays, and returns whether their rows are canonical.
  absl::StatusOr<RowOrder> Finish(const CsrView& view, absl::string_view name);

 private:
  void CheckOffsets(std::span<const int64_t> offsets);
  void CheckColumns(std::span<const int64_t> offsets, std::span<const int32_t> columns);

  uint32_t last_column_;
  size_t checked_offsets_ = 0;
  size_t checked_columns_ = 0;
  size_t next_row_ = 0;  // The first row that starts at or after checked_columns_.
  bool offsets_decrease_ = false;
  bool canonical_ = true;
};

absl::Status ValidateTriplets(const Triplets& triplets, absl::string_view name);

// Returns whether all `indices` are in [0, limit). `limit` must be at most kMaxCols.
bool AreIndicesInRange(std::span<const int32_t> indices, int64_t limit);

// Checks that `values` has `nnz` elements, or none if its type is kPattern.
absl::Status CheckValueCount(Values values, int64_t nnz, absl::string_view name);

// Builds a matrix from validated arrays. Unless `order` is kCanonical, sorts each row, reserving
// scratch memory through context.admit, and sums duplicate entries in input order. Fails if an
// integer sum overflows the value type.
absl::StatusOr<CsrMatrix> Canonicalize(CsrArrays arrays, RowOrder order, absl::string_view name,
                                       const Context& context = {});

}  // namespace sparsewire
