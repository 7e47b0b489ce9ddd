// Arrays and matrices in device memory, and the cache that keeps matrices there between calls.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <span>

#include "core/base/status.h"
#include "core/cuda/runtime.h"
#include "sparsewire/csr_matrix.h"

namespace sparsewire::cuda {

// An owning array of uninitialized elements. An empty array calls no function of the device.
template <typename T>
class DeviceArray {
 public:
  absl::Status Allocate(Device& device, int64_t size) {
    if (size == 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(void* const address, device.Allocate(size * int64_t{sizeof(T)}));
    data_ = {static_cast<T*>(address), Deleter{&device}};
    size_ = size;
    return absl::OkStatus();
  }

  // Allocates `size` elements, and copies them from `source`.
  absl::Status Upload(Device& device, const void* source, int64_t size) {
    RETURN_IF_ERROR(Allocate(device, size));
    return size == 0 ? absl::OkStatus() : device.CopyToDevice(source, bytes(), data());
  }

  T* data() const { return data_.get(); }
  int64_t bytes() const { return size_ * int64_t{sizeof(T)}; }

 private:
  struct Deleter {
    void operator()(T* address) const { device->Free(address); }
    Device* device;
  };

  std::unique_ptr<T, Deleter> data_;
  int64_t size_ = 0;
};

// Owns the arrays of a SparseView.
struct DeviceMatrix {
  SparseView view() const {
    return {rows, offsets.data(), columns.data(), values.data(), masks.data()};
  }
  int64_t bytes() const {
    return offsets.bytes() + columns.bytes() + values.bytes() + masks.bytes();
  }

  int64_t rows = 0;
  DeviceArray<int64_t> offsets;
  DeviceArray<int32_t> columns;
  DeviceArray<std::byte> values;
  DeviceArray<uint8_t> masks;
};

enum class DeviceFormat : uint8_t { kCsr, kPanels };

// The copy of one matrix in one format, which is uploaded on first use. It stays on the device for
// the lifetime of this object if Runtime::cache_limit_bytes allows it. Thread-safe.
class DeviceCopy {
 public:
  // Returns the object in the FormCache of a prepared matrix, and otherwise a new one.
  static std::shared_ptr<DeviceCopy> FindOrCreate(Runtime& runtime, const CsrMatrix& matrix,
                                                  DeviceFormat format);

  DeviceCopy(Runtime& runtime, DeviceFormat format) : runtime_(runtime), format_(format) {}
  ~DeviceCopy();

  // `matrix` is the one that was passed to FindOrCreate(). For kPanels, it must have an entry.
  absl::StatusOr<std::shared_ptr<const DeviceMatrix>> GetOrUpload(const CsrMatrix& matrix);

 private:
  Runtime& runtime_;
  const DeviceFormat format_;
  std::mutex mutex_;
  std::shared_ptr<const DeviceMatrix> cached_;
};

}  // namespace sparsewire::cuda
