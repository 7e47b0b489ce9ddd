// The statistics and the spy plot that the command `stats` shows. Time and memory depend on the
// number of rows and entries, but not on the number of columns.
#pragma once

#include <cstdint>
#include <string>

#include "sparsewire/csr_matrix.h"

namespace sparsewire::cli {

struct PatternStatistics {
  double density = 0;
  int64_t min_row_length = 0;
  double mean_row_length = 0;
  int64_t max_row_length = 0;
  double row_length_stddev = 0;
  int64_t empty_row_count = 0;
  double mean_run_length = 0;  // A run is a maximal sequence of consecutive columns in a row.
};

PatternStatistics ComputePatternStatistics(const CsrMatrix& matrix);

struct ValueStatistics {
  // Complex values count as their magnitudes.
  // NaN is ignored. If no other value exists, min_value is greater than max_value.
  double min_value = 0;
  double max_value = 0;
  int64_t zero_count = 0;
  int64_t non_finite_count = 0;
};

// `matrix` must not be a pattern.
ValueStatistics ComputeValueStatistics(const CsrMatrix& matrix);

// Returns "values" if A = Aᵀ, "pattern" if only their patterns are equal, and otherwise "none".
const char* ClassifySymmetry(const CsrMatrix& matrix);

// Returns the number of scalar multiplications in A·A, or in A·Aᵀ if A is not square.
int64_t CountSquareProducts(const CsrMatrix& matrix);

// Draws the pattern in a frame whose interior is at most `width` characters wide. Darker cells are
// denser. Returns an empty string if `width` is below 2 or the matrix has no rows or columns.
std::string DrawSpyPlot(const CsrMatrix& matrix, int width);

}  // namespace sparsewire::cli
