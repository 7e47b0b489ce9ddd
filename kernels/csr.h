// The sparse operand type that the SpGEMM and SpMM kernels share.
#pragma once

#include <cstdint>

namespace sparsewire::kernels {

// Workspaces, and the arrays in them, are aligned to this size.
inline constexpr int64_t kCacheLineBytes = 64;

// A view of a canonical CSR matrix: the column indices of each row are strictly increasing.
struct Csr {
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t nnz = 0;
  const int64_t* offsets = nullptr;  // Row i has the entries [offsets[i], offsets[i + 1]).
  const uint32_t* columns = nullptr;
  const void* values = nullptr;
};

// The rows [begin, end).
struct RowRange {
  int64_t begin = 0;
  int64_t end = 0;
};

}  // namespace sparsewire::kernels
