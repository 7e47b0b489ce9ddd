// Builds the graph, multigrid and TF-IDF matrices of the examples.
#include "examples/inputs.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <span>

#include "absl/strings/ascii.h"

namespace sparsewire::examples {
namespace {

// `name` is padded with spaces, so that its first and last characters get their own trigrams.
std::map<std::string, int> CountTrigrams(const std::string& name) {
  const std::string text = " " + absl::AsciiStrToLower(name) + " ";
  std::map<std::string, int> counts;
  for (size_t i = 0; i + 3 <= text.size(); ++i) ++counts[text.substr(i, 3)];
  return counts;
}

}  // namespace

CsrMatrix ExtractLowerTriangle(const CsrMatrix& graph) {
  std::vector<int32_t> rows, columns;
  for (int32_t source = 0; source < graph.rows(); ++source) {
    for (int64_t i = graph.row_offsets()[source]; i < graph.row_offsets()[source + 1]; ++i) {
      const int32_t target = graph.columns()[i];
      if (target == source) continue;
      rows.push_back(std::max(source, target));
      columns.push_back(std::min(source, target));
    }
  }
  return CsrMatrix::FromTriplets({graph.rows(), graph.cols(), rows, columns}).value();
}

CsrMatrix MakeInterpolation(int32_t coarse_side) {
  const int32_t fine_side = 2 * coarse_side + 1;
  std::vector<int32_t> rows, columns;
  std::vector<double> values;
  for (int32_t point = 0; point < coarse_side * coarse_side; ++point) {
    for (const int dy : {-1, 0, 1}) {
      for (const int dx : {-1, 0, 1}) {
        rows.push_back((point / coarse_side * 2 + 1 + dy) * fine_side + point % coarse_side * 2 +
                       1 + dx);
        columns.push_back(point);
        values.push_back(1.0 / (1 << (std::abs(dx) + std::abs(dy))));
      }
    }
  }
  return CsrMatrix::FromTriplets(
             {fine_side * fine_side, coarse_side * coarse_side, rows, columns, values})
      .value();
}

std::vector<double> ShiftDiagonal(const CsrMatrix& a, double shift) {
  std::vector<double> values(a.values().as<double>().begin(), a.values().as<double>().end());
  for (int64_t row = 0; row < a.rows(); ++row) {
    for (int64_t i = a.row_offsets()[row]; i < a.row_offsets()[row + 1]; ++i) {
      if (a.columns()[i] == row) values[i] += shift;
    }
  }
  return values;
}

TfIdf::TfIdf(const std::vector<std::string>& names) {
  std::map<std::string, int> document_frequencies;
  for (const std::string& name : names) {
    for (const auto& [trigram, count] : CountTrigrams(name)) ++document_frequencies[trigram];
  }
  for (const auto& [trigram, count] : document_frequencies) {
    trigram_columns_[trigram] = static_cast<int32_t>(weights_.size());
    weights_.push_back(1 + std::log((1.0 + static_cast<double>(names.size())) / (1 + count)));
  }
}

CsrMatrix TfIdf::Vectorize(const std::vector<std::string>& names) const {
  std::vector<int64_t> offsets = {0};
  std::vector<int32_t> columns;
  std::vector<float> values;
  for (const std::string& name : names) {
    double squared_norm = 0;
    for (const auto& [trigram, count] : CountTrigrams(name)) {
      const auto column = trigram_columns_.find(trigram);
      if (column == trigram_columns_.end()) continue;
      const double weight = count * weights_[column->second];
      columns.push_back(column->second);
      values.push_back(static_cast<float>(weight));
      squared_norm += weight * weight;
    }
    const auto norm = static_cast<float>(std::sqrt(squared_norm));
    for (float& value : std::span(values).subspan(offsets.back())) value /= norm;
    offsets.push_back(std::ssize(columns));
  }
  return CsrMatrix::Copy({std::ssize(names), std::ssize(weights_), offsets, columns, values})
      .value();
}

}  // namespace sparsewire::examples
