// Prints the f32 speed of the CUDA backend against cuSPARSE and cuBLAS. All operands and results
// are on the device, and each time is the minimum wall time up to a synchronization. usage:
// gpu_bench [MATRIX_FILE...]
#include <cublas_v2.h>
#include <cusparse.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <limits>
#include <map>
#include <print>
#include <stdexcept>
#include <vector>

#include "core/cuda/device_memory.h"
#include "core/dispatch/timing.h"
#include "sparsewire/generate.h"
#include "sparsewire/matrix_file.h"
#include "sparsewire/measurement.h"
#include "sparsewire/spgemm.h"
#include "tests/support/value_or_throw.h"

namespace sparsewire::cuda {
namespace {

constexpr int kRunCount = 10;
constexpr float kOne = 1;
constexpr float kZero = 0;
constexpr auto kNoTranspose = CUSPARSE_OPERATION_NON_TRANSPOSE;
constexpr double kNoTime = std::numeric_limits<double>::infinity();

void Require(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}
void Require(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS) throw std::runtime_error(cusparseGetErrorString(status));
}
void Require(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(status));
}

Device& GetDevice() { return *GetRuntime()->device; }

// The libraries' arrays come from the same warm pool as the backend's.
DeviceArray<std::byte> CreateArray(size_t bytes, const void* source = nullptr) {
  DeviceArray<std::byte> array;
  Require(source ? array.Upload(GetDevice(), source, bytes) : array.Allocate(GetDevice(), bytes));
  return array;
}

double TimeLibraryCall(const auto& call) {
  return 1e-9 * GetValueOrThrow(MeasureMinNanoseconds({kRunCount}, [&] {
           call();
           return GetDevice().Synchronize();
         }));
}

// Returns a library's descriptor in a pointer that destroys it.
template <typename Descriptor, typename Destroy>
auto MakeOwner(Descriptor* descriptor, Destroy* destroy) {
  return std::unique_ptr<Descriptor, Destroy*>(descriptor, destroy);
}

