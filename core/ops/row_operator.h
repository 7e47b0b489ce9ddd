// The list of row operators: transformations of a MutableRowBlock that do not allocate.
//
// Each operator makes one pass over the whole block, so short rows have little overhead. It has:
//   kUsesScratch                      whether it needs MutableRowBlock::scratch
//   kRequiresSortedRows               whether the columns of each input row must increase
//   GetMaxOutputNnz(rows, input_nnz)  an upper bound on its output entries, for sizing buffers
//   Apply(block)                      the transformation
#pragma once

#include <cstdint>
#include <variant>

#include "core/ops/convert.h"
#include "core/ops/mask.h"
#include "core/ops/prune.h"
#include "core/ops/scale_add.h"
#include "core/ops/similarity.h"
#include "core/ops/top_k.h"
#include "core/ops/triangle.h"

namespace sparsewire {

using RowOperator = std::variant<MaskOperator, RemapColumnsOperator, ToBooleanOperator,
                                 ScaleOperator, AddOperator, TriangleOperator, RoundToF32Operator,
                                 PruneOperator, TopKOperator, SimilarityOperator>;

inline bool UsesScratch(const RowOperator& row_operator) {
  return std::visit([]<typename Operator>(const Operator&) { return Operator::kUsesScratch; },
                    row_operator);
}

inline bool RequiresSortedRows(const RowOperator& row_operator) {
  return std::visit(
      []<typename Operator>(const Operator&) { return Operator::kRequiresSortedRows; },
      row_operator);
}

inline int64_t GetMaxOutputNnz(const RowOperator& row_operator, kernels::RowRange rows,
                               int64_t input_nnz) {
  return std::visit([&](const auto& op) { return op.GetMaxOutputNnz(rows, input_nnz); },
                    row_operator);
}

inline void ApplyOperator(const RowOperator& row_operator, MutableRowBlock& block) {
  std::visit([&](const auto& op) { op.Apply(block); }, row_operator);
}

}  // namespace sparsewire
