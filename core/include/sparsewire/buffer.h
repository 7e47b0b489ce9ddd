// An owning array of uninitialized elements. Allocating one touches no pages.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <type_traits>
#include <utility>

namespace sparsewire {

namespace internal {
// Calls reallocarray, and requests transparent huge pages for a large block. Throws std::bad_alloc
// on failure.
void* Reallocate(void* block, size_t count, size_t element_bytes);
}  // namespace internal

// Configures malloc to retain freed memory, so that later operations do not incur page faults on it
// again. Intended for programs that multiply repeatedly and have no memory budget.
void DisableHeapTrimming();

// Returns the number of bytes from `address` to the next multiple of `alignment`.
inline int64_t GetAlignmentPadding(const void* address, size_t alignment) {
  return static_cast<int64_t>(-reinterpret_cast<uintptr_t>(address) % alignment);
}

template <typename T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;

  Buffer() = default;
  explicit Buffer(int64_t size) { resize(size); }
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    data_ = std::move(other.data_);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }
  ~Buffer() = default;

  // Preserves the first `size` elements; new elements are uninitialized. Large buffers are
  // remapped, not copied.
  void resize(int64_t size) {
    void* resized = internal::Reallocate(data_.get(), static_cast<size_t>(size), sizeof(T));
    static_cast<void>(data_.release());
    data_.reset(static_cast<T*>(resized));
    size_ = size;
  }

  int64_t size() const { return size_; }
  T* data() { return data_.get(); }
  const T* data() const { return data_.get(); }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size_; }
  const T* end() const { return data() + size_; }
  T& operator[](int64_t i) { return data()[i]; }
  const T& operator[](int64_t i) const { return data()[i]; }

 private:
  struct Free {
    void operator()(T* block) const { std::free(block); }
  };

  std::unique_ptr<T, Free> data_;
  int64_t size_ = 0;
};

}  // namespace sparsewire
