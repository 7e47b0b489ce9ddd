// Heap allocation for Buffer.
#include "sparsewire/buffer.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <new>

namespace sparsewire {
namespace {

constexpr size_t kPageBytes = 4096;

// A block of twice the huge page size contains at least one aligned huge page.
constexpr size_t kMinHugePageBlockBytes = size_t{4} << 20;

}  // namespace

void* internal::Reallocate(void* block, size_t count, size_t element_bytes) {
  // A size of zero would free the block.
  void* resized = reallocarray(block, std::max<size_t>(count, 1), element_bytes);
  if (resized == nullptr) throw std::bad_alloc();
  if (count * element_bytes >= kMinHugePageBlockBytes) {
    // Page faults on 4 KiB pages cost more than computing the entries that fill them. madvise
    // covers the block's entire mapping, because mremap cannot grow a mapping that has been split.
    const size_t page_offset = reinterpret_cast<uintptr_t>(resized) % kPageBytes;
    madvise(static_cast<std::byte*>(resized) - page_offset,
            page_offset + malloc_usable_size(resized), MADV_HUGEPAGE);
  }
  return resized;
}

void DisableHeapTrimming() {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
}

}  // namespace sparsewire
