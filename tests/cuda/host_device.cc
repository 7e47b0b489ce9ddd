// Implements HostDevice, and an OpenDevice() that returns one.
#include "tests/cuda/host_device.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <thread>
#include <vector>

#include "core/base/status.h"
#include "sparsewire/error_reason.h"

namespace sparsewire::cuda {
namespace {

constexpr int kUninitializedByte = 0xFF;  // NaN as a float, and -1 as an integer.

}  // namespace

absl::Status HostDevice::RunCall(int64_t count, const auto& operation) {
  const std::scoped_lock lock(mutex_);
  if (count <= 0) std::abort();
  if (call_count++ == failing_call) {
    return WithErrorReason(error_reason::kDeviceFailed, absl::InternalError("injected failure"));
  }
  const auto protect = [&](int protection) {
    for (const auto& [address, allocation] : allocations_) {
      mprotect(allocation.pages.data(), allocation.pages.size(), protection);
    }
  };
  protect(PROT_READ | PROT_WRITE);
  operation();
  protect(PROT_NONE);
  return absl::OkStatus();
}

void HostDevice::CheckRange(const void* address, int64_t bytes) const {
  auto found = allocations_.upper_bound(address);
  if (found == allocations_.begin()) std::abort();
  const std::span<std::byte> pages = (--found)->second.pages;
  if (static_cast<const std::byte*>(address) + bytes > pages.data() + pages.size()) std::abort();
}

absl::StatusOr<void*> HostDevice::Allocate(int64_t bytes) {
  void* address = nullptr;
  RETURN_IF_ERROR(RunCall(bytes, [&] {
    if (allocated_bytes + bytes > memory_bytes) return;
    const size_t size = CountTiles(bytes, getpagesize()) * getpagesize();
    auto* const pages = static_cast<std::byte*>(
        mmap(nullptr, size + getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (mprotect(pages, size, PROT_READ | PROT_WRITE) != 0) std::abort();
    std::memset(pages, kUninitializedByte, size);
    address = pages + size - bytes;
    allocations_[address] = {{pages, size}, bytes};
    allocated_bytes += bytes;
  }));
  if (address != nullptr) return address;
  return WithErrorReason(error_reason::kDeviceFailed,
                         absl::ResourceExhaustedError("out of device memory"));
}

void HostDevice::Free(void* address) {
  const std::scoped_lock lock(mutex_);
  const auto [pages, bytes] = allocations_.at(address);
  munmap(pages.data(), pages.size() + getpagesize());
  allocated_bytes -= bytes;
  allocations_.erase(address);
}

absl::Status HostDevice::CopyToDevice(const void* source, int64_t bytes, void* destination) {
  return RunCall(bytes, [&] {
    CheckRange(destination, bytes);
    std::memcpy(destination, source, bytes);
    uploaded_bytes += bytes;
  });
}

absl::Status HostDevice::CopyToHost(const void* source, int64_t bytes, void* destination) {
  return RunCall(bytes, [&] {
    CheckRange(source, bytes);
    std::memcpy(destination, source, bytes);
  });
}

absl::Status HostDevice::Launch(const Kernel& kernel, int64_t thread_count) {
  return RunCall(thread_count, [&] {
    if (kernel.index() == skipped_kernel) return;
    // The decreasing order exposes a thread that reads the output of an earlier one.
    const auto run_threads = [&](int64_t begin, int64_t end) {
      std::visit(
          [&](const auto& function) {
            while (end > begin) function(--end);
          },
          kernel);
    };
    const std::jthread thread(run_threads, 0, thread_count / 2);
    run_threads(thread_count / 2, thread_count);
  });
}

absl::Status HostDevice::ScanExclusive(int64_t* values, int64_t count) {
  return RunCall(count, [&] { std::exclusive_scan(values, values + count, values, int64_t{0}); });
}

absl::Status HostDevice::SortProducts(ProductArrays& products, ProductArrays& alternate,
                                      int64_t count, int key_bits) {
  return RunCall(std::min<int64_t>(count, key_bits), [&] {
    // One stable counting sort for each byte, so the result may be in either pair of arrays.
    for (int shift = 0; shift < key_bits; shift += 8) {
      const uint64_t digit_count = uint64_t{1} << std::min(8, key_bits - shift);
      const auto get_digit = [&](int64_t i) { return (products.keys[i] >> shift) % digit_count; };
      std::vector<int64_t> offsets(digit_count);
      for (int64_t i = 0; i < count; ++i) ++offsets[get_digit(i)];
      std::exclusive_scan(offsets.begin(), offsets.end(), offsets.begin(), int64_t{0});
      for (int64_t i = 0; i < count; ++i) {
        const int64_t index = offsets[get_digit(i)]++;
        alternate.keys[index] = products.keys[i];
        alternate.values[index] = products.values[i];
      }
      std::swap(products, alternate);
    }
  });
}

absl::Status HostDevice::Synchronize() {
  return RunCall(1, [] {});
}

absl::StatusOr<std::unique_ptr<Device>> OpenDevice() { return std::make_unique<HostDevice>(); }

}  // namespace sparsewire::cuda
