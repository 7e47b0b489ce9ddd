// The reference SpGEMM for tests, computed with ordered maps of complex numbers. It shares only the
// matrix type with the library.
#pragma once

#include <gtest/gtest.h>

#include <complex>
#include <vector>

#include "sparsewire/spgemm.h"

namespace sparsewire::testing {

// Succeeds if `actual` is canonical and has the expected shape, type and pattern, and each value is
// within a tolerance proportional to Σ|a||b| of its entry. Integers must be exact. Options that
// prune by value require operands whose sums are exact.
::testing::AssertionResult IsProduct(const CsrMatrix& actual, const Operands& operands,
                                     const SpGEMMOptions& options = {});

// Like IsProduct(), but computes the reference once for several results.
class Oracle {
 public:
  Oracle(const Operands& operands, const SpGEMMOptions& options);

  ::testing::AssertionResult Matches(const CsrMatrix& actual) const;

 private:
  Shape shape_;
  std::vector<int64_t> offsets_ = {0};
  std::vector<int32_t> columns_;
  std::vector<std::complex<double>> values_;
  std::vector<double> tolerances_;
};

// `matrix` must not be a pattern. GetValuesAsDouble() omits imaginary parts.
std::vector<std::complex<double>> GetValuesAsComplex(const CsrMatrix& matrix);
std::vector<double> GetValuesAsDouble(const CsrMatrix& matrix);

}  // namespace sparsewire::testing
