// Matrix factories for tests and benchmarks. The inline ones need only sparsewire_generators.
#pragma once

#include <cstdint>
#include <limits>
#include <random>
#include <utility>
#include <vector>

#include "sparsewire/csr_matrix.h"
#include "sparsewire/dense_matrix.h"
#include "sparsewire/generate.h"
#include "tests/support/value_or_throw.h"

namespace sparsewire {

inline constexpr int64_t kMiB = int64_t{1} << 20;
inline constexpr double kInf = std::numeric_limits<double>::infinity();

// The (column, value) pairs of one row. Columns may be unsorted or repeated.
using Entries = std::vector<std::pair<int32_t, double>>;

CsrMatrix MakeSparse(int64_t cols, const std::vector<Entries>& rows,
                     ValueType type = ValueType::kF64);

// Stores every value of `rows`, including zeros.
CsrMatrix MakeDense(const std::vector<std::vector<double>>& rows, ValueType type = ValueType::kF64);

CsrMatrix MakeIdentity(int32_t size);

// Returns a random mix of empty rows, short rows, long rows, runs of consecutive columns and copies
// of the previous row's pattern. Values are small integers, so sums are exact in every type.
CsrMatrix MakeMixedRows(std::mt19937& random, int32_t rows, int32_t cols, int32_t max_row_length,
                        ValueType type);

inline CsrMatrix MakeCsr(int64_t cols, const std::vector<int64_t>& row_offsets,
                         const std::vector<int32_t>& columns, const std::vector<double>& values) {
  return GetValueOrThrow(
      CsrMatrix::Copy({std::ssize(row_offsets) - 1, cols, row_offsets, columns, values}));
}

// Values are small integers, so products are bitwise identical on every machine.
inline CsrMatrix MakeRandomMatrix(int64_t rows, int64_t cols, int64_t entries_per_row,
                                  ValueType type = ValueType::kF64, uint64_t seed = 1) {
  const Uniform uniform{rows, cols, entries_per_row};
  return GetValueOrThrow(GetValueOrThrow(Generate(uniform, {ValueType::kI8, seed})).As(type));
}

inline CsrMatrix MakeOnes(int64_t rows, int64_t cols, ValueType type = ValueType::kF64) {
  return GetValueOrThrow(MakeRandomMatrix(rows, cols, cols, ValueType::kI8).Pattern().As(type));
}

inline DenseMatrix MakeRandomVectors(int64_t rows, int64_t vectors,
                                     ValueType type = ValueType::kF64, uint64_t seed = 1) {
  return GetValueOrThrow(ToDense(MakeRandomMatrix(rows, vectors, vectors, type, seed)));
}

inline bool IsBitwiseEqual(const DenseMatrix& a, const DenseMatrix& b) {
  return IsBitwiseEqual(GetValueOrThrow(ToCsr(a.view())), GetValueOrThrow(ToCsr(b.view())));
}

}  // namespace sparsewire
