// A Device that runs the kernels on host threads. Its memory starts with invalid values, ends at a
// guard page, and is inaccessible outside its own calls, so misuse crashes as it would with a GPU.
#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <span>

#include "core/cuda/device.h"

namespace sparsewire::cuda {

class HostDevice final : public Device {
 public:
  std::string GetName() const override { return "host threads"; }
  int64_t GetMemoryBytes() const override { return memory_bytes; }
  absl::StatusOr<void*> Allocate(int64_t bytes) override;
  void Free(void* address) override;
  absl::Status CopyToDevice(const void* source, int64_t bytes, void* destination) override;
  absl::Status CopyToHost(const void* source, int64_t bytes, void* destination) override;
  absl::Status Launch(const Kernel& kernel, int64_t thread_count) override;
  absl::Status ScanExclusive(int64_t* values, int64_t count) override;
  absl::Status SortProducts(ProductArrays& products, ProductArrays& alternate, int64_t count,
                            int key_bits) override;
  absl::Status Synchronize() override;

  // Tests access these between operations.
  int64_t memory_bytes = int64_t{1} << 30;
  int64_t allocated_bytes = 0;
  int64_t uploaded_bytes = 0;
  int64_t call_count = 0;
  int64_t failing_call = -1;  // The call fails that is made when call_count has this value.
  size_t skipped_kernel = std::variant_npos;  // The index in Kernel of one that does nothing.

 private:
  struct Allocation {
    std::span<std::byte> pages;  // Excludes the guard page.
    int64_t bytes;
  };

  // Calls `operation` with the memory accessible.
  absl::Status RunCall(int64_t count, const auto& operation);

  // Aborts unless the range is inside one allocation.
  void CheckRange(const void* address, int64_t bytes) const;

  std::mutex mutex_;
  std::map<const void*, Allocation> allocations_;
};

}  // namespace sparsewire::cuda
