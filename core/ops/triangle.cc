// Implements the restriction to a triangle as an in-place filter.
#include "core/ops/triangle.h"

#include <algorithm>
#include <span>
#include <utility>

namespace sparsewire {

TriangleOperator TriangleOperator::FromOptions(const SpGEMMOptions& options) {
  // No entry is this far from the main diagonal, so clamping changes no result.
  constexpr int64_t kMaxOffset = kernels::DiagonalRange::kUnbounded / 2;
  const int64_t offset = std::clamp(options.diagonal_offset, -kMaxOffset, kMaxOffset);
  const int64_t margin = options.drop_diagonal ? 1 : 0;
  switch (options.triangle) {
    case Triangle::kFull:
      return {.dropped_diagonal = options.drop_diagonal ? std::optional(offset) : std::nullopt};
    case Triangle::kUpper:
      return {{.min = offset + margin}};
    case Triangle::kLower:
      return {{.max = offset - margin}};
    case Triangle::kStrictUpper:
      return {{.min = offset + 1}};
    case Triangle::kStrictLower:
      return {{.max = offset - 1}};
  }
  std::unreachable();
}

void TriangleOperator::Apply(MutableRowBlock& block) const {
  const int64_t dropped = dropped_diagonal.value_or(kernels::DiagonalRange::kUnbounded);
  const auto range_size = static_cast<uint64_t>(diagonals.max - diagonals.min);
  WithType(block.type, [&]<typename T>(T) {
    FilterEntries<T>(block, [=, min = diagonals.min](int64_t row, std::span<T>) {
      return [=](int64_t column, T) {
        // One unsigned comparison tests both ends of the range, without a branch.
        const bool is_in_range = static_cast<uint64_t>(column - row - min) <= range_size;
        return (int{is_in_range} & int{column - row != dropped}) != 0;
      };
    });
  });
}

}  // namespace sparsewire
