// Implements masking as a merge of each sorted row with the same row of the mask.
#include "core/ops/mask.h"

#include <algorithm>
#include <span>

namespace sparsewire {

void MaskOperator::Apply(MutableRowBlock& block) const {
  // A mask row that is this many times as long as the block's row is searched, not scanned.
  constexpr int64_t kMinSearchedMaskRatio = 32;
  const int64_t* const offsets = mask.row_offsets.data();
  const auto* const columns = reinterpret_cast<const uint32_t*>(mask.columns.data());
  WithType(block.type, [&]<typename T>(T) {
    FilterEntries<T>(block, [=, complement = complement](int64_t row, std::span<T> values) {
      const bool is_searched =
          offsets[row + 1] - offsets[row] > kMinSearchedMaskRatio * std::ssize(values);
      return [cursor = columns + offsets[row], end = columns + offsets[row + 1], complement,
              is_searched](uint32_t column, T) mutable {
        if (is_searched) cursor = std::lower_bound(cursor, end, column);
        while (cursor != end && *cursor < column) ++cursor;
        return (cursor != end && *cursor == column) != complement;
      };
    });
  });
}

}  // namespace sparsewire
