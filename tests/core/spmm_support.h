// Operands, a reference implementation and kernel lists for the SpMM and reordering tests.
#pragma once

#include <cstdint>
#include <vector>

#include "sparsewire/spmm.h"
#include "tests/support/value_or_throw.h"

namespace sparsewire::testing {

inline std::vector<double> ToDoubles(Values values) {
  std::vector<double> doubles;
  WithType(values.type, [&]<typename T>(T) {
    for (const T value : values.as<T>()) doubles.push_back(std::real(value));
  });
  return doubles;
}

inline DenseMatrix MakeDenseMatrix(const DenseShape& shape, const auto& get_value) {
  DenseMatrix x(shape);
  WithType(shape.type, [&]<typename T>(T) {
    int64_t i = 0;
    for (T& value : x.values.mutable_view().as<T>()) value = static_cast<RealOf<T>>(get_value(i++));
  });
  return x;
}

// Returns an X of small integers, so that sums are exact in every type and summation order.
inline DenseMatrix MakeVectors(int64_t rows, int64_t cols, ValueType type) {
  return MakeDenseMatrix({rows, cols, type}, [](int64_t i) { return (i * 7 + i / 11) % 13 - 6; });
}

inline std::vector<double> MultiplyReference(const CsrMatrix& a, const std::vector<double>& x,
                                             int64_t vectors) {
  const std::vector<double> values = ToDoubles(a.values());
  std::vector<double> y(a.rows() * vectors);
  for (int64_t row = 0; row < a.rows(); ++row) {
    for (int64_t i = a.row_offsets()[row]; i < a.row_offsets()[row + 1]; ++i) {
      for (int64_t j = 0; j < vectors; ++j) {
        y[row * vectors + j] += values[i] * x[a.columns()[i] * vectors + j];
      }
    }
  }
  return y;
}

inline std::vector<double> MultiplyReference(const CsrMatrix& a, const DenseMatrix& x) {
  return MultiplyReference(a, ToDoubles(x.values.view()), x.cols);
}

// Fills Y with a sentinel value first, so that a row that no kernel writes fails the test.
inline DenseProduct PrepareAndMultiply(const CsrMatrix& a, const DenseMatrix& x,
                                       const SpMMOptions& options = {},
                                       const Context& context = {}) {
  const SpMMPlan plan = GetValueOrThrow(SpMMPlan::Prepare(a, x.shape(), options.layout, context));
  DenseProduct y{MakeDenseMatrix(plan.result_shape(), [](int64_t) { return 12345; })};
  y.report =
      GetValueOrThrow(plan.Multiply(x.view(), y.matrix.mutable_view(), options.run, context));
  return y;
}

inline std::vector<double> ComputeResult(const CsrMatrix& a, const DenseMatrix& x,
                                         const SpMMOptions& options = {}) {
  return ToDoubles(PrepareAndMultiply(a, x, options).matrix.values.view());
}

inline std::vector<SpMMLayoutOptions> ListAllKernelOptions() {
  std::vector<SpMMLayoutOptions> all_options;
  for (const KernelInfo& kernel : GetSpMMKernelInfo()) {
    for (const auto& [rows, cols] : GetSpMMBlockSizes(kernel.policy)) {
      all_options.push_back({.backend = kernel.backend,
                             .policy = kernel.policy,
                             .block_rows = rows,
                             .block_cols = cols});
    }
  }
  return all_options;
}

inline bool IsMultiVectorPolicy(const SpMMLayoutOptions& options) {
  return options.policy == "gustavson" || options.policy == "outer" || options.policy == "csr";
}

}  // namespace sparsewire::testing
