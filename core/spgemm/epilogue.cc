// Builds an SpGEMM's list of row operators from its options, and applies the list to each block.
#include "core/spgemm/epilogue.h"

#include <algorithm>
#include <type_traits>
#include <variant>

namespace sparsewire {
namespace {

SumOperator MakeSumOperator(const PreparedOperands& prepared) {
  // If α·x was rounded, then |α·x| ≥ 2^53. Adding β·c, with |β·c| < 2^31 × 2^7, can lower that
  // magnitude by at most this much.
  constexpr double kMaxAddendMagnitude = 0x1p38;
  SumOperator sum{.is_exact = prepared.result_spec.has_exact_entries};
  if (prepared.operands.addend) sum.magnitude_limit -= kMaxAddendMagnitude;
  return sum;
}

bool HasNegativeValue(const MutableRowBlock& block) {
  return WithType(block.type, [&]<typename T>(T) {
    int64_t count = 0;  // Counted without a branch, so that the loop vectorizes.
    if constexpr (std::is_signed_v<T>) {
      for (const T value : block.values<T>()) count += value < 0 ? 1 : 0;
    }
    return count > 0;
  });
}

}  // namespace

Epilogue::Epilogue(const PreparedOperands& prepared, const void* addend_values)
    : prepared_(prepared), accumulator_type_(GetAccumulatorType(prepared.operands.a.type())) {
  const Operands& operands = prepared.operands;
  const SpGEMMOptions& options = prepared.options;
  if (operands.mask)
    operators_.emplace_back(MaskOperator{operands.mask->view(), options.complement_mask});
  if (options.similarity != Similarity::kNone) {
    operators_.emplace_back(SimilarityOperator{options.similarity, prepared.norms.rows->squares,
                                               prepared.norms.columns->squares});
  }
  if (!prepared.original_column_indices.empty()) {
    operators_.emplace_back(RemapColumnsOperator{prepared.original_column_indices});
  }
  // The triangle precedes scaling and addition, so that the entries that it drops cannot overflow.
  if (options.DropsDiagonals()) operators_.emplace_back(TriangleOperator::FromOptions(options));
  if (GetTraits(options.semiring).is_boolean) operators_.emplace_back(ToBooleanOperator{});
  if (options.ScalesProduct()) {
    operators_.emplace_back(ScaleOperator{{options.alpha, options.alpha_imag}});
  }
  if (operands.addend) {
    CsrView addend = operands.addend->view();
    if (addend_values != nullptr) addend.values.data = addend_values;
    operators_.emplace_back(
        AddOperator{addend, {options.beta, options.beta_imag}, GetTraits(options.semiring).add});
    // The addend may have entries outside the triangle.
    if (options.DropsDiagonals()) operators_.emplace_back(TriangleOperator::FromOptions(options));
  }
  const ResultSpec& spec = prepared.result_spec;
  // Scaled counts are ordinary floating-point values, even if they were computed in a wider type.
  if (spec.result_type == ValueType::kF32 && accumulator_type_ != spec.result_type &&
      !spec.has_exact_entries) {
    operators_.emplace_back(RoundToF32Operator{});
  }
  if (options.Prunes()) operators_.emplace_back(PruneOperator{options.threshold, spec.result_type});
  if (options.top_k > 0) {
    operators_.emplace_back(TopKOperator{options.top_k, options.smallest, options.sort_by_value});
  }
}

bool Epilogue::IsPatternFilter() const {
  const auto filters_pattern = [](const RowOperator& row_operator) {
    return std::holds_alternative<MaskOperator>(row_operator) ||
           std::holds_alternative<TriangleOperator>(row_operator);
  };
  return std::ranges::all_of(operators_, filters_pattern) && !prepared_.options.sum &&
         accumulator_type_ == prepared_.result_spec.result_type;
}

bool Epilogue::IsIdentity(const Block& block) const {
  return IsPatternFilter() && std::ranges::all_of(operators_, [&](const RowOperator& row_operator) {
           return IsAppliedByKernel(row_operator, block);
         });
}

bool Epilogue::IsAppliedByKernel(const RowOperator& row_operator, const Block& block) const {
  if (const auto* triangle = std::get_if<TriangleOperator>(&row_operator)) {
    return block.is_clipped && !triangle->dropped_diagonal && !prepared_.operands.addend;
  }
  return std::holds_alternative<MaskOperator>(row_operator) &&
         block.descriptor.Requires(kernels::kMask);
}

bool Epilogue::UsesScratch() const {
  return std::ranges::any_of(operators_, sparsewire::UsesScratch);
}

bool Epilogue::RequiresSortedRows() const {
  return std::ranges::any_of(operators_, sparsewire::RequiresSortedRows);
}

int64_t Epilogue::GetResultCapacity(const Block& block) const {
  if (prepared_.options.sum) return 0;
  int64_t max_nnz = block.max_nnz;
  for (const RowOperator& row_operator : operators_) {
    max_nnz = GetMaxOutputNnz(row_operator, block.rows, max_nnz);
  }
  return max_nnz;
}

absl::Status Epilogue::ClearOverflowFlags(const Block& block, const kernels::Output& rows,
                                          int64_t first_entry) const {
  const std::optional<CsrMatrix>& mask = prepared_.operands.mask;
  const std::vector<int32_t>& original_columns = prepared_.original_column_indices;
  const TriangleOperator triangle = TriangleOperator::FromOptions(prepared_.options);
  for (int64_t row = block.rows.begin, i = first_entry; row < block.rows.end; ++row) {
    for (const int64_t end = rows.row_ends[row - block.rows.begin]; i < end; ++i) {
      if ((rows.columns[i] & kernels::kOverflowFlag) == 0) continue;
      const auto column = static_cast<int32_t>(rows.columns[i] ^= kernels::kOverflowFlag);
      const bool is_masked_out =
          mask && std::ranges::binary_search(mask->columns_of(row), column) ==
                      prepared_.options.complement_mask;
      const int64_t original_column = original_columns.empty() ? column : original_columns[column];
      if (is_masked_out || !triangle.Keeps(row, original_column) ||
          prepared_.result_spec.discards_values) {
        continue;
      }
      return MakeOverflowError(DescribeEntry(row, original_column));
    }
  }
  return absl::OkStatus();
}

BlockOutcome Epilogue::Apply(const Block& block, const kernels::Output& rows,
                             const kernels::Output& scratch, kernels::Output& result) const {
  MutableRowBlock row_block{block.rows, accumulator_type_, block.descriptor.backend, rows, scratch};
  const SpGEMMOptions& options = prepared_.options;
  const bool may_defer_prune = options.threshold > 0 && options.top_k > 0 && !options.smallest;
  const RowOperator* deferred_prune = nullptr;
  for (const RowOperator& row_operator : operators_) {
    // Without negative values, a threshold drops those that rank last. It then gives the same
    // result after top-k, which reads an entry faster than pruning moves it.
    if (std::holds_alternative<PruneOperator>(row_operator) && may_defer_prune &&
        !HasNegativeValue(row_block)) {
      deferred_prune = &row_operator;
    } else if (!IsAppliedByKernel(row_operator, block)) {
      ApplyOperator(row_operator, row_block);
    }
  }
  if (deferred_prune != nullptr) ApplyOperator(*deferred_prune, row_block);
  if (!row_block.status.ok() && !prepared_.result_spec.discards_values) return {row_block.status};
  if (prepared_.options.sum) {
    const absl::StatusOr<PartialSum> sum = MakeSumOperator(prepared_).Reduce(row_block);
    return {sum.status(), row_block.nnz(), sum.value_or(PartialSum())};
  }
  return {AppendRows(row_block, prepared_.result_spec.result_type, result), row_block.nnz()};
}

bool RequiresEpilogue(const SpGEMMOptions& options) {
  return GetTraits(options.semiring).is_boolean || options.ScalesProduct() || options.Prunes() ||
         options.DropsDiagonals() || options.top_k > 0 || options.sum ||
         options.similarity != Similarity::kNone;
}

bool NeedsScratchBuffer(const SpGEMMOptions& options, bool has_addend) {
  return (has_addend && AddOperator::kUsesScratch) ||
         (options.top_k > 0 && TopKOperator::kUsesScratch);
}

void SetKernelFilters(const PreparedOperands& prepared, kernels::SpGEMMArguments& args) {
  const SpGEMMOptions& options = prepared.options;
  const TriangleOperator triangle = TriangleOperator::FromOptions(options);
  if (prepared.original_column_indices.empty()) args.diagonals = triangle.diagonals;

  if (options.similarity != Similarity::kNone) {
    if (!prepared.norms.row_thresholds) return;
    args.row_thresholds = prepared.norms.row_thresholds->data();
    args.threshold = 1;
    return;
  }
  const bool preserves_values = GetTraits(options.semiring).add_is_plus &&
                                !prepared.operands.addend && !options.ScalesProduct();
  if (!preserves_values) return;
  const ValueType type = prepared.result_spec.result_type;
  if (options.threshold > 0) {
    if (GetAccumulatorType(args.type) != type || options.threshold > kernels::kMaxKernelThreshold) {
      return;
    }
    args.threshold = PruneOperator{options.threshold, type}.GetMinMagnitude();
  }
  // A kernel ranks the entries that it computes. At most one of them may be dropped before top-k.
  const bool drops_unknown_entries =
      prepared.operands.mask || triangle.diagonals.is_bounded() != args.diagonals.is_bounded();
  const int64_t extra_count = triangle.dropped_diagonal ? 1 : 0;
  if (options.top_k > 0 && options.top_k <= kernels::kMaxKernelTopK - extra_count &&
      !options.smallest && !drops_unknown_entries) {
    args.top_k = options.top_k + extra_count;
  }
}

}  // namespace sparsewire
