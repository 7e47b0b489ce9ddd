// Implements top-k with the backend's kernel for a small k and finite values, and otherwise with
// std::nth_element.
#include "core/ops/top_k.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <type_traits>
#include <utility>

#include "core/dispatch/registry.h"

namespace sparsewire {
namespace {

// A strict weak order in which NaN is below every number.
constexpr auto kRanksHigher = [](auto x, auto y) {
  return x > y || (std::isnan(y) && !std::isnan(x));
};

// Keeps the k largest values of each row. Among equal values, those in the lowest columns are kept.
template <typename T>
void SelectTopK(int64_t k, MutableRowBlock& block) {
  T* const copy = static_cast<T*>(block.scratch.values);
  FilterEntries<T>(block, [=](int64_t, std::span<T> row) {
    // No value ranks below the initial one, so a row of at most k entries keeps all of them.
    T kth_value =
        std::is_integral_v<T> ? std::numeric_limits<T>::min() : std::numeric_limits<T>::quiet_NaN();
    int64_t ties_to_keep = k;
    if (std::ssize(row) > k) {
      std::nth_element(copy, copy + k - 1, std::ranges::copy(row, copy).out, kRanksHigher);
      kth_value = copy[k - 1];
      ties_to_keep -=
          std::count_if(copy, copy + k, [&](T value) { return kRanksHigher(value, kth_value); });
    }
    return [=](uint32_t, T value) mutable {
      return kRanksHigher(value, kth_value) ||
             (!kRanksHigher(kth_value, value) && ties_to_keep-- > 0);
    };
  });
}

// Reverses the order of the values exactly. It is its own inverse, and NaN stays NaN.
template <typename T>
void ReverseValueOrder(MutableRowBlock& block) {
  for (T& value : block.values<T>()) {
    if constexpr (std::is_integral_v<T>) {
      value = static_cast<T>(~value);  // Unlike negation, this cannot overflow.
    } else {
      value = -value;
    }
  }
}

// Sorts each row by decreasing value. Equal values keep their order.
template <typename T>
void SortRowsByValue(MutableRowBlock& block) {
  const kernels::Output& scratch = block.scratch;
  int64_t begin = 0;
  for (const int64_t end : block.row_ends()) {
    uint32_t* const columns = block.columns().data() + begin;
    T* const values = block.values<T>().data() + begin;
    const std::span order(scratch.columns, end - std::exchange(begin, end));
    std::iota(order.begin(), order.end(), 0U);
    std::ranges::sort(order, [=](uint32_t i, uint32_t j) {
      return i < j ? !kRanksHigher(values[j], values[i]) : kRanksHigher(values[i], values[j]);
    });
    T* sorted_end = static_cast<T*>(scratch.values);
    for (uint32_t& index : order) *sorted_end++ = values[std::exchange(index, columns[index])];
    std::ranges::copy(order, columns);
    std::copy(static_cast<T*>(scratch.values), sorted_end, values);
  }
}

void KeepLargestValues(int64_t k, MutableRowBlock& block) {
  const kernels::IsaKernelTable& table = GetKernelTable(block.backend);
  const bool has_kernel = block.type == ValueType::kF32 || block.type == ValueType::kF64 ||
                          block.type == ValueType::kI32;
  if (k <= kernels::kMaxKernelTopK && has_kernel &&
      table.all_finite(block.type, block.entries.values, block.nnz())) {
    block.scratch.size = 0;
    table.keep_top_k(block.type, k, block.row_count(), block.entries, block.scratch);
    std::swap(block.entries, block.scratch);
  } else {
    WithType(block.type, [&]<typename T>(T) {
      if constexpr (!kIsComplex<T>) SelectTopK<T>(k, block);
    });
  }
}

}  // namespace

void TopKOperator::Apply(MutableRowBlock& block) const {
  WithType(block.type, [&]<typename T>(T) {
    if (smallest) ReverseValueOrder<T>(block);
    KeepLargestValues(k, block);
    if constexpr (!kIsComplex<T>) {
      if (sort_by_value) SortRowsByValue<T>(block);
    }
    if (smallest) ReverseValueOrder<T>(block);
  });
}

}  // namespace sparsewire
