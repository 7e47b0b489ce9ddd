// Benchmarks SuiteSparse:GraphBLAS on one thread. The variant selects its method: "default", "hash"
// or "dot". The dot method takes Bᵀ, and the time to transpose B is not counted.
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "tests/bench/harness.h"

// GraphBLAS.h of version 7 has no extern "C" block, and includes these C++ headers, which must be
// outside ours.
#include <cmath>
#include <complex>
extern "C" {
#include <GraphBLAS.h>
}

namespace sparsewire::bench {
namespace {

void CheckStatus(GrB_Info info) {
  if (info != GrB_SUCCESS) ExitWithError("GraphBLAS error " + std::to_string(info));
}

struct MatrixDeleter {
  void operator()(GrB_Matrix matrix) const { GrB_Matrix_free(&matrix); }
};
using Matrix = std::unique_ptr<std::remove_pointer_t<GrB_Matrix>, MatrixDeleter>;

// Takes ownership of `matrix` and fixes its format to CSR. All implementations take and return CSR,
// so GraphBLAS must not spend time on conversions to its bitmap format.
Matrix AdoptAsCsr(GrB_Matrix matrix) {
  CheckStatus(GxB_Matrix_Option_set(matrix, GxB_SPARSITY_CONTROL, GxB_SPARSE));
  return Matrix(matrix);
}

Matrix CreateMatrix(GrB_Type type, GrB_Index rows, GrB_Index cols) {
  GrB_Matrix matrix = nullptr;
  CheckStatus(GrB_Matrix_new(&matrix, type, rows, cols));
  return AdoptAsCsr(matrix);
}

GrB_Index GetRowCount(const Matrix& matrix) {
  GrB_Index rows = 0;
  CheckStatus(GrB_Matrix_nrows(&rows, matrix.get()));
  return rows;
}

GrB_Index GetColumnCount(const Matrix& matrix) {
  GrB_Index cols = 0;
  CheckStatus(GrB_Matrix_ncols(&cols, matrix.get()));
  return cols;
}

template <typename T>
Matrix ImportOperand(const OperandFile& operand, GrB_Type type, auto import_csr) {
  GrB_Matrix matrix = nullptr;
  const size_t nnz = operand.columns.size();
  CheckStatus(import_csr(&matrix, type, operand.rows, operand.cols,
                         ConvertArray<GrB_Index>(operand.row_offsets).data(),
                         ConvertArray<GrB_Index>(operand.columns).data(),
                         operand.GetValues<T>().data(), operand.rows + 1, nnz, nnz,
                         GrB_CSR_FORMAT));
  Matrix owned = AdoptAsCsr(matrix);
  CheckStatus(GrB_Matrix_wait(matrix, GrB_MATERIALIZE));
  return owned;
}

Matrix TransposeMatrix(const Matrix& matrix, GrB_Type type) {
  Matrix result = CreateMatrix(type, GetColumnCount(matrix), GetRowCount(matrix));
  CheckStatus(GrB_transpose(result.get(), nullptr, nullptr, matrix.get(), nullptr));
  CheckStatus(GrB_Matrix_wait(result.get(), GrB_MATERIALIZE));
  return result;
}

Digest AddVersionNote(Digest digest) {
  digest.note = "GraphBLAS " + std::to_string(GxB_IMPLEMENTATION_MAJOR) + "." +
                std::to_string(GxB_IMPLEMENTATION_MINOR);
  return digest;
}

template <typename T>
Digest DigestMatrix(const Arguments& arguments, const Matrix& matrix, auto export_csr) {
  GrB_Index offsets_size = GetRowCount(matrix) + 1;
  GrB_Index nnz = 0;
  CheckStatus(GrB_Matrix_nvals(&nnz, matrix.get()));
  std::vector<GrB_Index> offsets(offsets_size);
  std::vector<GrB_Index> columns(nnz + 1);  // Never empty: GraphBLAS rejects null.
  std::vector<T> values(nnz + 1);
  CheckStatus(export_csr(offsets.data(), columns.data(), values.data(), &offsets_size, &nnz, &nnz,
                         GrB_CSR_FORMAT, matrix.get()));
  return AddVersionNote(
      DigestCsr(arguments, std::ssize(offsets) - 1, offsets.data(), columns.data(), values.data()));
}

GrB_Descriptor CreateDescriptor(const Arguments& arguments) {
  GrB_Descriptor descriptor = nullptr;
  CheckStatus(GrB_Descriptor_new(&descriptor));
  CheckStatus(GrB_Descriptor_set(descriptor, GrB_MASK, GrB_STRUCTURE));
  if (arguments.variant == "hash")
    CheckStatus(GrB_Descriptor_set(descriptor, GxB_AxB_METHOD, GxB_AxB_HASH));
  if (arguments.variant == "dot") CheckStatus(GrB_Descriptor_set(descriptor, GrB_INP1, GrB_TRAN));
  return descriptor;
}

template <typename T>
void RunBenchmark(const Arguments& arguments, GrB_Type type, GrB_Semiring plus_times,
                  auto import_csr, auto export_csr) {
  const auto operands = LoadOperands(arguments, [&](const OperandFile& operand) {
    return ImportOperand<T>(operand, type, import_csr);
  });
  const Matrix transposed =
      arguments.variant == "dot" ? TransposeMatrix(*operands[1], type) : nullptr;
  GrB_Descriptor descriptor = CreateDescriptor(arguments);
  const auto multiply = [&](GrB_Type result_type, GrB_Semiring semiring) {
    Matrix c = CreateMatrix(result_type, GetRowCount(*operands[0]), GetColumnCount(*operands[1]));
    CheckStatus(GrB_mxm(c.get(), operands.size() > 2 ? operands[2]->get() : nullptr, nullptr,
                        semiring, operands[0]->get(),
                        (transposed ? transposed : *operands[1]).get(), descriptor));
    return c;
  };
  const auto count_triangles = [&](Stopwatch&) {
    int64_t count = 0;
    CheckStatus(GrB_Matrix_reduce_INT64(&count, nullptr, GrB_PLUS_MONOID_INT64,
                                        multiply(GrB_INT64, GxB_PLUS_PAIR_INT64).get(), nullptr));
    return static_cast<uint64_t>(count);
  };
  const auto compute_result = [&](Stopwatch& stopwatch) {
    Matrix c = multiply(type, plus_times);
    stopwatch.RecordUnsortedTime();
    CheckStatus(GrB_Matrix_wait(c.get(), GrB_MATERIALIZE));
    return c;
  };
  if (arguments.operation == "triangles") {
    MeasureAndReport(arguments, count_triangles,
                     [](uint64_t count) { return AddVersionNote({1, count, count}); });
  } else {
    MeasureAndReport(arguments, compute_result,
                     [&](const Matrix& c) { return DigestMatrix<T>(arguments, c, export_csr); });
  }
  GrB_Descriptor_free(&descriptor);
}

void RunBenchmark(const Arguments& arguments) {
  CheckStatus(GrB_init(GrB_NONBLOCKING));
  CheckStatus(GxB_Global_Option_set(GxB_GLOBAL_NTHREADS, 1));
  if (arguments.type == "f32") {
    RunBenchmark<float>(arguments, GrB_FP32, GrB_PLUS_TIMES_SEMIRING_FP32, GrB_Matrix_import_FP32,
                        GrB_Matrix_export_FP32);
  } else {
    RunBenchmark<double>(arguments, GrB_FP64, GrB_PLUS_TIMES_SEMIRING_FP64, GrB_Matrix_import_FP64,
                         GrB_Matrix_export_FP64);
  }
}

}  // namespace
}  // namespace sparsewire::bench

int main(int argc, char** argv) {
  sparsewire::bench::RunBenchmark(sparsewire::bench::ParseArguments(argc, argv));
}
