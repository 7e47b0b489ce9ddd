// Implements the preparation of SpGEMM operands.
#include "core/spgemm/operands.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "core/base/status.h"
#include "core/dispatch/registry.h"
#include "core/matrix/column_sort.h"
#include "core/matrix/form_cache.h"

namespace sparsewire {
namespace {

// If `first` and `second` (which may be null) have more columns than `get_max_columns` of their
// total nnz, replaces each column index by its rank among the columns that either one uses. Returns
// the original index of each new column, or an empty vector if nothing changed.
absl::StatusOr<std::vector<int32_t>> CompactColumns(CsrMatrix& first, CsrMatrix* second,
                                                    int64_t (*get_max_columns)(int64_t),
                                                    CancellationPoller& poller) {
  const auto second_columns = second != nullptr ? second->columns() : std::span<const int32_t>();
  const int64_t nnz = first.nnz() + std::ssize(second_columns);
  std::vector<int32_t> original_column_indices;
  if (first.cols() <= get_max_columns(nnz)) return original_column_indices;
  ColumnSorter sorter;
  RETURN_IF_ERROR(sorter.Sort(first.columns(), second_columns, poller));
  original_column_indices.reserve(nnz);
  const auto ranks = std::make_shared<Buffer<int32_t>>(nnz);
  RETURN_IF_ERROR(poller.ForEach(nnz, [&](int64_t i) {
    if (original_column_indices.empty() || original_column_indices.back() != sorter.column(i))
      original_column_indices.push_back(sorter.column(i));
    (*ranks)[sorter.position(i)] = static_cast<int32_t>(original_column_indices.size() - 1);
  }));
  const auto replace_columns = [&](CsrMatrix& matrix, const int32_t* columns) {
    CsrView view = matrix.view();
    view.cols = std::ssize(original_column_indices);
    view.columns = {columns, view.columns.size()};
    using Owner = std::pair<CsrMatrix, std::shared_ptr<const void>>;
    matrix = *CsrMatrix::Borrow(view, "renumbered", std::make_shared<Owner>(matrix, ranks));
  };
  replace_columns(first, ranks->data());
  if (second != nullptr) replace_columns(*second, ranks->data() + first.nnz());
  return original_column_indices;
}

}  // namespace

absl::StatusOr<Operands> ApplyTransposes(const Operands& operands, const SpGEMMOptions& options,
                                         CancellationPoller& poller) {
  Operands transposed = operands;
  // The transpose of B has a row offset for each inner index, so that dimension is compacted first.
  if (options.transpose_b && !options.transpose_a) {
    RETURN_IF_ERROR(
        CompactColumns(transposed.a, &transposed.b, GetMaxUncompactedRows, poller).status());
  }
  if (options.transpose_a) {
    ASSIGN_OR_RETURN(transposed.a, FormCache::GetTranspose(transposed.a, poller));
  }
  if (options.transpose_b) {
    ASSIGN_OR_RETURN(transposed.b, FormCache::GetTranspose(transposed.b, poller));
  }
  return transposed;
}

absl::StatusOr<Operands> ConvertOperands(const Operands& transposed, const ResultSpec& result_spec,
                                         const SpGEMMOptions& options, CancellationPoller& poller,
                                         ValueRange range) {
  ASSIGN_OR_RETURN(const ValueType type,
                   SelectComputeType(transposed, result_spec, options, range, poller));
  const OperandMaps maps(options, transposed.third.has_value());
  Operands converted = transposed;
  ASSIGN_OR_RETURN(converted.a, ConvertMatrix(transposed.a, type, maps.a, poller));
  const bool is_same_matrix = transposed.a.columns().data() == transposed.b.columns().data() &&
                              transposed.a.values().data == transposed.b.values().data &&
                              transposed.a.shape() == transposed.b.shape() &&
                              HaveSamePattern(transposed.a, transposed.b);
  ASSIGN_OR_RETURN(converted.b, is_same_matrix && maps.a == maps.b
                                    ? converted.a
                                    : ConvertMatrix(transposed.b, type, maps.b, poller));
  if (transposed.third) {
    ASSIGN_OR_RETURN(converted.third, ConvertMatrix(*transposed.third, type, maps.third, poller));
  }
  if (transposed.addend) {
    ASSIGN_OR_RETURN(converted.addend, ConvertMatrix(*transposed.addend, GetAccumulatorType(type),
                                                     maps.addend, poller));
  }
  return converted;
}

SpGEMMOptions MakeInnerOptions(const SpGEMMOptions& options) {
  // B·third has no mask, so a forced policy that requires one applies only to the outer product.
  const bool requires_mask =
      std::ranges::any_of(GetSpGEMMKernels(), [&](const KernelDescriptor& descriptor) {
        return options.policy == descriptor.kernel->policy && descriptor.Requires(kernels::kMask);
      });
  return {.semiring = GetTraits(options.semiring).kernel_semiring,
          .backend = options.backend,
          .policy = requires_mask ? "auto" : options.policy,
          .tile_width = options.tile_width,
          .threads = options.threads,
          .baseline = Baseline::kNone};
}

absl::StatusOr<PreparedOperands> PreparedOperands::Make(Operands converted,
                                                        const ResultSpec& result_spec,
                                                        SpGEMMOptions options,
                                                        CancellationPoller& poller) {
  CsrMatrix* const mask = converted.mask ? &*converted.mask : nullptr;
  ASSIGN_OR_RETURN(
      std::vector<int32_t> original_column_indices,
      CompactColumns(converted.b, mask, GetColumnLimit(converted.b.type(), options), poller));
  ASSIGN_OR_RETURN(SimilarityNorms norms, SimilarityNorms::Make(converted, options, poller));
  return PreparedOperands{std::move(converted), result_spec, std::move(options),
                          std::move(original_column_indices), std::move(norms)};
}

}  // namespace sparsewire
