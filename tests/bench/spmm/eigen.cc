// Benchmarks Eigen's SpMM with 32-bit indices and row-major operands.
#include <Eigen/SparseCore>
#include <string>
#include <vector>

#include "tests/bench/spmm/problem.h"

namespace sparsewire::bench {
namespace {

template <typename T, typename Dense>
void MeasureEigen(const SpMMProblem<T>& problem) {
  const OperandFile& operand = problem.a;
  const std::vector<int32_t> offsets = ConvertArray<int32_t>(operand.row_offsets);
  const std::vector<T> values = operand.GetValues<T>();
  const Eigen::Map<const Eigen::SparseMatrix<T, Eigen::RowMajor, int32_t>> a(
      operand.rows, operand.cols, std::ssize(values), offsets.data(), operand.columns.data(),
      values.data());
  const Eigen::Map<const Dense, Eigen::Aligned64> x(problem.x.get(), a.cols(),
                                                    problem.vector_count);
  Eigen::Map<Dense, Eigen::Aligned64> y(problem.y.get(), a.rows(), problem.vector_count);
  problem.MeasureMultiply([&] { y.noalias() = a * x; },
                          [] { return "Eigen 3." + std::to_string(EIGEN_MAJOR_VERSION); });
}

template <typename T>
void RunBenchmark(const Arguments& arguments) {
  const SpMMProblem<T> problem(arguments);
  if (problem.vector_count == 1) return MeasureEigen<T, Eigen::VectorX<T>>(problem);
  MeasureEigen<T, Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>(problem);
}

}  // namespace
}  // namespace sparsewire::bench

int main(int argc, char** argv) {
  const auto arguments = sparsewire::bench::ParseArguments(argc, argv);
  arguments.type == "f32" ? sparsewire::bench::RunBenchmark<float>(arguments)
                          : sparsewire::bench::RunBenchmark<double>(arguments);
}
