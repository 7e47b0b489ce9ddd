// Splits rows into blocks by binary search.
#include "core/arrays/parallel_blocks.h"

#include <algorithm>
#include <ranges>

namespace sparsewire {

std::vector<kernels::RowRange> SplitIntoRowBlocks(
    kernels::RowRange rows, absl::FunctionRef<int64_t(int64_t row)> get_offset) {
  constexpr int64_t kMaxRowBlockWork = int64_t{1} << 14;
  std::vector<kernels::RowRange> blocks;
  for (int64_t begin = rows.begin; begin < rows.end; begin = blocks.back().end) {
    const int64_t limit = get_offset(begin) + begin + kMaxRowBlockWork;
    const auto ends = std::views::iota(begin + 1, rows.end + 1);
    const auto first_too_large = std::ranges::partition_point(
        ends, [&](int64_t end) { return get_offset(end) + end <= limit; });
    const auto row_count = static_cast<int64_t>(first_too_large - ends.begin());
    blocks.push_back({begin, begin + std::max<int64_t>(row_count, 1)});
  }
  return blocks;
}

}  // namespace sparsewire
