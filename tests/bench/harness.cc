// Argument parsing, operand loading, clocks and memory measurement for the benchmark programs.
#include "tests/bench/harness.h"

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string_view>

namespace sparsewire::bench {
namespace {

template <typename T>
std::vector<T> ReadArray(std::istream& file, int64_t count) {
  std::vector<T> array(count);
  file.read(reinterpret_cast<char*>(array.data()), static_cast<std::streamsize>(count * sizeof(T)));
  return array;
}

}  // namespace

void ExitWithError(const std::string& message) {
  std::fprintf(stderr, "%s\n", message.c_str());
  std::exit(EXIT_FAILURE);
}

int64_t GetPeakResidentBytes() {
  std::ifstream status("/proc/self/status");
  std::string token;
  while (status >> token && token != "VmHWM:") {
  }
  int64_t kibibytes = 0;
  if (!(status >> kibibytes)) ExitWithError("/proc/self/status has no VmHWM field");
  return kibibytes * 1024;
}

void ResetPeakResidentBytes() {
  if (!(std::ofstream("/proc/self/clear_refs") << "5" << std::flush)) {
    ExitWithError("cannot reset the peak resident set size through /proc/self/clear_refs");
  }
}

Arguments ParseArguments(int argc, char** argv) {
  constexpr std::string_view kSaveFlag = "--save-result=";
  std::vector<std::string> tokens(argv + 1, argv + argc);
  std::string result_path;
  if (!tokens.empty() && tokens[0].starts_with(kSaveFlag)) {
    result_path = tokens[0].substr(kSaveFlag.size());
    tokens.erase(tokens.begin());
  }
  if (tokens.size() < 6) {
    ExitWithError(
        "arguments: [--save-result=FILE] OPERATION TYPE VARIANT SECONDS|cold OPERAND OPERAND...");
  }
  return {.operation = tokens[0],
          .type = tokens[1],
          .variant = tokens[2],
          .seconds = tokens[3] == "cold" ? std::nullopt : std::optional(std::stod(tokens[3])),
          .operand_paths = {tokens.begin() + 4, tokens.end()},
          .result_path = result_path};
}

OperandFile ReadOperand(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const std::vector<int64_t> shape = ReadArray<int64_t>(file, 3);
  const int64_t nnz = shape[2];
  OperandFile operand{.rows = shape[0],
                      .cols = shape[1],
                      .row_offsets = ReadArray<int64_t>(file, shape[0] + 1),
                      .columns = ReadArray<int32_t>(file, nnz),
                      .integer_values = ReadArray<int8_t>(file, nnz)};
  if (file.peek() != EOF) operand.real_values = ReadArray<double>(file, nnz);
  if (!file) ExitWithError("cannot read " + path);
  return operand;
}

Stopwatch::Stopwatch(const Arguments& arguments) : arguments_(arguments) {
  if (arguments.seconds) return;
  ResetPeakResidentBytes();
  initial_resident_bytes_ = GetPeakResidentBytes();
}

double Stopwatch::ReadClock() const {
  timespec now{};
  clock_gettime(arguments_.use_wall_clock ? CLOCK_MONOTONIC : CLOCK_PROCESS_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

bool Stopwatch::Stop() {
  const double seconds = ReadClock() - start_seconds_;
  min_seconds_ = std::min(min_seconds_, seconds);
  total_seconds_ += seconds;
  if (!arguments_.seconds) peak_bytes_ = GetPeakResidentBytes() - initial_resident_bytes_;
  return total_seconds_ >= arguments_.seconds.value_or(0);
}

void Stopwatch::PrintReport(const Digest& digest) const {
  std::printf(R"({"seconds": %.9f, "digest": [%)" PRId64 ", %" PRIu64 ", %" PRIu64 "]",
              min_seconds_, digest.nnz, digest.row_checksum, digest.entry_checksum);
  if (min_unsorted_seconds_ != kNotMeasured) {
    std::printf(R"(, "unsorted_seconds": %.9f)", min_unsorted_seconds_);
  }
  if (!arguments_.seconds) std::printf(R"(, "peak_bytes": %)" PRId64, peak_bytes_);
  std::printf(", \"note\": \"%s\"}\n", digest.note.c_str());
}

}  // namespace sparsewire::bench
