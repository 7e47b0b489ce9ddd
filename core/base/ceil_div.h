// Integer division that rounds up.
#pragma once

#include <cstdint>

namespace sparsewire {

// `dividend` must be non-negative, and `divisor` positive.
constexpr int64_t CeilDiv(int64_t dividend, int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

}  // namespace sparsewire
