// Random operands for the tests of array operations, and their dense form for an oracle.
#pragma once

#include <gtest/gtest.h>

#include <complex>
#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include "sparsewire/array_operations.h"
#include "tests/support/matrices.h"

namespace sparsewire::testing {

// An array in one uniform representation. An absent entry is nullopt.
struct EntryGrid {
  using Value = std::complex<double>;

  // Broadcasts a dimension of size 1.
  std::optional<Value> GetEntry(int64_t row, int64_t column) const {
    return entries[row % rows * cols + column % cols];
  }

  int64_t rows = 0;
  int64_t cols = 0;
  ValueType type = ValueType::kF64;
  bool is_sparse = false;
  std::vector<std::optional<Value>> entries = decltype(entries)(rows * cols);
};

// Returns a dense array as a matrix that stores every entry.
inline CsrMatrix ToStoredEntries(const Array& array) {
  if (const auto* matrix = std::get_if<CsrMatrix>(&array)) return *matrix;
  return GetValueOrThrow(ToCsr(std::get<DenseArray>(array).view()));
}

inline EntryGrid ToGrid(const Array& array) {
  const CsrMatrix matrix = ToStoredEntries(array);
  GetValueOrThrow(CsrMatrix::Copy(matrix.view()));  // Validates the arrays.
  EntryGrid grid{matrix.rows(), matrix.cols(), matrix.type(), array.index() == 0};
  const CsrMatrix converted = GetValueOrThrow(matrix.As(ValueType::kC128));
  const auto values = converted.values().as<EntryGrid::Value>();
  for (int64_t row = 0, i = 0; row < grid.rows; ++row) {
    EXPECT_TRUE(std::ranges::is_sorted(matrix.columns_of(row)));
    for (const int32_t j : matrix.columns_of(row)) grid.entries[row * grid.cols + j] = values[i++];
  }
  return grid;
}

inline DenseArray MakeDenseArray(const CsrMatrix& matrix) {
  return DenseArray(GetValueOrThrow(ToDense(matrix)));
}

// Values are integers from -5 to 5, zero included. A sparse matrix has rows of every density.
inline Array MakeRandomArray(std::mt19937& random, int64_t rows, int64_t cols, ValueType type,
                             bool is_sparse) {
  const bool is_complex = type == ValueType::kC64 || type == ValueType::kC128;
  const auto get_value = [&] {
    return type == ValueType::kBool ? random() % 2 : static_cast<double>(random() % 11) - 5;
  };
  std::vector<int64_t> row_offsets = {0};
  std::vector<int32_t> columns;
  std::vector<EntryGrid::Value> values;
  for (int64_t row = 0; row < rows; ++row) {
    const auto density = is_sparse ? random() % 5 : 4;
    for (int32_t column = 0; column < cols; ++column) {
      if (random() % 4 >= density) continue;
      columns.push_back(column);
      values.push_back({get_value(), is_complex ? get_value() : 0});
    }
    row_offsets.push_back(std::ssize(columns));
  }
  const CsrMatrix matrix = GetValueOrThrow(
      GetValueOrThrow(CsrMatrix::Copy({rows, cols, row_offsets, columns, values})).As(type));
  return is_sparse ? Array(matrix) : MakeDenseArray(matrix);
}

inline Array ApplyOrThrow(ArrayOperation operation, const Array& x,
                          const std::optional<Array>& y = {}, const ArrayOptions& options = {},
                          const Context& context = {}) {
  return GetValueOrThrow(ApplyArrayOperation(operation, x, y, options, context));
}

}  // namespace sparsewire::testing
