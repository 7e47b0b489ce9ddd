// Sorting networks on vectors of keys, which sort all lanes at once with no data-dependent branch.
// Blocks of kRegisterKeys keys are sorted in registers by Batcher's odd-even merge sort, and then
// combined by bitonic merges. simd/portable/key_vector.h defines the key layout.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>

#include "kernels/simd/network.h"
#include "kernels/simd/simd.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// The number of key vectors that fit in registers together.
inline constexpr int kRegisterKeys = 16;

inline void CompareExchange(KeyVector& low, KeyVector& high) {
  const KeyVector minimum = MinKeys(low, high);
  high = MaxKeys(low, high);
  low = minimum;
}

// Applies kNetwork to the first kKeyCount keys of every lane.
template <int kKeyCount, Network kNetwork>
[[gnu::noinline, gnu::flatten]] void ApplyNetwork(uint32_t* keys) {
  const int64_t lanes = GetSortLaneCount();
  const auto sort_and_store = [&](auto... loaded) __attribute__((always_inline)) {
    KeyVector* const wires[] = {&loaded...};
    ApplyComparators<kNetwork>(wires, CompareExchange);
    uint32_t* to = keys;
    ((StoreKeys(to, loaded), to += lanes), ...);
  };
#pragma GCC unroll 1
  for (const uint32_t* end = keys + lanes; keys != end; keys += GetKeyVectorWidth()) {
    CallWithValues<kKeyCount>([&](int64_t i) { return LoadKeys(keys + i * lanes); },
                              sort_and_store);
  }
}

// Compare-exchanges key i of `low` with key kDirection · i of `high`, for each i < kRegisterKeys.
template <int kDirection>
[[gnu::noinline, gnu::flatten]] void CompareExchangeBlocks(uint32_t* low, uint32_t* high) {
  const int64_t lanes = GetSortLaneCount();
  for (int64_t lane = 0; lane < lanes; lane += GetKeyVectorWidth()) {
    uint32_t* low_key = low + lane;
    uint32_t* high_key = high + lane;
    // Software pipelining: the loads of the next pair hide the latency of this pair's min and max.
    KeyVector x = LoadKeys(low_key);
    KeyVector y = LoadKeys(high_key);
#pragma GCC unroll 16
    for (int i = 1; i <= kRegisterKeys; ++i, low_key += lanes, high_key += kDirection * lanes) {
      const KeyVector minimum = MinKeys(x, y);
      const KeyVector maximum = MaxKeys(x, y);
      if (i < kRegisterKeys) {
        x = LoadKeys(low_key + lanes);
        y = LoadKeys(high_key + kDirection * lanes);
      }
      StoreKeys(low_key, minimum);
      StoreKeys(high_key, maximum);
    }
  }
}

// The smallest length that SortLanes supports and that is at least `length`.
inline int64_t GetPaddedLength(int64_t length) {
  const int64_t step = length <= kRegisterKeys ? 4 : kRegisterKeys;
  return (length + step - 1) / step * step;
}

// Sorts the first `padded_length` keys of every lane in increasing order.
inline void SortLanes(uint32_t* keys, int64_t padded_length) {
  assert(padded_length > 0 && padded_length == GetPaddedLength(padded_length));
  if (padded_length == 4) return ApplyNetwork<4, MakeOddEvenMergeSort(4)>(keys);
  if (padded_length == 8) return ApplyNetwork<8, MakeOddEvenMergeSort(8)>(keys);
  if (padded_length == 12) return ApplyNetwork<12, MakeOddEvenMergeSort(12)>(keys);
  const int64_t lanes = GetSortLaneCount();
  const int64_t block_count = padded_length / kRegisterKeys;
  const auto get_block = [&](int64_t i) { return keys + i * kRegisterKeys * lanes; };
  for (int64_t i = 0; i < block_count; ++i) {
    ApplyNetwork<kRegisterKeys, MakeOddEvenMergeSort(kRegisterKeys)>(get_block(i));
  }
  // Merges pairs of sorted runs of `run` blocks. If block_count is not a power of two, the missing
  // blocks act as maximum keys, so their comparators are omitted.
  for (int64_t run = 1; run < block_count; run *= 2) {
    for (int64_t first = 0; first + run < block_count; first += 2 * run) {
      const int64_t end = std::min(first + 2 * run, block_count);
      // The first stage compares each key with its mirror image in the other run.
      for (int64_t high = first + run; high < end; ++high) {
        const int64_t mirror = high ^ (2 * run - 1);
        CompareExchangeBlocks<-1>(get_block(mirror), get_block(high + 1) - lanes);
      }
      for (int64_t gap = run / 2; gap > 0; gap /= 2) {
        for (int64_t high = first; high < end; ++high) {
          if ((high & gap) != 0) CompareExchangeBlocks<1>(get_block(high - gap), get_block(high));
        }
      }
      for (int64_t i = first; i < end; ++i) {
        ApplyNetwork<kRegisterKeys, MakeBitonicMerge(kRegisterKeys)>(get_block(i));
      }
    }
  }
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
