// A bump allocator that divides a caller-allocated workspace into arrays.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/csr.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// If `memory` is null, it returns null arrays and only computes the workspace size. The same
// sequence of calls always returns the same arrays, so their contents persist between kernel calls.
class WorkspaceAllocator {
 public:
  explicit WorkspaceAllocator(std::byte* memory = nullptr) : memory_(memory) {}

  // Returns `count` uninitialized elements that start on a cache line. Another `leading_padding`
  // elements are accessible at negative indices.
  template <typename T>
  T* AllocateArray(int64_t count, int64_t leading_padding = 0) {
    if (leading_padding > 0) AllocateArray<T>(leading_padding);
    std::byte* array = memory_ == nullptr ? nullptr : memory_ + bytes_;
    const int64_t lines = (count * int64_t{sizeof(T)} + kCacheLineBytes - 1) / kCacheLineBytes;
    bytes_ += lines * kCacheLineBytes;
    return reinterpret_cast<T*>(array);
  }

  int64_t bytes() const { return bytes_; }

 private:
  std::byte* memory_;
  int64_t bytes_ = 0;
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
