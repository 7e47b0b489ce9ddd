// Sizes that follow from an SpMM configuration.
#include "core/spmm/config.h"

#include <algorithm>

#include "core/matrix/type_rules.h"

namespace sparsewire::spmm {

SpMMConfig::SpMMConfig(const SpMMKernelDescriptor& kernel_descriptor, const CsrMatrix& a,
                       int64_t vector_count)
    : descriptor(kernel_descriptor),
      x_type(a.type()),
      y_type(GetAccumulatorType(a.type())),
      vectors(vector_count),
      tile_width(a.cols()) {}

const kernels::spmm::TypedKernel& SpMMConfig::typed_kernel() const {
  if (is_general()) return *GetKernelTable(descriptor.backend).general_spmm;
  return kernel().GetTypedKernel(y_type);
}

int64_t SpMMConfig::GetStepBytes(int64_t block_count, int64_t index_bytes) const {
  return kernels::spmm::GetIndexBytes(block_count, index_bytes, y_value_bytes()) +
         block_count * kernel().block_rows * kernel().block_cols * y_value_bytes();
}

int64_t SpMMConfig::GetStripWidth() const {
  if (!needs_layout()) return vectors;
  if (!uses_panels()) return 1;
  // A strip narrower than a cache line would make the next strip fetch the same lines again.
  const int64_t values_per_line = kernels::kCacheLineBytes / x_value_bytes();
  return std::min(vectors, std::max(typed_kernel().get_lane_count(), values_per_line));
}

}  // namespace sparsewire::spmm
