// Keeps the process's resident size within the memory budget when the heap is fragmented.
//
// malloc retains freed blocks that lie between live ones, and the budget does not count them.
// Returning them to the kernel after every call would make each call page-fault its memory in
// again, so they are returned only when the resident size could otherwise exceed the budget.
#pragma once

#include <atomic>
#include <cstdint>

namespace sparsewire::server {

int64_t ReadResidentBytes();

// Thread-safe.
class HeapTrimmer {
 public:
  // Configures malloc, and takes the current resident size as that of the idle process.
  explicit HeapTrimmer(int64_t budget_bytes);

  // Must be called after `granted_bytes` are reserved and before they are allocated. `call_bytes`
  // is the total reservation of all running calls, any of which may not be resident yet.
  void PrepareForGrant(int64_t granted_bytes, int64_t call_bytes);

  // Called periodically, for growth without a grant: gRPC's buffers, and free ranges that the
  // kernel merges into transparent huge pages.
  void TrimIfOverLimit();

 private:
  const int64_t max_resident_bytes_;
  const int64_t check_interval_bytes_;
  std::atomic<int64_t> unchecked_granted_bytes_ = 0;
  std::atomic<int64_t> resident_bytes_after_trim_ = 0;
};

}  // namespace sparsewire::server
