// Builds the input matrices of the examples, on the client.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "sparsewire/csr_matrix.h"

namespace sparsewire::examples {

// Returns the strictly lower triangular pattern of graph + graphᵀ: one entry per undirected edge.
CsrMatrix ExtractLowerTriangle(const CsrMatrix& graph);

// Returns the bilinear interpolation operator from a grid of coarse_side² points to a grid of
// (2·coarse_side + 1)² points.
CsrMatrix MakeInterpolation(int32_t coarse_side);

// Returns the values of a + shift·I. `a` must have type f64 and store every diagonal entry.
std::vector<double> ShiftDiagonal(const CsrMatrix& a, double shift);

// A TF-IDF model over the character trigrams of a list of names. It ignores ASCII case.
class TfIdf {
 public:
  explicit TfIdf(const std::vector<std::string>& names);

  // Returns an f32 matrix with one row of unit Euclidean norm per name. Trigrams that do not occur
  // in the constructor's names are ignored.
  CsrMatrix Vectorize(const std::vector<std::string>& names) const;

 private:
  std::unordered_map<std::string, int32_t> trigram_columns_;
  std::vector<double> weights_;  // The inverse document frequency of each column.
};

}  // namespace sparsewire::examples
