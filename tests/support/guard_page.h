// Copies of matrices whose arrays each end at an inaccessible page, so that a read past their end
// crashes the test. A caller's borrowed arrays may end there too.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>

#include "sparsewire/csr_matrix.h"
#include "tests/support/value_or_throw.h"

namespace sparsewire::testing {

inline CsrMatrix CopyBeforeGuardPages(const CsrMatrix& matrix) {
  const int64_t page_bytes = getpagesize();
  // Each of the three arrays needs less than a page of padding, and a guard page.
  const size_t mapping_bytes = matrix.shape().bytes() + 6 * page_bytes;
  void* const mapping = mmap(nullptr, mapping_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) std::abort();
  const std::shared_ptr<void> owner(mapping, [=](void* pages) { munmap(pages, mapping_bytes); });
  auto* next_page = static_cast<std::byte*>(mapping);
  const auto copy_array = [&]<typename T>(std::span<const T> array) {
    const size_t bytes = (array.size_bytes() + page_bytes - 1) / page_bytes * page_bytes;
    if (bytes > 0 && mprotect(next_page, bytes, PROT_READ | PROT_WRITE) != 0) std::abort();
    T* const copy = reinterpret_cast<T*>(next_page + bytes) - array.size();
    std::ranges::copy(array, copy);
    next_page += bytes + page_bytes;
    return std::span<const T>(copy, array.size());
  };
  CsrView view = matrix.view();
  view.row_offsets = copy_array(view.row_offsets);
  view.columns = copy_array(view.columns);
  const auto* const values = static_cast<const std::byte*>(view.values.data);
  view.values.data = copy_array(std::span(values, view.values.bytes())).data();
  return GetValueOrThrow(CsrMatrix::Borrow(view, "matrix", owner));
}

}  // namespace sparsewire::testing
