// The size limit that the row blocks of an SpGEMM have on every backend.
#pragma once

#include <cstdint>

namespace sparsewire {

// The limit on a block's row count + max_nnz + addend entries, unless the block is a single row.
inline constexpr int64_t kMaxBlockEntries = 131072;

}  // namespace sparsewire
