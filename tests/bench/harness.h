// The harness of the programs in spgemm/ and spmm/. Each program times one implementation on one
// case and prints one JSON object:
//
//   PROGRAM [--save-result=FILE] OPERATION TYPE VARIANT SECONDS OPERAND...
//
// After one warm-up run, it repeats the operation for SECONDS (at least once) and reports the
// minimum time. If SECONDS is "cold", it runs the operation once and also reports its peak memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace sparsewire::bench {

struct Arguments {
  std::string operation;
  std::string type;
  std::string variant;            // Each program defines its own variants.
  std::optional<double> seconds;  // Absent for a cold run.
  std::vector<std::string> operand_paths;
  std::string result_path;  // If not empty, the result is saved there for verification.
  // Single-threaded runs measure CPU time, which other processes affect least.
  bool use_wall_clock = false;
};

Arguments ParseArguments(int argc, char** argv);

[[noreturn]] void ExitWithError(const std::string& message);

// The peak resident set size of this process since the last ResetPeakResidentBytes().
int64_t GetPeakResidentBytes();
void ResetPeakResidentBytes();

template <typename To, typename From>
std::vector<To> ConvertArray(const std::vector<From>& source) {
  return {source.begin(), source.end()};
}

// A CSR matrix as write_operand() in cases.py stores it.
struct OperandFile {
  template <typename T>
  std::vector<T> GetValues() const {
    return real_values.empty() ? ConvertArray<T>(integer_values) : ConvertArray<T>(real_values);
  }

  int64_t rows = 0;
  int64_t cols = 0;
  std::vector<int64_t> row_offsets;
  std::vector<int32_t> columns;
  std::vector<int8_t> integer_values;  // Small enough that results are exact in every type.
  std::vector<double> real_values;     // If not empty, these replace `integer_values`.
};

OperandFile ReadOperand(const std::string& path);

// Returns `convert(ReadOperand(path))` for each operand path. A repeated path is loaded once and
// shared, as A is when a user computes A·A.
template <typename Convert>
auto LoadOperands(const Arguments& arguments, const Convert& convert) {
  using Matrix = decltype(convert(OperandFile{}));
  const std::vector<std::string>& paths = arguments.operand_paths;
  std::vector<std::shared_ptr<Matrix>> matrices;
  for (const std::string& path : paths) {
    const size_t first_index = std::ranges::find(paths, path) - paths.begin();
    matrices.push_back(first_index < matrices.size()
                           ? matrices[first_index]
                           : std::make_shared<Matrix>(convert(ReadOperand(path))));
  }
  return matrices;
}

// Checksums of a result with integer values. compute_digest() in cases.py is the same function.
struct Digest {
  int64_t nnz = 0;
  uint64_t row_checksum = 0;    // Σ value · (row + 1); independent of how top-k breaks ties.
  uint64_t entry_checksum = 0;  // Σ value · (row + 1) · (column + 1).
  std::string note;             // A library's version, or the kernel that sparsewire selected.
};

// Writes `count` elements to `file` as Stored.
template <typename Stored, typename T>
void WriteArray(std::ofstream& file, const T* elements, int64_t count) {
  const std::vector<Stored> stored(elements, elements + count);
  file.write(reinterpret_cast<const char*>(stored.data()), count * sizeof(Stored));
  if (!file.flush()) ExitWithError("cannot write the file of --save-result");
}

// Returns the digest of a CSR result, and saves the result if arguments.result_path is set: i64 row
// offsets, i32 column indices, then f64 values. Exits with an error if a row is not sorted.
template <typename Offset, typename Index, typename T>
Digest DigestCsr(const Arguments& arguments, int64_t rows, const Offset* row_offsets,
                 const Index* columns, const T* values) {
  Digest digest{.nnz = static_cast<int64_t>(row_offsets[rows])};
  for (int64_t row = 0; row < rows; ++row) {
    for (Offset i = row_offsets[row]; i < row_offsets[row + 1]; ++i) {
      if (i > row_offsets[row] && columns[i] <= columns[i - 1]) {
        ExitWithError("row " + std::to_string(row) + " of the result is not sorted");
      }
      const uint64_t term = static_cast<uint64_t>(values[i]) * (row + 1);
      digest.row_checksum += term;
      digest.entry_checksum += term * (columns[i] + 1);
    }
  }
  if (!arguments.result_path.empty()) {
    std::ofstream file(arguments.result_path, std::ios::binary);
    WriteArray<int64_t>(file, row_offsets, rows + 1);
    WriteArray<int32_t>(file, columns, digest.nnz);
    WriteArray<double>(file, values, digest.nnz);
  }
  return digest;
}

// Records the minimum time over repeated runs.
class Stopwatch {
 public:
  explicit Stopwatch(const Arguments& arguments);

  void Start() { start_seconds_ = ReadClock(); }
  // For libraries that sort in a separate step: the result is complete but its rows are unsorted.
  void RecordUnsortedTime() {
    min_unsorted_seconds_ = std::min(min_unsorted_seconds_, ReadClock() - start_seconds_);
  }
  // Ends a run. Returns true once the total time has reached Arguments::seconds.
  bool Stop();

  void PrintReport(const Digest& digest) const;

 private:
  static constexpr double kNotMeasured = std::numeric_limits<double>::infinity();

  double ReadClock() const;

  const Arguments& arguments_;
  int64_t initial_resident_bytes_ = 0;
  int64_t peak_bytes_ = 0;
  double start_seconds_ = 0;
  double total_seconds_ = 0;
  double min_seconds_ = kNotMeasured;
  double min_unsorted_seconds_ = kNotMeasured;
};

// Times `run(stopwatch)`, which returns the result, and prints the report. Neither freeing the
// result nor `compute_digest(result)` is timed.
template <typename Run, typename ComputeDigest>
void MeasureAndReport(const Arguments& arguments, const Run& run,
                      const ComputeDigest& compute_digest) {
  if (arguments.seconds) {
    Stopwatch warm_up(arguments);
    static_cast<void>(run(warm_up));
  }
  for (Stopwatch stopwatch(arguments);;) {
    stopwatch.Start();
    const auto result = run(stopwatch);
    if (stopwatch.Stop()) return stopwatch.PrintReport(compute_digest(result));
  }
}

}  // namespace sparsewire::bench
