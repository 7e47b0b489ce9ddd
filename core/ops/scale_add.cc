// Implements scaling, and addition as a merge of sorted rows into the scratch buffer.
#include "core/ops/scale_add.h"

#include <cmath>
#include <type_traits>
#include <utility>

#include "core/matrix/value_arithmetic.h"

namespace sparsewire {
namespace {

// Stores `value`. If it overflows, and `first_overflow` is still negative, sets that to `index`.
template <typename T>
void StoreChecked(WideOf<T> value, T* values, int64_t index, int64_t& first_overflow) {
  values[index] = static_cast<T>(value);
  if constexpr (std::is_same_v<T, int64_t>) {
    if (value != values[index] && first_overflow < 0) first_overflow = index;
  }
}

void ReportOverflow(int64_t first_overflow, MutableRowBlock& block) {
  if (first_overflow < 0) return;
  block.status.Update(MakeOverflowError(block.DescribeEntry(first_overflow)));
}

// Returns the index of the first value that overflows, or -1.
template <typename T>
int64_t AddRows(const CsrView& addend, T beta, AddOperation add, MutableRowBlock& block) {
  using Wide = WideOf<T>;
  const auto scale = [=](T value) { return ScaleValue(beta, value); };
  int64_t first_overflow = -1;
  const T* const input_values = block.values<T>().data();
  const T* const addend_values = static_cast<const T*>(addend.values.data);
  T* const output_values = static_cast<T*>(block.scratch.values);
  const auto add_entry = [&](int64_t index, int64_t i, bool is_in_input, int64_t j,
                             bool is_in_addend) {
    Wide value = is_in_addend ? scale(addend_values[j]) : input_values[i];
    if (is_in_input && is_in_addend) value = AddValues<Wide>(add, input_values[i], value);
    StoreChecked(value, output_values, index, first_overflow);
    return true;
  };
  kernels::MergeRows({0, block.entries.row_ends, block.entries.columns},
                     GetSortedRows(addend, block.rows.begin), block.row_count(), block.scratch,
                     add_entry);
  return first_overflow;
}

}  // namespace

void ScaleOperator::Apply(MutableRowBlock& block) const {
  int64_t first_overflow = -1;
  WithType(block.type, [&]<typename T>(T) {
    const WideOf<T> scale = ConvertScale<T>(alpha);
    const std::span<T> values = block.values<T>();
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      StoreChecked(scale * values[i], values.data(), i, first_overflow);
    }
  });
  ReportOverflow(first_overflow, block);
}

void AddOperator::Apply(MutableRowBlock& block) const {
  const int64_t first_overflow = WithType(block.type, [&]<typename T>(T) {
    return AddRows(addend, ConvertScale<T>(beta), add, block);
  });
  std::swap(block.entries, block.scratch);
  ReportOverflow(first_overflow, block);
}

}  // namespace sparsewire
