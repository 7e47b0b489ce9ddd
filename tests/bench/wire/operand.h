// Loads the operand of the wire benchmarks, which multiply A by itself or by its transpose.
#pragma once

#include <random>
#include <string>
#include <string_view>

#include "sparsewire/matrix_market.h"
#include "sparsewire/options.h"
#include "tests/support/value_or_throw.h"

namespace sparsewire {

// `value_kind` is "file" to keep the file's values, or "random" for uniform ones in [-1, 1).
inline CsrMatrix LoadOperand(const std::string& path, std::string_view value_kind) {
  CsrMatrix matrix = GetValueOrThrow(ReadMatrixMarket(path));
  if (value_kind == "file") return matrix;
  ValueBuffer values(ValueType::kF64, matrix.nnz());
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> distribution(-1, 1);
  for (double& value : values.mutable_view().as<double>()) value = distribution(random);
  return GetValueOrThrow(matrix.WithValues(std::move(values)));
}

inline SpGEMMOptions GetSquareOptions(const CsrMatrix& a) {
  return {.transpose_b = a.rows() != a.cols(), .baseline = Baseline::kNone};
}

}  // namespace sparsewire
