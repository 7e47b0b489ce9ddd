// Implements Device with the CUDA runtime and CUB. All work is ordered by the default stream.
#include <cuda_runtime.h>

#include <algorithm>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "core/base/status.h"
#include "core/cuda/device.h"
#include "sparsewire/error_reason.h"

namespace sparsewire::cuda {
namespace {

constexpr int kDeviceIndex = 0;
constexpr cudaStream_t kStream = nullptr;
constexpr int kThreadsPerBlock = 128;

absl::Status ToStatus(const char* operation, cudaError_t error) {
  if (error == cudaSuccess) return absl::OkStatus();
  cudaGetLastError();  // Resets the error, which this thread's next launch would report again.
  const absl::StatusCode code = error == cudaErrorMemoryAllocation
                                    ? absl::StatusCode::kResourceExhausted
                                    : absl::StatusCode::kInternal;
  return WithErrorReason(
      error_reason::kDeviceFailed,
      absl::Status(code, absl::StrCat(operation, " failed: ", cudaGetErrorString(error))));
}

// Runs `call`, which returns a cudaError_t, with kDeviceIndex as the current device. That setting
// belongs to the thread, and is shared with the other CUDA libraries of the process.
template <typename Call>
absl::Status CallOnDevice(const char* operation, const Call& call) {
  int previous_index = kDeviceIndex;
  RETURN_IF_ERROR(ToStatus("cudaGetDevice", cudaGetDevice(&previous_index)));
  if (previous_index == kDeviceIndex) return ToStatus(operation, call());
  RETURN_IF_ERROR(ToStatus("cudaSetDevice", cudaSetDevice(kDeviceIndex)));
  absl::Status status = ToStatus(operation, call());
  status.Update(ToStatus("cudaSetDevice", cudaSetDevice(previous_index)));
  return status;
}

template <typename Function>
__global__ void RunThreads(const Function function, int64_t thread_count) {
  for (int64_t index = int64_t{blockIdx.x} * kThreadsPerBlock + threadIdx.x; index < thread_count;
       index += int64_t{gridDim.x} * kThreadsPerBlock) {
    function(index);
  }
}

template <typename Function>
void LaunchThreads(const Function& function, int64_t thread_count) {
  const auto block_count = static_cast<unsigned>(
      std::min<int64_t>(CountTiles(thread_count, kThreadsPerBlock), INT32_MAX));
  RunThreads<<<block_count, kThreadsPerBlock, 0, kStream>>>(function, thread_count);
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(const cudaDeviceProp& properties) : properties_(properties) {}

  std::string GetName() const override { return properties_.name; }
  int64_t GetMemoryBytes() const override { return properties_.totalGlobalMem; }

  absl::StatusOr<void*> Allocate(int64_t bytes) override {
    void* address = nullptr;
    RETURN_IF_ERROR(
        CallOnDevice("cudaMallocAsync", [&] { return cudaMallocAsync(&address, bytes, kStream); }));
    return address;
  }

  void Free(void* address) override {
    CallOnDevice("cudaFreeAsync", [&] { return cudaFreeAsync(address, kStream); }).IgnoreError();
  }

  absl::Status CopyToDevice(const void* source, int64_t bytes, void* destination) override {
    RETURN_IF_ERROR(CallOnDevice("cudaMemcpy", [&] {
      return cudaMemcpy(destination, source, bytes, cudaMemcpyHostToDevice);
    }));
    return Synchronize();  // cudaMemcpy returns as soon as it has staged pageable memory.
  }

  absl::Status CopyToHost(const void* source, int64_t bytes, void* destination) override {
    return CallOnDevice("cudaMemcpy", [&] {
      return cudaMemcpy(destination, source, bytes, cudaMemcpyDeviceToHost);
    });
  }

  absl::Status Launch(const Kernel& kernel, int64_t thread_count) override {
    return CallOnDevice("a kernel launch", [&] {
      std::visit([&](const auto& function) { LaunchThreads(function, thread_count); }, kernel);
      return cudaGetLastError();
    });
  }

  absl::Status ScanExclusive(int64_t* values, int64_t count) override {
    return RunWithStorage("cub::DeviceScan", [&](void* storage, size_t& bytes) {
      return cub::DeviceScan::ExclusiveSum(storage, bytes, values, count, kStream);
    });
  }

  absl::Status SortProducts(ProductArrays& products, ProductArrays& alternate, int64_t count,
                            int key_bits) override {
    cub::DoubleBuffer<uint64_t> keys(products.keys, alternate.keys);
    cub::DoubleBuffer<double> values(products.values, alternate.values);
    RETURN_IF_ERROR(RunWithStorage("cub::DeviceRadixSort", [&](void* storage, size_t& bytes) {
      return cub::DeviceRadixSort::SortPairs(storage, bytes, keys, values, count, 0, key_bits,
                                             kStream);
    }));
    products = {keys.Current(), values.Current()};
    alternate = {keys.Alternate(), values.Alternate()};
    return absl::OkStatus();
  }

  absl::Status Synchronize() override {
    return CallOnDevice("cudaStreamSynchronize", [] { return cudaStreamSynchronize(kStream); });
  }

 private:
  // Calls a CUB algorithm twice: with null to get the size of its temporary storage, and with that.
  template <typename Algorithm>
  absl::Status RunWithStorage(const char* name, const Algorithm& algorithm) {
    size_t bytes = 0;
    RETURN_IF_ERROR(CallOnDevice(name, [&] { return algorithm(nullptr, bytes); }));
    ASSIGN_OR_RETURN(void* const storage, Allocate(std::max<int64_t>(bytes, 1)));
    absl::Status status = CallOnDevice(name, [&] { return algorithm(storage, bytes); });
    Free(storage);
    return status;
  }

  const cudaDeviceProp properties_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenDevice() {
  cudaDeviceProp properties{};
  RETURN_IF_ERROR(ToStatus("opening the GPU", cudaGetDeviceProperties(&properties, kDeviceIndex)));
  // By default the pool returns all free memory to the driver at each synchronization.
  uint64_t retained_bytes = properties.totalGlobalMem / 4 * 3;
  cudaMemPool_t pool = nullptr;
  RETURN_IF_ERROR(ToStatus("cudaDeviceGetMemPool", cudaDeviceGetMemPool(&pool, kDeviceIndex)));
  RETURN_IF_ERROR(
      ToStatus("cudaMemPoolSetAttribute",
               cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &retained_bytes)));
  return std::make_unique<CudaDevice>(properties);
}

}  // namespace sparsewire::cuda
