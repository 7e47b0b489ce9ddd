// Builds sorting networks at compile time, as lists of comparators.
#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "kernels/common/unroll.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

struct Network {
  std::array<std::array<int, 2>, 64> comparators{};  // Index pairs (low, high), in order.
  size_t size = 0;
};

// Batcher's odd-even merge sort, for up to 16 keys.
consteval Network MakeOddEvenMergeSort(int key_count) {
  Network network;
  for (int run = 1; run < key_count; run *= 2) {
    for (int gap = run; gap > 0; gap /= 2) {
      for (int low = 0; low + gap < key_count; ++low) {
        const bool starts_pair = low >= gap % run && (low - gap % run) % (2 * gap) < gap;
        const bool in_same_merge = low / (2 * run) == (low + gap) / (2 * run);
        if (starts_pair && in_same_merge) network.comparators[network.size++] = {low, low + gap};
      }
    }
  }
  return network;
}

// Sorts a bitonic sequence. `key_count` must be a power of two, or three times one.
consteval Network MakeBitonicMerge(int key_count) {
  Network network;
  const auto add_stage = [&](int block_size, int first, int end, int gap) {
    for (int low = 0; low < key_count; ++low) {
      const int index = low % block_size;
      if (first <= index && index < end) network.comparators[network.size++] = {low, low + gap};
    }
  };
  int block_size = key_count;
  for (; block_size % 2 == 0; block_size /= 2) {
    add_stage(block_size, 0, block_size / 2, block_size / 2);
  }
  if (block_size == 3) {
    for (const int low : {0, 1, 0}) add_stage(block_size, low, low + 1, 1);
  }
  return network;
}

// Calls `order(*wires[low], *wires[high])` for each comparator. The wires are pointers, because RVV
// register types cannot be array elements.
template <Network kNetwork, typename Wire, typename Order>
[[gnu::always_inline]] inline void ApplyComparators(Wire* const* wires, const Order& order) {
  [&]<size_t... kStep>(Indices<kStep...>) __attribute__((always_inline)) {
    (order(*wires[kNetwork.comparators[kStep][0]], *wires[kNetwork.comparators[kStep][1]]), ...);
  }(std::make_index_sequence<kNetwork.size>());
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
