// Implements the similarity measures, which are evaluated in f64, and their lower bounds.
#include "core/ops/similarity.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace sparsewire {
namespace {

template <typename T>
void ApplyMeasure(const SimilarityOperator& op, MutableRowBlock& block, const auto& measure) {
  const uint32_t* const columns = block.columns().data();
  T* const values = block.values<T>().data();
  const double* const column_squares = op.column_squares.data();
  int64_t i = 0;
  for (int64_t row = block.rows.begin; const int64_t row_end : block.row_ends()) {
    for (const double row_square = op.row_squares[row++]; i < row_end; ++i) {
      values[i] = static_cast<T>(measure(values[i], row_square, column_squares[columns[i]]));
    }
  }
}

}  // namespace

void SimilarityOperator::Apply(MutableRowBlock& block) const {
  const auto apply = [&](const auto& measure) {
    if (block.type == ValueType::kF32) return ApplyMeasure<float>(*this, block, measure);
    ApplyMeasure<double>(*this, block, measure);
  };
  switch (similarity) {
    case Similarity::kNone:
      return;
    case Similarity::kJaccard:
      return apply([](double inner, double x, double y) { return inner / (x + y - inner); });
    case Similarity::kDice:
      return apply([](double inner, double x, double y) { return 2 * inner / (x + y); });
    case Similarity::kCosine:
      // With one square root, equal vectors of integers give exactly 1.
      return apply([](double inner, double x, double y) {
        return x * y == 0 ? 0 : std::clamp(inner / std::sqrt(x * y), -1.0, 1.0);
      });
  }
}

double GetMinInnerProduct(Similarity similarity, double threshold, double row_square,
                          double min_column_square) {
  // Covers the rounding to f32 of the similarity, of the threshold and of the bound.
  constexpr double kRoundingMargin = 1 - 0x1p-20;
  if (!(row_square > 0)) return 1;  // Every similarity of this row is 0 or NaN.
  const double minimum = std::min(threshold, 1.0) * kRoundingMargin;
  switch (similarity) {
    case Similarity::kNone:
      return minimum;
    case Similarity::kJaccard:  // The other set contains at least the intersection.
      return minimum * row_square;
    case Similarity::kDice:
      return minimum * row_square / (2 - minimum);
    case Similarity::kCosine:
      return minimum * std::sqrt(row_square * min_column_square);
  }
  std::unreachable();
}

}  // namespace sparsewire
