// The interface to a GPU. Only its implementation, device.cu, depends on CUDA; tests substitute
// host threads. nvcc compiles this file as C++20.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/cuda/kernels.h"

namespace sparsewire::cuda {

// Thread-safe. Operations take effect in the order of their calls. Those other than the copies may
// return before they complete, and a later call then returns their error. Every error has the
// reason error_reason::kDeviceFailed, and a lack of memory is RESOURCE_EXHAUSTED. Every size and
// count must be positive.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string GetName() const = 0;
  virtual int64_t GetMemoryBytes() const = 0;

  virtual absl::StatusOr<void*> Allocate(int64_t bytes) = 0;
  virtual void Free(void* address) = 0;

  virtual absl::Status CopyToDevice(const void* source, int64_t bytes, void* destination) = 0;
  virtual absl::Status CopyToHost(const void* source, int64_t bytes, void* destination) = 0;

  // Calls `kernel` for each index in [0, thread_count), in any order.
  virtual absl::Status Launch(const Kernel& kernel, int64_t thread_count) = 0;

  // Replaces each value by the sum of those before it.
  virtual absl::Status ScanExclusive(int64_t* values, int64_t count) = 0;

  // Sorts `products` stably by keys of `key_bits` bits. Overwrites `alternate`, and may exchange
  // the pointers of the two.
  virtual absl::Status SortProducts(ProductArrays& products, ProductArrays& alternate,
                                    int64_t count, int key_bits) = 0;

  // Waits until all earlier operations have completed.
  virtual absl::Status Synchronize() = 0;
};

// Opens the first visible GPU. Returns UNIMPLEMENTED in a build without CUDA.
absl::StatusOr<std::unique_ptr<Device>> OpenDevice();

}  // namespace sparsewire::cuda
