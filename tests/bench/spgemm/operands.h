// Loads the operands of a benchmark program as sparsewire matrices.
#pragma once

#include "sparsewire/spgemm.h"
#include "tests/bench/harness.h"
#include "tests/bench/library_support.h"

namespace sparsewire::bench {

inline Operands BuildOperands(const Arguments& arguments) {
  const ValueType type = GetValueOrExit(ParseEnum<ValueType>(arguments.type));
  const auto matrices = LoadOperands(arguments, [&](const OperandFile& operand) {
    const CsrView view{
        operand.rows, operand.cols, operand.row_offsets, operand.columns,
        operand.real_values.empty() ? Values(operand.integer_values) : Values(operand.real_values)};
    return GetValueOrExit(GetValueOrExit(CsrMatrix::Copy(view)).As(type));
  });
  Operands operands{*matrices[0], *matrices[1]};
  if (matrices.size() > 2) {
    (arguments.operation == "rap" ? operands.third : operands.mask) = *matrices[2];
  }
  return operands;
}

}  // namespace sparsewire::bench
