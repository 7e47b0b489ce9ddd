// Implements the conversions of a row block.
#include "core/ops/convert.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "core/matrix/convert.h"
#include "core/matrix/type_rules.h"

namespace sparsewire {
namespace {

// Returns the part of to.values that the next `count` entries occupy.
MutableValues GetNextValues(const kernels::Output& to, ValueType type, int64_t count) {
  return MutableValues(type, to.values, to.size + count).slice(to.size, to.size + count);
}

}  // namespace

void RemapColumnsOperator::Apply(MutableRowBlock& block) const {
  for (uint32_t& column : block.columns()) column = new_columns[column];
}

void ToBooleanOperator::Apply(MutableRowBlock& block) {
  WithType(block.type, [&]<typename T>(T) {
    for (T& value : block.values<T>()) value = value != T{0} ? T{1} : T{0};
  });
}

void RoundToF32Operator::Apply(MutableRowBlock& block) {
  if (block.type != ValueType::kF64) return;
  for (double& value : block.values<double>()) value = static_cast<float>(value);
}

void CopyRows(const kernels::Output& from, int64_t row_count, ValueType type, kernels::Output& to) {
  CopyValues({type, from.values, from.size}, GetNextValues(to, type, from.size));
  std::copy_n(from.columns, from.size, to.columns + to.size);
  std::transform(from.row_ends, from.row_ends + row_count, to.row_ends,
                 [offset = to.size](int64_t row_end) { return offset + row_end; });
  to.size += from.size;
}

absl::Status AppendRows(const MutableRowBlock& block, ValueType output_type,
                        kernels::Output& output) {
  if (block.type == output_type) {
    CopyRows(block.entries, block.row_count(), output_type, output);
    return absl::OkStatus();
  }
  const Values values(block.type, block.entries.values, block.nnz());
  const int64_t index =
      ConvertValuesExactly(values, GetNextValues(output, output_type, values.size));
  if (index < values.size) {  // Only f64 sums are narrowed to a type that may not hold them.
    return absl::OutOfRangeError(absl::StrFormat(
        "the result entry at %s is %.0f, which %s%d cannot represent; convert the operands to f64",
        block.DescribeEntry(index), values.as<double>()[index],
        IsIntegerType(output_type) ? "int" : "float", 8 * BytesPerValue(output_type)));
  }
  CopyRows(block.entries, block.row_count(), ValueType::kPattern, output);
  return absl::OkStatus();
}

}  // namespace sparsewire
