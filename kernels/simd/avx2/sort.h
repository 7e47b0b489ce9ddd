// TrySortColumns for AVX2: a bitonic sorting network over the lanes of 4 to 16 vectors.
//
// Key e is in lane e / kSize of vector e % kSize. Most stages of the network compare nearby keys,
// which are then in the same lane of two vectors and need no shuffle.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/simd/avx2/vector.h"
#include "kernels/simd/scalar.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

template <size_t kSize>
class RegisterSorter {
 public:
  static constexpr size_t kLaneCount = 8;
  static constexpr int64_t kCapacity = kSize * kLaneCount;

  // As TrySortColumns, for 1 to kCapacity columns.
  [[gnu::noinline, gnu::flatten]] static int64_t SortColumns(const uint32_t* columns, int64_t count,
                                                             uint32_t* to) {
    // Pads with duplicates of the first column, which are removed with all other duplicates.
    const Vector padding = Vector{} + static_cast<int32_t>(columns[0]);
    const Vector remaining = static_cast<int32_t>(count) - Vector{0, 1, 2, 3, 4, 5, 6, 7};
    const Keys keys = GenerateKeys([&]<size_t kIndex>(Indices<kIndex>) {
      const auto loaded =
          std::bit_cast<Vector>(LoadVector<kLaneCount>(columns + kIndex * kLaneCount));
      return remaining > static_cast<int32_t>(kIndex * kLaneCount) ? loaded : padding;
    });
    const Keys sorted = TransposeKeys<kSize>(SortBlocks<kCapacity>(keys));
    uint32_t* end = to;
    Vector previous = Vector{} - 1;
#pragma GCC unroll 16
    for (const Vector current : sorted.vectors) {
      const Vector shifted =
          __builtin_shufflevector(previous, current, 7, 8, 9, 10, 11, 12, 13, 14);
      const unsigned repeats = _mm256_movemask_ps(std::bit_cast<__m256>(current == shifted));
      end = StoreCompressed(end, current, repeats ^ 0xFF);
      previous = current;
    }
    return end - to;
  }

 private:
  using Vector = VectorOf<int32_t, kLaneCount>::Type;
  struct Keys {
    Vector vectors[kSize];
  };

  // Returns the vectors `make(Indices<0>())`, …, `make(Indices<kSize - 1>())`.
  static Keys GenerateKeys(const auto& make) {
    return [&]<size_t... kIndex>(Indices<kIndex...>) {
      return Keys{{make(Indices<kIndex>())...}};
    }(std::make_index_sequence<kSize>());
  }

  // One stage: orders each pair of keys e and e ^ kMask.
  template <size_t kMask>
  static Keys OrderPairs(const Keys& keys) {
    constexpr size_t kLaneMask = kMask / kSize;
    return GenerateKeys([&]<size_t kIndex>(Indices<kIndex>) {
      return [&]<size_t... kLane>(Indices<kLane...>) {
        const Vector own = keys.vectors[kIndex];
        const Vector other = keys.vectors[kIndex ^ (kMask % kSize)];
        const Vector partner = __builtin_shufflevector(other, other, kLane ^ kLaneMask...);
        // The key with the higher index of each pair takes the maximum.
        return __builtin_shufflevector(
            own < partner ? own : partner, own < partner ? partner : own,
            kLane + ((kLane * kSize + kIndex) & std::bit_floor(kMask) ? kLaneCount : 0)...);
      }(std::make_index_sequence<kLaneCount>());
    });
  }

  // Sorts each block of kLength keys, which must be bitonic.
  template <size_t kLength>
  static Keys SortBitonicBlocks(const Keys& keys) {
    if constexpr (kLength == 1) {
      return keys;
    } else {
      return SortBitonicBlocks<kLength / 2>(OrderPairs<kLength / 2>(keys));
    }
  }

  // Sorts each block of kLength keys. Ordering each key with its mirror image in the other sorted
  // half makes both halves bitonic.
  template <size_t kLength>
  static Keys SortBlocks(const Keys& keys) {
    if constexpr (kLength == 1) {
      return keys;
    } else {
      return SortBitonicBlocks<kLength / 2>(OrderPairs<kLength - 1>(SortBlocks<kLength / 2>(keys)));
    }
  }

  // Moves the keys into memory order, by log2(kSize) perfect shuffles.
  template <size_t kRemaining>
  static Keys TransposeKeys(const Keys& keys) {
    if constexpr (kRemaining == 1) {
      return keys;
    } else {
      return TransposeKeys<kRemaining / 2>(GenerateKeys([&]<size_t kIndex>(Indices<kIndex>) {
        const Vector x = keys.vectors[kIndex / 2];
        const Vector y = keys.vectors[kIndex / 2 + kSize / 2];
        return kIndex % 2 == 0 ? __builtin_shufflevector(x, y, 0, 8, 1, 9, 2, 10, 3, 11)
                               : __builtin_shufflevector(x, y, 4, 12, 5, 13, 6, 14, 7, 15);
      }));
    }
  }
};

inline int64_t GetMaxRegisterSortCount(int64_t /*span*/) { return RegisterSorter<16>::kCapacity; }

inline int64_t TrySortColumns(const ColumnList& list, uint32_t* to) {
  const uint32_t* const columns = list.columns;
  const int64_t count = list.count;
  if (count > RegisterSorter<16>::kCapacity) return 0;
  if (count > RegisterSorter<8>::kCapacity) {
    return RegisterSorter<16>::SortColumns(columns, count, to);
  }
  if (count > RegisterSorter<4>::kCapacity) {
    return RegisterSorter<8>::SortColumns(columns, count, to);
  }
  return RegisterSorter<4>::SortColumns(columns, count, to);
}

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
