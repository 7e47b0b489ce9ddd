// Benchmarks Intel MKL's SpMM with 32-bit indices, after mkl_sparse_optimize() has inspected A.
#include <mkl_spblas.h>
#include <mkl_version.h>

#include <string>
#include <vector>

#include "tests/bench/spmm/problem.h"

namespace sparsewire::bench {
namespace {

constexpr sparse_operation_t kNoTranspose = SPARSE_OPERATION_NON_TRANSPOSE;
constexpr sparse_layout_t kRowMajor = SPARSE_LAYOUT_ROW_MAJOR;
constexpr matrix_descr kGeneral = {.type = SPARSE_MATRIX_TYPE_GENERAL};
constexpr MKL_INT kExpectedCalls = 1000000;

void CheckStatus(sparse_status_t status) {
  if (status != SPARSE_STATUS_SUCCESS) ExitWithError("MKL error " + std::to_string(status));
}

template <typename T>
void RunBenchmark(const Arguments& arguments, auto create_csr, auto spmv, auto spmm) {
  const SpMMProblem<T> problem(arguments);
  const auto vector_count = static_cast<MKL_INT>(problem.vector_count);
  std::vector<MKL_INT> offsets = ConvertArray<MKL_INT>(problem.a.row_offsets);
  std::vector<MKL_INT> columns = problem.a.columns;
  std::vector<T> values = problem.a.template GetValues<T>();
  sparse_matrix_t a = nullptr;
  CheckStatus(create_csr(&a, SPARSE_INDEX_BASE_ZERO, problem.a.rows, problem.a.cols, offsets.data(),
                         offsets.data() + 1, columns.data(), values.data()));
  CheckStatus(vector_count == 1 ? mkl_sparse_set_mv_hint(a, kNoTranspose, kGeneral, kExpectedCalls)
                                : mkl_sparse_set_mm_hint(a, kNoTranspose, kGeneral, kRowMajor,
                                                         vector_count, kExpectedCalls));
  CheckStatus(mkl_sparse_optimize(a));
  const T* const x = problem.x.get();
  T* const y = problem.y.get();
  problem.MeasureMultiply(
      [&] {
        CheckStatus(vector_count == 1 ? spmv(kNoTranspose, 1, a, kGeneral, x, 0, y)
                                      : spmm(kNoTranspose, 1, a, kGeneral, kRowMajor, x,
                                             vector_count, vector_count, 0, y, vector_count));
      },
      [] {
        return "MKL " + std::to_string(__INTEL_MKL__) + "." + std::to_string(__INTEL_MKL_UPDATE__);
      });
  mkl_sparse_destroy(a);
}

}  // namespace
}  // namespace sparsewire::bench

int main(int argc, char** argv) {
  const auto arguments = sparsewire::bench::ParseArguments(argc, argv);
  if (arguments.type == "f32") {
    sparsewire::bench::RunBenchmark<float>(arguments, mkl_sparse_s_create_csr, mkl_sparse_s_mv,
                                           mkl_sparse_s_mm);
  } else {
    sparsewire::bench::RunBenchmark<double>(arguments, mkl_sparse_d_create_csr, mkl_sparse_d_mv,
                                            mkl_sparse_d_mm);
  }
}
