// Returns free heap pages to the operating system when the resident size requires it.
#include "server/admission/heap_trimmer.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace sparsewire::server {
namespace {

// The resident size may exceed the budget by a tenth. Two parts of that margin are used here.
//
// The top of a secondary arena, which malloc_trim() does not release, retains up to 1/16.
constexpr int64_t kRetainedDivisor = 16;
// Reading the resident size takes longer than a small call, so it is read once per 1/64 granted.
constexpr int64_t kCheckIntervalDivisor = 64;

// glibc's upper limit for M_MMAP_THRESHOLD.
constexpr int64_t kMaxMmapThreshold = int64_t{32} << 20;

// A secondary arena consists of heaps of this size. glibc unmaps an empty one regardless of
// M_TRIM_THRESHOLD, unless M_TOP_PAD is as large.
constexpr int kArenaHeapBytes = 2 * kMaxMmapThreshold;

}  // namespace

int64_t ReadResidentBytes() {
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

HeapTrimmer::HeapTrimmer(int64_t budget_bytes)
    : max_resident_bytes_(ReadResidentBytes() + budget_bytes),
      check_interval_bytes_(budget_bytes / kCheckIntervalDivisor) {
  const auto retained_bytes =
      static_cast<int>(std::min(budget_bytes / kRetainedDivisor, 4 * kMaxMmapThreshold));
  mallopt(M_ARENA_MAX, 2);
  mallopt(M_TRIM_THRESHOLD, retained_bytes);
  mallopt(M_MMAP_THRESHOLD, retained_bytes / 4);
  // A loop over stored vectors would otherwise page-fault a heap in again in each iteration.
  if (retained_bytes >= kArenaHeapBytes) mallopt(M_TOP_PAD, kArenaHeapBytes);
}

void HeapTrimmer::PrepareForGrant(int64_t granted_bytes, int64_t call_bytes) {
  if ((unchecked_granted_bytes_ += granted_bytes) < check_interval_bytes_) return;
  unchecked_granted_bytes_ = 0;
  if (ReadResidentBytes() + call_bytes > max_resident_bytes_) malloc_trim(0);
}

void HeapTrimmer::TrimIfOverLimit() {
  // If the last trim left the size above the limit, another one helps only after further growth.
  if (ReadResidentBytes() <= std::max(max_resident_bytes_, resident_bytes_after_trim_.load())) {
    return;
  }
  malloc_trim(0);
  resident_bytes_after_trim_ = ReadResidentBytes();
}

}  // namespace sparsewire::server
