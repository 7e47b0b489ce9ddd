// Portable vectors of sort keys. Keys are stored interleaved: key i of a lane is
// keys[i * GetSortLaneCount() + lane].
#pragma once

#include <cstdint>

#include "kernels/simd/portable/vector.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

inline constexpr int64_t kSortLanes = 8;

// A KeyVector holds key i of GetKeyVectorWidth() adjacent lanes.
inline constexpr int64_t kKeyVectorWidth = kHasFixedSizeSimd ? kSortLanes : 1;
using KeyVector = VectorOf<uint32_t, kKeyVectorWidth>::Type;

inline int64_t GetSortLaneCount() { return kSortLanes; }
inline int64_t GetKeyVectorWidth() { return kKeyVectorWidth; }
inline KeyVector LoadKeys(const uint32_t* from) { return LoadVector<kKeyVectorWidth>(from); }
inline void StoreKeys(uint32_t* to, KeyVector keys) { StoreVector(to, keys); }
inline KeyVector MinKeys(KeyVector x, KeyVector y) { return x < y ? x : y; }
inline KeyVector MaxKeys(KeyVector x, KeyVector y) { return x < y ? y : x; }

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
