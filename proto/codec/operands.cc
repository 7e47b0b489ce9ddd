// Maps operand slots to the fields of SpGEMMRequest, and bounds the size of the result from shapes.
#include "proto/codec/operands.h"

#include <algorithm>
#include <optional>

#include "core/matrix/type_rules.h"

namespace sparsewire::wire {

using Request = v1::SpGEMMRequest;

const std::array<OperandField, kSlotCount> kOperandFields = {{
    {"a", "A", &Request::has_a, &Request::a, &Request::mutable_a},
    {"b", "B", &Request::has_b, &Request::b, &Request::mutable_b},
    {"third", "the third factor", &Request::has_third, &Request::third, &Request::mutable_third},
    {"mask", "the mask", &Request::has_mask, &Request::mask, &Request::mutable_mask},
    {"addend", "the addend", &Request::has_addend, &Request::addend, &Request::mutable_addend},
}};

int64_t GetResultBytesBound(const OperandShapes& shapes, const SpGEMMOptions& options,
                            int64_t cap) {
  const auto is_complex = [](const std::optional<Shape>& shape) {
    return shape && IsComplexType(shape->type);
  };
  const bool has_complex_result = is_complex(shapes.a) || is_complex(shapes.b) ||
                                  is_complex(shapes.third) || is_complex(shapes.addend) ||
                                  options.alpha_imag != 0 || options.beta_imag != 0;
  const ValueType widest_type = has_complex_result ? ValueType::kC128 : ValueType::kF64;
  if (options.sum) return std::min(cap, Shape{1, 1, 1, widest_type}.bytes());
  const int64_t rows = options.transpose_a ? shapes.a.cols : shapes.a.rows;
  int64_t cols = options.transpose_b ? shapes.b.rows : shapes.b.cols;
  // Limiting each factor to `cap` does not change the result, and prevents overflow.
  const auto apply_cap = [cap](int64_t count) { return std::min(count, cap); };
  int64_t entries = apply_cap(apply_cap(shapes.a.nnz) * apply_cap(shapes.b.nnz));
  if (shapes.third) {
    cols = shapes.third->cols;
    entries = apply_cap(entries * apply_cap(shapes.third->nnz));
  }
  if (shapes.addend) entries += shapes.addend->nnz;
  return apply_cap(Shape{rows, cols, std::min(entries, rows * cols), widest_type}.bytes());
}

}  // namespace sparsewire::wire
