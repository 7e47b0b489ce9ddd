// The loops that the microbenchmarks time. Each isolates one property of the memory system.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "sparsewire/types.h"

namespace sparsewire::kernels {

// The number of accesses in one call of an IndexedLoop. It is a multiple of every vector length.
inline constexpr int64_t kIndexedAccessCount = 2048;

// The number of accesses by which a prefetch precedes its load.
inline constexpr int64_t kPrefetchDistance = 8;

// Accesses the 32-bit words at the first kIndexedAccessCount byte `offsets` of `table`. `offsets`
// has kPrefetchDistance further elements. The result depends on every loaded word.
using IndexedLoop = uint32_t (*)(std::byte* table, const uint32_t* offsets);

struct BackendLoops {
  Backend backend;
  IndexedLoop gather;
  IndexedLoop scatter;
};

// Returns the scalar loops, and the RVV ones if this CPU supports them.
std::span<const BackendLoops> GetBackendLoops();

// These are IndexedLoops that pass each word through a chain of multiplications, so that an
// in-order core stalls on each cache miss. They differ only in how they prefetch.
uint32_t HashWithoutPrefetch(std::byte* table, const uint32_t* offsets);
uint32_t HashWithEarlyLoads(std::byte* table, const uint32_t* offsets);
uint32_t HashWithPrefetchInstruction(std::byte* table, const uint32_t* offsets);

// Follows kIndexedAccessCount links of a list whose nodes each hold the address of the next.
const void* FollowPointers(const void* node);

// These load one word of each cache line, or copy all words. `bytes` is a multiple of 256.
uint64_t ReadLines(const std::byte* from, int64_t bytes);
void CopyLines(const std::byte* from, int64_t bytes, std::byte* to);

}  // namespace sparsewire::kernels
