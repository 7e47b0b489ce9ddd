// The operands of an SpGEMM as an array of slots, in the order in which they are transferred.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "sparsewire/spgemm.h"
#include "sparsewire/v1/sparsewire.pb.h"

namespace sparsewire::wire {

struct OperandField {
  const char* field;  // The field name, which `same_as` refers to.
  const char* name;   // The name in error messages.
  bool (v1::SpGEMMRequest::*has)() const;
  const v1::Matrix& (v1::SpGEMMRequest::*get)() const;
  v1::Matrix* (v1::SpGEMMRequest::*add)();
};

inline constexpr size_t kSlotCount = 5;
inline constexpr size_t kMaskSlot = 3;
extern const std::array<OperandField, kSlotCount> kOperandFields;

template <typename Matrix>
using Slots = std::array<std::optional<Matrix>, kSlotCount>;

template <typename Matrix>
Slots<Matrix> ToSlots(const BasicOperands<Matrix>& operands) {
  return {operands.a, operands.b, operands.third, operands.mask, operands.addend};
}

// The slot of A must be set. B defaults to A.
template <typename Matrix>
BasicOperands<Matrix> FromSlots(const Slots<Matrix>& slots) {
  const auto& [a, b, third, mask, addend] = slots;
  return {*a, b.value_or(*a), third, mask, addend};
}

// Returns an upper bound on the size of the result from the shapes alone, limited to `cap`.
int64_t GetResultBytesBound(const OperandShapes& shapes, const SpGEMMOptions& options, int64_t cap);

}  // namespace sparsewire::wire
