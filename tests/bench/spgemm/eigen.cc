// Benchmarks Eigen's SpGEMM with 32-bit indices. Eigen always sorts the rows of the result.
#include <Eigen/SparseCore>
#include <complex>
#include <string>
#include <vector>

#include "tests/bench/harness.h"

namespace sparsewire::bench {
namespace {

template <typename T>
using Matrix = Eigen::SparseMatrix<T, Eigen::RowMajor, int32_t>;

template <typename T>
Matrix<T> ConvertOperand(const OperandFile& operand) {
  return Eigen::Map<const Matrix<T>>(operand.rows, operand.cols, std::ssize(operand.columns),
                                     ConvertArray<int32_t>(operand.row_offsets).data(),
                                     operand.columns.data(), operand.GetValues<T>().data());
}

template <typename T>
void RunBenchmark(const Arguments& arguments) {
  const auto operands = LoadOperands(arguments, ConvertOperand<T>);
  MeasureAndReport(
      arguments, [&](Stopwatch&) { return Matrix<T>(*operands[0] * *operands[1]); },
      [&](const Matrix<T>& c) {
        std::vector<double> values(c.nonZeros());  // The operands have no imaginary parts.
        for (size_t i = 0; i < values.size(); ++i) values[i] = std::real(c.valuePtr()[i]);
        Digest digest =
            DigestCsr(arguments, c.rows(), c.outerIndexPtr(), c.innerIndexPtr(), values.data());
        digest.note = "Eigen 3." + std::to_string(EIGEN_MAJOR_VERSION);
        return digest;
      });
}

}  // namespace
}  // namespace sparsewire::bench

int main(int argc, char** argv) {
  const auto arguments = sparsewire::bench::ParseArguments(argc, argv);
  using sparsewire::bench::RunBenchmark;
  if (arguments.type == "f32") {
    RunBenchmark<float>(arguments);
  } else if (arguments.type == "i64") {
    RunBenchmark<int64_t>(arguments);
  } else if (arguments.type == "c64") {
    RunBenchmark<std::complex<float>>(arguments);
  } else if (arguments.type == "c128") {
    RunBenchmark<std::complex<double>>(arguments);
  } else {
    RunBenchmark<double>(arguments);
  }
}
