// Measures the roofline bound of Y = A·X on an RVV core: the maximum of the time for its
// multiply-adds at the peak rate and the time to read A and X and write Y once. Computes no result.
#include <riscv_vector.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

#include "tests/bench/harness.h"

namespace sparsewire::bench {
namespace {

constexpr int64_t kValuesPerCacheLine = 16;
constexpr int64_t kFmaCount = 4096;

double MeasureWarmSeconds(const auto& run) {
  run();
  const auto start = std::chrono::steady_clock::now();
  run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double MeasurePeakSecondsPerFma() {
  const size_t lane_count = __riscv_vsetvlmax_e32m8();
  volatile float opaque = 0;  // Prevents constant folding and dead-code elimination.
  return MeasureWarmSeconds([&] {
           const float a = opaque;
           const vfloat32m8_t x = __riscv_vfmv_v_f_f32m8(a, lane_count);
           vfloat32m8_t even_sums = x;
           vfloat32m8_t odd_sums = __riscv_vfmv_v_f_f32m8(opaque, lane_count);
           for (int64_t step = 0; step < kFmaCount; step += 2) {
             even_sums = __riscv_vfmacc(even_sums, a, x, lane_count);
             odd_sums = __riscv_vfmacc(odd_sums, a, x, lane_count);
           }
           opaque = __riscv_vfmv_f(even_sums) + __riscv_vfmv_f(odd_sums);
         }) /
         static_cast<double>(kFmaCount * lane_count);
}

double MeasureTrafficSeconds(int64_t read_count, int64_t write_count) {
  std::vector<float> memory(read_count + write_count + kValuesPerCacheLine);
  volatile float* const values = memory.data();
  return MeasureWarmSeconds([&] {
    for (int64_t i = 0; i < read_count; i += kValuesPerCacheLine) static_cast<void>(values[i]);
    const size_t lane_count = __riscv_vsetvlmax_e32m8();
    for (int64_t i = 0; i < write_count; i += static_cast<int64_t>(lane_count)) {
      __riscv_vse32(&memory[read_count + i], __riscv_vfmv_v_f_f32m8(0, lane_count),
                    std::min<size_t>(lane_count, write_count - i));
    }
  });
}

void RunBenchmark(const Arguments& arguments) {
  if (arguments.type != "f32") ExitWithError("the roofline supports only type f32");
  const OperandFile a = ReadOperand(arguments.operand_paths[0]);
  const int64_t vector_count = ReadOperand(arguments.operand_paths[1]).cols;
  const int64_t nnz = std::ssize(a.columns);
  const double arithmetic_seconds =
      MeasurePeakSecondsPerFma() * static_cast<double>(nnz * vector_count);
  const double traffic_seconds =
      MeasureTrafficSeconds(2 * nnz + a.cols * vector_count, a.rows * vector_count);
  std::printf("{\"seconds\": %.9f, \"digest\": [], \"note\": \"%s\"}\n",
              std::max(arithmetic_seconds, traffic_seconds),
              arithmetic_seconds > traffic_seconds ? "arithmetic" : "traffic");
}

}  // namespace
}  // namespace sparsewire::bench

int main(int argc, char** argv) {
  sparsewire::bench::RunBenchmark(sparsewire::bench::ParseArguments(argc, argv));
}
