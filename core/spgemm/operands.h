// Prepares an SpGEMM's operands for the kernels: transposition, value conversion and column
// compaction.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/runtime/cancellation.h"
#include "core/spgemm/compute_type.h"
#include "core/spgemm/result_spec.h"
#include "core/spgemm/similarity_norms.h"

namespace sparsewire {

// If a matrix with `nnz` entries has more columns than this, its columns are compacted: renumbered
// by their rank among the nonempty ones, so that memory does not grow with the width. Up to this
// limit, a bitmap of the columns is smaller than the entries.
constexpr int64_t GetMaxUncompactedColumns(int64_t nnz) { return 64 * nnz + 65536; }

// The same limit for columns that a transposition will turn into rows.
constexpr int64_t GetMaxUncompactedRows(int64_t nnz) {
  return std::min(GetMaxUncompactedColumns(nnz), kMaxRows);
}

// The same limit for the general kernel and for a similarity, which need 4 to 16 bytes for each
// column.
constexpr int64_t GetMaxGeneralColumns(int64_t nnz) {
  return std::min(GetMaxUncompactedColumns(nnz), nnz + (int64_t{1} << 20));
}

// Returns the function that limits the columns of a B that was converted to `type`.
inline auto GetColumnLimit(ValueType type, const SpGEMMOptions& options) {
  const bool has_column_array =
      UsesGeneralKernel(type, options) || options.similarity != Similarity::kNone;
  return has_column_array ? GetMaxGeneralColumns : GetMaxUncompactedColumns;
}

// Applies options.transpose_a and options.transpose_b. Values and types are unchanged.
absl::StatusOr<Operands> ApplyTransposes(const Operands& operands, const SpGEMMOptions& options,
                                         CancellationPoller& poller);

// Converts the result of ApplyTransposes() to SelectComputeType(), and the addend to the
// accumulator of that type. Applies the semiring's value maps and the conjugations.
absl::StatusOr<Operands> ConvertOperands(const Operands& transposed, const ResultSpec& result_spec,
                                         const SpGEMMOptions& options, CancellationPoller& poller,
                                         ValueRange range = ValueRange::kActual);

// Returns the options of the intermediate product B·third, whose operands are already converted.
SpGEMMOptions MakeInnerOptions(const SpGEMMOptions& options);

// An SpGEMM of two factors in the form that the kernels and the epilogue require.
struct PreparedOperands {
  // `converted` comes from ConvertOperands(), and must have no third factor.
  static absl::StatusOr<PreparedOperands> Make(Operands converted, const ResultSpec& result_spec,
                                               SpGEMMOptions options, CancellationPoller& poller);

  Operands operands;
  ResultSpec result_spec;
  SpGEMMOptions options;
  // Maps compacted to original columns. Empty unless B and the mask were compacted.
  std::vector<int32_t> original_column_indices;
  SimilarityNorms norms;  // Set with options.similarity. Its columns are compacted too.
  IndexOrder index_order = IndexOrder::kSorted;  // Of the kernels' output.
};

}  // namespace sparsewire
