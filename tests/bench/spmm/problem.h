// The operands and timing of Y = A·X for the SpMM benchmark programs. X's file is a CSR matrix that
// stores every entry. Preprocessing of A is not timed, and every library writes to a preallocated
// Y.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <string>
#include <utility>

#include "tests/bench/harness.h"

namespace sparsewire::bench {

template <typename T>
class SpMMProblem {
 public:
  explicit SpMMProblem(const Arguments& arguments)
      : a(ReadOperand(arguments.operand_paths[0])), arguments_(arguments) {
    const OperandFile x_file = ReadOperand(arguments.operand_paths[1]);
    vector_count = x_file.cols;
    x = AllocateAligned(a.cols * vector_count);
    y = AllocateAligned(a.rows * vector_count);
    std::ranges::copy(x_file.GetValues<T>(), x.get());
  }

  // Times `multiply()`, which writes Y, and prints the report with `get_note()` as its note.
  void MeasureMultiply(const auto& multiply, const auto& get_note) const {
    const int64_t working_set_bytes =
        std::ssize(a.columns) * 8 + (a.rows + a.cols) * vector_count * sizeof(T);
    if (arguments_.seconds != 0 || working_set_bytes < kMinUncachedBytes) {
      // MeasureAndReport() passes on a result, but Y is written in place.
      const auto run = [&](Stopwatch&) { return multiply(), nullptr; };
      return MeasureAndReport(arguments_, run, [&](auto) { return DigestY(get_note()); });
    }
    Stopwatch stopwatch(arguments_);
    stopwatch.Start();
    multiply();
    stopwatch.Stop();
    stopwatch.PrintReport(DigestY(get_note()));
  }

  struct ArrayDeleter {
    void operator()(T* values) const { std::free(values); }
  };
  using Array = std::unique_ptr<T[], ArrayDeleter>;

  const OperandFile a;
  int64_t vector_count = 0;
  Array x;  // Row-major and aligned to a cache line, like `y`.
  Array y;

 private:
  // Three times the X60's L2 cache. A warm-up run has no effect on a larger working set, so it is
  // skipped under the timing model (SECONDS = 0), where runs are slow.
  static constexpr int64_t kMinUncachedBytes = 3 << 19;

  static Array AllocateAligned(int64_t count) {
    constexpr size_t kCacheLineBytes = 64;
    const size_t line_count = count * sizeof(T) / kCacheLineBytes + 1;
    return Array(
        static_cast<T*>(std::aligned_alloc(kCacheLineBytes, line_count * kCacheLineBytes)));
  }

  // Returns the digest of Y as a sparse matrix without its zeros, and saves Y as row-major f64
  // values if Arguments::result_path is set.
  Digest DigestY(std::string note) const {
    Digest digest{.note = std::move(note)};
    for (int64_t row = 0; row < a.rows; ++row) {
      // The sum of all suffix sums is Σ value · (column + 1).
      uint64_t suffix_sum = 0;
      uint64_t weighted_sum = 0;
      for (int64_t column = vector_count - 1; column >= 0; --column) {
        const auto value = static_cast<uint64_t>(y[row * vector_count + column]);
        asm("" : : "r"(value));  // Keeps the cast scalar: QEMU 7.2 aborts on the vector cast.
        digest.nnz += value != 0 ? 1 : 0;
        suffix_sum += value;
        weighted_sum += suffix_sum;
      }
      digest.row_checksum += suffix_sum * (row + 1);
      digest.entry_checksum += weighted_sum * (row + 1);
    }
    if (!arguments_.result_path.empty()) {
      std::ofstream file(arguments_.result_path, std::ios::binary);
      WriteArray<double>(file, y.get(), a.rows * vector_count);
    }
    return digest;
  }

  const Arguments& arguments_;
};

}  // namespace sparsewire::bench
