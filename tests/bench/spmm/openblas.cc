// Benchmarks OpenBLAS's GEMM on A converted to a dense matrix.
#include <cblas.h>

#include <string>
#include <vector>

#include "tests/bench/spmm/problem.h"

namespace sparsewire::bench {
namespace {

template <typename T>
void RunBenchmark(const Arguments& arguments, auto gemm) {
  const std::string core = openblas_get_corename();
#ifdef __riscv
  if (core.find("zvl") == std::string::npos)
    ExitWithError("OpenBLAS has no RVV kernels for core type " + core);
#endif
  const SpMMProblem<T> problem(arguments);
  const OperandFile& a = problem.a;
  const std::vector<T> values = a.GetValues<T>();
  std::vector<T> dense(a.rows * a.cols);
  for (int64_t row = 0; row < a.rows; ++row) {
    for (int64_t i = a.row_offsets[row]; i < a.row_offsets[row + 1]; ++i) {
      dense[row * a.cols + a.columns[i]] = values[i];
    }
  }
  problem.MeasureMultiply(
      [&] {
        gemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, a.rows, problem.vector_count, a.cols, 1,
             dense.data(), a.cols, problem.x.get(), problem.vector_count, 0, problem.y.get(),
             problem.vector_count);
      },
      [&] { return "OpenBLAS " + core; });
}

}  // namespace
}  // namespace sparsewire::bench

int main(int argc, char** argv) {
  const auto arguments = sparsewire::bench::ParseArguments(argc, argv);
  if (arguments.type == "f32") {
    sparsewire::bench::RunBenchmark<float>(arguments, cblas_sgemm);
  } else {
    sparsewire::bench::RunBenchmark<double>(arguments, cblas_dgemm);
  }
}
