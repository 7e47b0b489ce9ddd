// SpGEMM of two matrices in BSR format. It reads one index for each block, where the CSR kernels
// read one for each entry. It supports only plus-times, without an epilogue.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "core/matrix/bsr.h"
#include "core/runtime/thread_group.h"
#include "sparsewire/spgemm.h"

namespace sparsewire {

// A valid BSR matrix, whose blocks may be unsorted or repeated.
struct BsrView {
  CsrView pattern;  // Its entries are the blocks.
  BlockSize size;
  Values values;  // Each block in row-major order.
};

// Returns A·B, which is bitwise identical at any thread count. Returns nullopt if the dimensions or
// types differ, or if there is no kernel for the type and block sizes.
absl::StatusOr<std::optional<BsrArrays>> TryMultiplyBsr(const BsrView& a, const BsrView& b,
                                                        IndexOrder index_order,
                                                        const ThreadGroup& all_threads);

}  // namespace sparsewire
