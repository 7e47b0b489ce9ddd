// Benchmarks Intel MKL's sequential SpGEMM with 32-bit indices.
#include <mkl_spblas.h>
#include <mkl_version.h>

#include <memory>
#include <string>
#include <vector>

#include "tests/bench/harness.h"

namespace sparsewire::bench {
namespace {

void CheckStatus(sparse_status_t status) {
  if (status != SPARSE_STATUS_SUCCESS) ExitWithError("MKL error " + std::to_string(status));
}

struct HandleDeleter {
  void operator()(sparse_matrix_t matrix) const { mkl_sparse_destroy(matrix); }
};
using Handle = std::unique_ptr<sparse_matrix, HandleDeleter>;

// Owns the arrays that `handle` points to.
template <typename T>
struct Matrix {
  std::vector<MKL_INT> row_offsets;
  std::vector<MKL_INT> columns;
  std::vector<T> values;
  Handle handle;
};

template <typename T>
Matrix<T> ConvertOperand(const OperandFile& operand, auto create_csr) {
  Matrix<T> matrix{ConvertArray<MKL_INT>(operand.row_offsets), operand.columns,
                   operand.GetValues<T>()};
  sparse_matrix_t handle = nullptr;
  CheckStatus(create_csr(&handle, SPARSE_INDEX_BASE_ZERO, operand.rows, operand.cols,
                         matrix.row_offsets.data(), matrix.row_offsets.data() + 1,
                         matrix.columns.data(), matrix.values.data()));
  matrix.handle.reset(handle);
  return matrix;
}

template <typename T>
Digest DigestMatrix(const Arguments& arguments, const Handle& matrix, auto export_csr) {
  sparse_index_base_t base{};
  MKL_INT rows = 0;
  MKL_INT cols = 0;
  MKL_INT* row_starts = nullptr;
  MKL_INT* row_ends = nullptr;
  MKL_INT* columns = nullptr;
  T* values = nullptr;
  CheckStatus(
      export_csr(matrix.get(), &base, &rows, &cols, &row_starts, &row_ends, &columns, &values));
  std::vector<MKL_INT> offsets(row_starts, row_starts + rows);
  offsets.push_back(row_ends[rows - 1]);
  Digest digest = DigestCsr(arguments, rows, offsets.data(), columns, values);
  digest.note = "MKL " + std::to_string(__INTEL_MKL__) + "." + std::to_string(__INTEL_MKL_UPDATE__);
  return digest;
}

template <typename T>
void RunBenchmark(const Arguments& arguments, auto create_csr, auto export_csr) {
  const auto operands = LoadOperands(arguments, [&](const OperandFile& operand) {
    return ConvertOperand<T>(operand, create_csr);
  });
  const auto compute_result = [&](Stopwatch& stopwatch) {
    sparse_matrix_t c = nullptr;
    CheckStatus(mkl_sparse_spmm(SPARSE_OPERATION_NON_TRANSPOSE, operands[0]->handle.get(),
                                operands[1]->handle.get(), &c));
    stopwatch.RecordUnsortedTime();
    CheckStatus(mkl_sparse_order(c));
    return Handle(c);
  };
  MeasureAndReport(arguments, compute_result,
                   [&](const Handle& c) { return DigestMatrix<T>(arguments, c, export_csr); });
}

}  // namespace
}  // namespace sparsewire::bench

int main(int argc, char** argv) {
  const auto arguments = sparsewire::bench::ParseArguments(argc, argv);
  if (arguments.type == "f32") {
    sparsewire::bench::RunBenchmark<float>(arguments, mkl_sparse_s_create_csr,
                                           mkl_sparse_s_export_csr);
  } else {
    sparsewire::bench::RunBenchmark<double>(arguments, mkl_sparse_d_create_csr,
                                            mkl_sparse_d_export_csr);
  }
}
