// Multiplies a layout by X: runs its kernel over all bands, tiles and strips on a thread group.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/runtime/thread_group.h"
#include "core/spmm/epilogue.h"
#include "core/spmm/layout.h"

namespace sparsewire::spmm {

// A cache-line-aligned buffer that is reserved and allocated on first use.
class ScratchBuffer {
 public:
  // `bytes` must be the same in every call.
  absl::StatusOr<std::byte*> GetOrAllocate(const Context& context, int64_t bytes);

 private:
  Buffer<std::byte> memory_;
};

class SpMMRunner {
 public:
  // `layout` and `context` must outlive the runner. The reported progress reaches 1 after
  // options.iterations calls of Multiply().
  SpMMRunner(const Layout& layout, const Context& context, const SpMMRunOptions& options);
  SpMMRunner(const SpMMRunner&) = delete;
  SpMMRunner& operator=(const SpMMRunner&) = delete;

  // Y = A·X, followed by `epilogue` unless it is null. `x` and `y` are row-major, with the
  // configuration's x_type and y_type. With `checks_sums`, i64 sums may overflow.
  absl::Status Multiply(const std::byte* x, std::byte* y, const DenseEpilogue* epilogue = nullptr,
                        bool checks_sums = false);

  // Returns an index in `y` at which a checked sum or an integer epilogue has overflowed. It is the
  // same at every thread count.
  std::optional<int64_t> GetOverflowIndex() const {
    return overflow_index_ == kNoOverflow ? std::nullopt : std::optional(overflow_index_.load());
  }

  // Copies row order[i] of `source` to row i of `destination`. Both have one column per vector.
  absl::Status PermuteRows(const std::byte* source, ValueType type, std::span<const uint32_t> order,
                           std::byte* destination) const;

  const Context& context() const { return context_; }
  int thread_count() const { return static_cast<int>(partition_offsets_.size()) - 1; }

  // Returns the coefficient of variation of the number of A's entries per thread.
  double ComputeLoadVariation() const;

 private:
  class Iteration;

  static constexpr int64_t kNoOverflow = INT64_MAX;

  void RecordOverflow(std::optional<int64_t> index) const;

  // kPackX copies X from row-major order to contiguous strips, and kUnpackY copies Y back and
  // applies `epilogue` unless it is null.
  enum class StripCopy : uint8_t { kPackX, kUnpackY };
  absl::Status CopyStrips(StripCopy direction, const std::byte* source, std::byte* destination,
                          const DenseEpilogue* epilogue = nullptr) const;

  const Layout& layout_;
  SpMMConfig config_;  // The layout's, with the kernel variant that the profile specifies.
  const kernels::spmm::KernelTable& kernel_table_;
  Context context_;  // The caller's, except that the reported progress never decreases.
  const ThreadGroup thread_group_;
  const int64_t total_iterations_;
  int64_t completed_iterations_ = 0;
  double progress_fraction_ = 0;
  std::vector<int64_t> partition_offsets_;  // The first chunk of each thread, then the chunk count.
  mutable std::atomic<int64_t> overflow_index_ = kNoOverflow;
  ScratchBuffer packed_x_;
  ScratchBuffer packed_y_;
};

}  // namespace sparsewire::spmm
