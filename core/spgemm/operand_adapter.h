// Adapts the new values that a plan receives to the form that its kernels were analyzed for.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "core/base/status.h"
#include "core/matrix/convert.h"
#include "core/spgemm/operands.h"

namespace sparsewire {

// Appends `bytes`, rounded up to a multiple of 8, to a workspace of `used_bytes`. Returns their
// offset.
inline int64_t AllocateWorkspaceBytes(int64_t bytes, int64_t& used_bytes) {
  return std::exchange(used_bytes, used_bytes + (bytes + 7) / 8 * 8);
}

// Permutes and converts one operand's new values to the order and type that the kernels require.
class OperandAdapter {
 public:
  // For each entry in the kernels' order, `positions` holds its index in the caller's array. It is
  // empty if the two orders are equal.
  OperandAdapter(const char* name, const std::optional<CsrMatrix>& operand,
                 std::span<const double> positions, ValueType type, ValueMap map,
                 int64_t& used_bytes)
      : name_(name),
        shape_(operand ? operand->shape() : Shape{.type = ValueType::kPattern}),
        source_indices_(shape_.type == ValueType::kPattern ? 0 : std::ssize(positions)),
        type_(type),
        map_(map),
        needs_conversion_(NeedsConversion(shape_.type, type, map)),
        reordered_offset_(AllocateWorkspaceBytes(
            source_indices_.size() * BytesPerValue(shape_.type), used_bytes)),
        converted_offset_(AllocateWorkspaceBytes(
            needs_conversion_ ? shape_.nnz * BytesPerValue(type) : 0, used_bytes)) {
    std::copy_n(positions.begin(), source_indices_.size(), source_indices_.begin());
  }

  // Returns the adapted values, which are either `values` or an array in `workspace`.
  absl::StatusOr<const void*> AdaptValues(Values values, std::byte* workspace,
                                          CancellationPoller& poller) const {
    const int64_t expected = shape_.type == ValueType::kPattern ? 0 : shape_.nnz;
    if (values.size != expected || (expected > 0 && values.type != shape_.type)) {
      return InvalidArgument(name_, " has ", values.size, " ", Name(values.type),
                             " values, but the plan takes ", expected, " of type ",
                             Name(shape_.type));
    }
    values.type = shape_.type;
    if (source_indices_.size() > 0) {
      RETURN_IF_ERROR(GatherValues(values, source_indices_, workspace + reordered_offset_, poller));
      values.data = workspace + reordered_offset_;
    }
    if (!needs_conversion_) return values.data;
    const MutableValues converted(type_, workspace + converted_offset_, shape_.nnz);
    RETURN_IF_ERROR(MapValues(values, map_, converted, poller));
    return converted.data;
  }

 private:
  const char* name_;
  Shape shape_;
  Buffer<int64_t> source_indices_;
  ValueType type_;
  ValueMap map_;
  bool needs_conversion_;
  int64_t reordered_offset_;
  int64_t converted_offset_;
};

}  // namespace sparsewire
