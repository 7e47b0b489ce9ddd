// Finds cache capacities as the working set sizes at which the latency of dependent loads steps up.
#include "core/tuning/cache_sizes.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "core/base/random.h"
#include "core/base/status.h"
#include "core/tuning/load.h"
#include "kernels/memory_loops/loops.h"

namespace sparsewire {
namespace {

// The range of the search. A cache in which no step is found gets the maximum.
constexpr int64_t kMinL1Bytes = int64_t{16} << 10;
constexpr int64_t kMaxL1Bytes = int64_t{128} << 10;
constexpr int64_t kMaxL2Bytes = int64_t{4} << 20;

// Doubling the working set beyond a cache multiplies the latency by more than this. Exceeding the
// first-level TLB does not.
constexpr double kMinLatencyStep = 1.6;

// A cyclic list of cache lines in random order, which no prefetcher predicts.
class PointerCycle {
 public:
  // Links the lines by Sattolo's algorithm.
  explicit PointerCycle(int64_t bytes) : lines_(bytes / sizeof(Line)), position_(lines_.data()) {
    Random random(bytes, 0);
    for (int64_t i = 0; i < std::ssize(lines_); ++i) {
      lines_[i].next = &lines_[i];
      std::swap(lines_[i].next, lines_[random.NextBelow(i)].next);
    }
  }

  void FollowPointers() { position_ = kernels::FollowPointers(position_); }

  void LoadAllLines() {
    for (size_t i = 0; i < lines_.size(); i += kernels::kIndexedAccessCount) FollowPointers();
  }

 private:
  struct alignas(kernels::kCacheLineBytes) Line {
    const void* next;
  };

  std::vector<Line> lines_;
  const void* position_;
};

// Returns the time of kernels::kIndexedAccessCount loads from a working set that fills 5/8 of a
// cache of `capacity_bytes`, and so exceeds one of half that size.
absl::StatusOr<double> MeasureLoadNanoseconds(const ThreadGroup& thread_group,
                                              int64_t capacity_bytes) {
  constexpr int kRunCount = 8;
  std::vector<PointerCycle> cycles;
  for (int i = 0; i < thread_group.threads(); ++i) cycles.emplace_back(capacity_bytes / 8 * 5);
  double nanoseconds = std::numeric_limits<double>::infinity();
  const auto measure = [&] {
    cycles[0].LoadAllLines();
    for (int run = 0; run < kRunCount; ++run) {
      const double start = GetThreadNanoseconds();
      cycles[0].FollowPointers();
      nanoseconds = std::min(nanoseconds, GetThreadNanoseconds() - start);
    }
  };
  RETURN_IF_ERROR(RunUnderLoad(thread_group, measure, [&](int thread_index, int64_t) {
    cycles[thread_index].FollowPointers();
  }));
  return nanoseconds;
}

// Returns the first capacity from `min_bytes` on beyond which the latency steps up.
absl::StatusOr<int64_t> FindCapacity(const ThreadGroup& thread_group, int64_t min_bytes,
                                     int64_t max_bytes) {
  ASSIGN_OR_RETURN(double nanoseconds, MeasureLoadNanoseconds(thread_group, min_bytes));
  for (int64_t bytes = min_bytes; bytes < max_bytes; bytes *= 2) {
    ASSIGN_OR_RETURN(const double next_nanoseconds,
                     MeasureLoadNanoseconds(thread_group, 2 * bytes));
    if (next_nanoseconds > kMinLatencyStep * nanoseconds) return bytes;
    nanoseconds = next_nanoseconds;
  }
  return max_bytes;
}

}  // namespace

absl::StatusOr<kernels::CacheSizes> MeasureCacheSizes(const ThreadGroup& thread_group) {
  kernels::CacheSizes sizes;
  ASSIGN_OR_RETURN(sizes.l1_bytes, FindCapacity(thread_group, kMinL1Bytes, kMaxL1Bytes));
  // At twice its size, the L1 cache may still serve some loads.
  ASSIGN_OR_RETURN(sizes.l2_bytes, FindCapacity(thread_group, 4 * sizes.l1_bytes, kMaxL2Bytes));
  return sizes;
}

}  // namespace sparsewire