auto DescribeCsr(const Shape& shape, void* offsets, void* columns, void* values) {
  cusparseSpMatDescr_t descriptor = nullptr;
  Require(cusparseCreateCsr(&descriptor, shape.rows, shape.cols, shape.nnz, offsets, columns,
                            values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                            CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
  return MakeOwner(descriptor, cusparseDestroySpMat);
}

auto DescribeDense(int64_t rows, int64_t cols, void* values) {
  cusparseDnMatDescr_t descriptor = nullptr;
  Require(
      cusparseCreateDnMat(&descriptor, rows, cols, cols, values, CUDA_R_32F, CUSPARSE_ORDER_ROW));
  return MakeOwner(descriptor, cusparseDestroyDnMat);
}

// A matrix on the device with 32-bit offsets, with which cuSPARSE is fastest.
struct LibraryCsr {
  explicit LibraryCsr(const CsrMatrix& matrix)
      : shape(matrix.shape()),
        columns(CreateArray(matrix.columns().size_bytes(), matrix.columns().data())),
        values(CreateArray(matrix.values().bytes(), matrix.values().data)) {
    const std::vector<int32_t> narrow(matrix.row_offsets().begin(), matrix.row_offsets().end());
    offsets = CreateArray(narrow.size() * sizeof(int32_t), narrow.data());
  }

  auto Describe() const {
    return DescribeCsr(shape, offsets.data(), columns.data(), values.data());
  }

  Shape shape;
  DeviceArray<std::byte> offsets, columns, values;
};

class Benchmark {
 public:
  Benchmark() {
    Require(cusparseCreate(&cusparse_));
    Require(cublasCreate(&cublas_));
  }

  void PrintAttentionRow(const std::string& name, const TopKAttention& pattern, int64_t vectors);
  void PrintSquareRow(const std::filesystem::path& path);

  void PrintSummary() const {
    for (const auto& [name, speedups] : speedups_) {
      double log_sum = 0;
      for (const double speedup : speedups) log_sum += std::log(speedup);
      std::println("{}: geometric mean {:.2f}×, from {:.2f}× to {:.2f}×, in {} cases", name,
                   std::exp(log_sum / speedups.size()), std::ranges::min(speedups),
                   std::ranges::max(speedups), speedups.size());
    }
  }

 private:
  // Prints a library's cell, and records the backend's speedup over it.
  void PrintComparison(const char* name, double library_seconds, double seconds) {
    if (library_seconds == kNoTime) return std::print(" failed |");
    std::print(" {:.1f} ({:.2f}×) |", library_seconds * 1e6, library_seconds / seconds);
    speedups_[name].push_back(library_seconds / seconds);
  }

  double TimeCusparseSpGEMM(const LibraryCsr& a, const LibraryCsr& b, int64_t expected_nnz) const;

  cusparseHandle_t cusparse_ = nullptr;
  cublasHandle_t cublas_ = nullptr;
  std::map<std::string, std::vector<double>> speedups_;
};

// Returns kNoTime if the default algorithm lacks the memory.
double Benchmark::TimeCusparseSpGEMM(const LibraryCsr& a, const LibraryCsr& b,
                                     int64_t expected_nnz) const {
  const auto a_descriptor = a.Describe();
  const auto b_descriptor = b.Describe();
  Shape shape{a.shape.rows, b.shape.cols};
  const auto multiply = [&] {
    const auto offsets = CreateArray((shape.rows + 1) * sizeof(int32_t));
    const auto c = DescribeCsr({shape.rows, shape.cols}, offsets.data(), nullptr, nullptr);
    cusparseSpGEMMDescr_t state = nullptr;
    Require(cusparseSpGEMM_createDescr(&state));
    const auto state_owner = MakeOwner(state, cusparseSpGEMM_destroyDescr);
    const auto call = [&](auto step, auto... buffer) {
      Require(step(cusparse_, kNoTranspose, kNoTranspose, &kOne, a_descriptor.get(),
                   b_descriptor.get(), &kZero, c.get(), CUDA_R_32F, CUSPARSE_SPGEMM_DEFAULT, state,
                   buffer...));
    };
    std::vector<DeviceArray<std::byte>> buffers;
    for (const auto step : {cusparseSpGEMM_workEstimation, cusparseSpGEMM_compute}) {
      size_t bytes = 0;
      call(step, &bytes, nullptr);
      call(step, &bytes, buffers.emplace_back(CreateArray(std::max<size_t>(bytes, 1))).data());
    }
    Require(cusparseSpMatGetSize(c.get(), &shape.rows, &shape.cols, &shape.nnz));
    const auto columns = CreateArray(shape.nnz * sizeof(int32_t));
    const auto values = CreateArray(shape.nnz * sizeof(float));
    Require(cusparseCsrSetPointers(c.get(), offsets.data(), columns.data(), values.data()));
    call(cusparseSpGEMM_copy);
  };
  double seconds = kNoTime;
  try {
    seconds = TimeLibraryCall(multiply);
  } catch (const std::runtime_error& error) {
    std::println(stderr, "cusparseSpGEMM: {}", error.what());
    return kNoTime;
  }
  if (shape.nnz != expected_nnz) throw std::runtime_error("cusparseSpGEMM gives another nnz");
  return seconds;
}

void Benchmark::PrintAttentionRow(const std::string& name, const TopKAttention& pattern,
                                  int64_t vectors) {
  // With small integers, all results must be equal.
  const CsrMatrix a =
      GetValueOrThrow(GetValueOrThrow(Generate(pattern, {ValueType::kI8})).As(ValueType::kF32));
  const DenseMatrix x = GetValueOrThrow(GenerateVectors({a.cols(), vectors, a.type()}));
  DenseMatrix y({a.rows(), vectors, a.type()});
  std::print("| {} |", name);
  double seconds = kNoTime;
  for (const char* policy : {"inner", "gustavson", "outer", "auto"}) {
    const SpMMPlan plan = GetValueOrThrow(
        SpMMPlan::Prepare(a, x.shape(), {.backend = Backend::kCuda, .policy = policy}));
    seconds = kNoTime;
    for (int run = 0; run < kRunCount; ++run) {
      const SpMMReport report = GetValueOrThrow(plan.Multiply(x.view(), y.mutable_view()));
      seconds = std::min(seconds, report.compute_seconds());
    }
    std::print(" {:.1f} |", seconds * 1e6);
  }

  const LibraryCsr device_a(a);
  const auto device_x = CreateArray(x.shape().bytes(), x.values.view().data);
  const auto device_y = CreateArray(y.shape().bytes());
  const auto check_y = [&] {
    std::vector<float> values(y.shape().size());
    Require(GetDevice().CopyToHost(device_y.data(), device_y.bytes(), values.data()));
    if (!std::ranges::equal(values, y.values.view().as<float>())) {
      throw std::runtime_error("a library's Y differs in " + name);
    }
  };
  const auto x_descriptor = DescribeDense(x.rows, vectors, device_x.data());
  const auto y_descriptor = DescribeDense(y.rows, vectors, device_y.data());
  double spmm_seconds = kNoTime;
  for (const auto algorithm :
       {CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_SPMM_CSR_ALG2, CUSPARSE_SPMM_CSR_ALG3}) {
    const auto a_descriptor = device_a.Describe();
    const auto call = [&](auto step, auto buffer) {
      return step(cusparse_, kNoTranspose, kNoTranspose, &kOne, a_descriptor.get(),
                  x_descriptor.get(), &kZero, y_descriptor.get(), CUDA_R_32F, algorithm, buffer);
    };
    size_t bytes = 0;
    if (call(cusparseSpMM_bufferSize, &bytes) == CUSPARSE_STATUS_NOT_SUPPORTED) continue;
    const auto buffer = CreateArray(bytes);
    Require(call(cusparseSpMM_preprocess, buffer.data()));
    spmm_seconds = std::min(spmm_seconds,
                            TimeLibraryCall([&] { Require(call(cusparseSpMM, buffer.data())); }));
    check_y();
  }
  PrintComparison("attention, cusparseSpMM (target 2×)", spmm_seconds, seconds);
  const LibraryCsr sparse_x(GetValueOrThrow(ToCsr(x.view())));
  PrintComparison("attention, cusparseSpGEMM (published: 15× to 73×)",
                  TimeCusparseSpGEMM(device_a, sparse_x, y.shape().size()), seconds);

  // cuBLAS is column-major, so it computes Yᵀ = Xᵀ·Aᵀ.
  const DenseMatrix dense = GetValueOrThrow(ToDense(a));
  const auto dense_a = CreateArray(dense.shape().bytes(), dense.values.view().data);
  const double dense_seconds = TimeLibraryCall([&] {
    Require(cublasSgemm_64(cublas_, CUBLAS_OP_N, CUBLAS_OP_N, vectors, a.rows(), a.cols(), &kOne,
                           reinterpret_cast<float*>(device_x.data()), vectors,
                           reinterpret_cast<float*>(dense_a.data()), a.cols(), &kZero,
                           reinterpret_cast<float*>(device_y.data()), vectors));
  });
  check_y();
  PrintComparison("attention, cublasSgemm", dense_seconds, seconds);
  std::println("");
}

// A matrix that is not square is multiplied by its transpose.
void Benchmark::PrintSquareRow(const std::filesystem::path& path) {
  const CsrMatrix a = GetValueOrThrow(ReadMatrixFile(path, ValueType::kF32)).Prepared();
  const CsrMatrix b = a.rows() == a.cols() ? a : GetValueOrThrow(a.Transposed()).Prepared();
  double seconds = kNoTime;
  int64_t nnz = 0;
  for (int run = 0; run < kRunCount; ++run) {
    const Report report = GetValueOrThrow(SpGEMM(a, b, {.backend = Backend::kCuda})).report;
    seconds = std::min(seconds, report.compute_seconds());
    nnz = report.nnz;
  }
  std::print("| {} | {:.1f} |", path.filename().string(), seconds * 1e6);
  PrintComparison("A·A, cusparseSpGEMM (target 2×, and none under 1×)",
                  TimeCusparseSpGEMM(LibraryCsr(a), LibraryCsr(b), nnz), seconds);
  std::println("");
}

void RunBenchmark(std::span<char*> paths) {
  constexpr int64_t kHeadWidth = 128;
  Require(CheckRuntime());
  Benchmark benchmark;
  std::println("{}: microseconds, and the speedup of auto\n", GetDevice().GetName());
  std::println(
      "| case | inner | gustavson | outer | auto | cusparseSpMM | cusparseSpGEMM | cuBLAS |");
  std::println("| --- | --- | --- | --- | --- | --- | --- | --- |");
  for (const int64_t tokens : {512, 1024, 2048}) {
    for (const int sparsity : {70, 90, 95}) {
      const auto get_k = [&](int64_t cols) { return (cols * (100 - sparsity) + 50) / 100; };
      benchmark.PrintAttentionRow(std::format("qk-{}-{}", tokens, sparsity),
                                  {tokens, kHeadWidth, get_k(kHeadWidth)}, tokens);
      benchmark.PrintAttentionRow(std::format("av-{}-{}", tokens, sparsity),
                                  {tokens, tokens, get_k(tokens)}, kHeadWidth);
    }
  }
  if (!paths.empty()) std::println("\n| A·A | expand | cusparseSpGEMM |\n| --- | --- | --- |");
  for (const char* path : paths) benchmark.PrintSquareRow(path);
  std::println("");
  benchmark.PrintSummary();
}

}  // namespace
}  // namespace sparsewire::cuda

int main(int argc, char** argv) {
  try {
    sparsewire::cuda::RunBenchmark(std::span(argv, argc).subspan(1));
  } catch (const std::exception& error) {
    std::println(stderr, "gpu_bench: {}", error.what());
    return 1;
  }
}
