// Computes matrix statistics, and draws the spy plot.
#include "client/cli/commands/matrix_statistics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstddef>
#include <limits>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"

namespace sparsewire::cli {
namespace {

constexpr std::array kShades = {"░", "▒", "▓", "█"};

double DivideOrZero(int64_t numerator, int64_t denominator) {
  return denominator == 0 ? 0 : static_cast<double>(numerator) / static_cast<double>(denominator);
}

// Returns how many indices in [0, index_count) satisfy index * cell_count / index_count == cell.
int64_t CountIndicesInCell(int64_t cell, int64_t cell_count, int64_t index_count) {
  const auto get_first_index = [&](int64_t cell_index) {
    return (cell_index * index_count + cell_count - 1) / cell_count;
  };
  return get_first_index(cell + 1) - get_first_index(cell);
}

// Divides the matrix into height × width cells, and returns their densities in row-major order.
std::vector<double> ComputeCellDensities(const CsrMatrix& matrix, int64_t height, int64_t width) {
  std::vector<double> cells(height * width);
  for (int64_t row = 0; row < matrix.rows(); ++row) {
    double* cell_row = &cells[row * height / matrix.rows() * width];
    for (const int32_t column : matrix.columns_of(row)) ++cell_row[column * width / matrix.cols()];
  }
  for (int64_t i = 0; i < std::ssize(cells); ++i) {
    cells[i] /= static_cast<double>(CountIndicesInCell(i / width, height, matrix.rows()) *
                                    CountIndicesInCell(i % width, width, matrix.cols()));
  }
  return cells;
}

// The scale is logarithmic, with a factor of 4 between shades, so that sparse regions are visible.
const char* SelectShade(double density, double max_density) {
  if (density == 0) return " ";
  size_t shade = kShades.size() - 1;
  for (double threshold = max_density / 4; shade > 0 && density <= threshold; threshold /= 4) {
    --shade;
  }
  return kShades[shade];
}

}  // namespace

PatternStatistics ComputePatternStatistics(const CsrMatrix& matrix) {
  PatternStatistics statistics{.density = DivideOrZero(matrix.nnz(), matrix.rows() * matrix.cols()),
                               .min_row_length = matrix.nnz(),
                               .mean_row_length = DivideOrZero(matrix.nnz(), matrix.rows())};
  int64_t run_count = 0;
  double squared_deviation_sum = 0;
  for (int64_t row = 0; row < matrix.rows(); ++row) {
    const std::span<const int32_t> columns = matrix.columns_of(row);
    const int64_t length = std::ssize(columns);
    statistics.min_row_length = std::min(statistics.min_row_length, length);
    statistics.max_row_length = std::max(statistics.max_row_length, length);
    statistics.empty_row_count += length == 0 ? 1 : 0;
    squared_deviation_sum += std::pow(static_cast<double>(length) - statistics.mean_row_length, 2);
    for (int64_t i = 0; i < length; ++i) {
      run_count += i == 0 || columns[i] != columns[i - 1] + 1 ? 1 : 0;
    }
  }
  statistics.row_length_stddev = std::sqrt(squared_deviation_sum * DivideOrZero(1, matrix.rows()));
  statistics.mean_run_length = DivideOrZero(matrix.nnz(), run_count);
  return statistics;
}

ValueStatistics ComputeValueStatistics(const CsrMatrix& matrix) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  ValueStatistics statistics{.min_value = kInfinity, .max_value = -kInfinity};
  WithType(matrix.type(), [&]<typename T>(T) {
    for (const T element : matrix.values().as<T>()) {
      const auto value = static_cast<double>(kIsComplex<T> ? std::abs(std::complex<double>(element))
                                                           : std::real(element));
      // std::min and std::max return their first argument if the second is NaN.
      statistics.min_value = std::min(statistics.min_value, value);
      statistics.max_value = std::max(statistics.max_value, value);
      statistics.zero_count += value == 0 ? 1 : 0;
      statistics.non_finite_count += std::isfinite(value) ? 0 : 1;
    }
  });
  return statistics;
}

const char* ClassifySymmetry(const CsrMatrix& matrix) {
  if (matrix.rows() != matrix.cols()) return "none";
  const CsrMatrix transposed = *matrix.Transposed();
  if (!HaveSamePattern(matrix, transposed)) return "none";
  const bool has_values = matrix.type() != ValueType::kPattern;
  return has_values && IsBitwiseEqual(matrix, transposed) ? "values" : "pattern";
}

int64_t CountSquareProducts(const CsrMatrix& matrix) {
  int64_t products = 0;
  if (matrix.rows() == matrix.cols()) {
    for (const int32_t column : matrix.columns()) products += std::ssize(matrix.columns_of(column));
    return products;
  }
  // A column with n entries contributes n² = 1 + 3 + ... + (2n - 1) products to A·Aᵀ.
  std::vector<int32_t> columns(matrix.columns().begin(), matrix.columns().end());
  std::ranges::sort(columns);
  int64_t rank_in_column = 0;
  for (size_t i = 0; i < columns.size(); ++i) {
    rank_in_column = i > 0 && columns[i] == columns[i - 1] ? rank_in_column + 1 : 0;
    products += 2 * rank_in_column + 1;
  }
  return products;
}

std::string DrawSpyPlot(const CsrMatrix& matrix, int width) {
  if (matrix.rows() == 0 || matrix.cols() == 0 || width < 2) return "";
  // A character is twice as tall as it is wide, so a small matrix gets two for each column.
  const int64_t max_dimension = std::max(matrix.rows(), matrix.cols());
  const int64_t max_height = std::min<int64_t>(width / 2, max_dimension);
  const int64_t height = (matrix.rows() * max_height + max_dimension - 1) / max_dimension;
  const int64_t line_length = (2 * matrix.cols() * max_height + max_dimension - 1) / max_dimension;
  const int64_t cells_per_line = std::min(line_length, matrix.cols());
  const std::vector<double> densities = ComputeCellDensities(matrix, height, cells_per_line);
  const double max_density = std::ranges::max(densities);
  std::string border;
  for (int64_t x = 0; x < line_length; ++x) border += "─";
  std::string plot = absl::StrCat("┌", border, "┐\n");
  for (int64_t y = 0; y < height; ++y) {
    plot += "│";
    for (int64_t x = 0; x < line_length; ++x) {
      const int64_t cell = y * cells_per_line + x * cells_per_line / line_length;
      plot += SelectShade(densities[cell], max_density);
    }
    plot += "│\n";
  }
  return absl::StrCat(plot, "└", border, "┘\n");
}

}  // namespace sparsewire::cli
