// Benchmarks sparsewire's SpMM. The variant is a list of settings, such as
// "backend=rvv,policy=blocked,block=3x3" or "reorder=bfs,threads=2".
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "sparsewire/spmm.h"
#include "tests/bench/library_support.h"
#include "tests/bench/spmm/problem.h"

namespace sparsewire::bench {
namespace {

SpMMOptions BuildOptions(const std::string& variant) {
  SpMMOptions options{.run = {.threads = 1, .baseline = Baseline::kNone}};
  SpMMLayoutOptions& layout = options.layout;
  for (const auto& [name, value] : ParseVariant(variant)) {
    if (name == "backend") layout.backend = GetValueOrExit(ParseEnum<Backend>(value));
    if (name == "policy") layout.policy = value;
    if (name == "tile") layout.tile_width = std::stoll(value);
    if (name == "reorder") layout.reorder = GetValueOrExit(ParseEnum<Reorder>(value));
    if (name == "stationary") layout.stationary = GetValueOrExit(ParseEnum<Stationary>(value));
    if (name == "split") options.run.split = GetValueOrExit(ParseEnum<Split>(value));
    if (name == "threads") options.run.threads = std::stoi(value);
    if (name == "block") {
      const auto [rows, cols] = std::pair<std::string, std::string>(absl::StrSplit(value, 'x'));
      layout.block_rows = std::stoi(rows);
      layout.block_cols = std::stoi(cols);
    }
  }
  return options;
}

std::string FormatNote(const SpMMReport& report) {
  std::string note = absl::StrFormat("%s/%s %dx%d", Name(report.backend), report.policy,
                                     report.block_rows, report.block_cols);
  if (report.tile_width > 0) absl::StrAppendFormat(&note, ", tile %d", report.tile_width);
  if (report.threads > 1) absl::StrAppendFormat(&note, ", variation %.2f", report.load_variation);
  absl::StrAppendFormat(&note, ", prepared in %.0f", report.prepare_multiplies());
  return note;
}

template <typename T>
void RunBenchmark(Arguments arguments) {
  const SpMMOptions options = BuildOptions(arguments.variant);
  arguments.use_wall_clock = options.run.threads != 1;
  const SpMMProblem<T> problem(arguments);
  const OperandFile& operand = problem.a;
  const std::vector<T> values = operand.GetValues<T>();
  const CsrMatrix a = GetValueOrExit(CsrMatrix::Borrow(
      {operand.rows, operand.cols, operand.row_offsets, operand.columns, values}));
  const int64_t vector_count = problem.vector_count;
  const DenseView x{a.cols(), vector_count, {kTypeOf<T>, problem.x.get(), a.cols() * vector_count}};
  const MutableDenseView y{
      a.rows(), vector_count, {kTypeOf<T>, problem.y.get(), a.rows() * vector_count}};
  const SpMMPlan plan = GetValueOrExit(SpMMPlan::Prepare(a, x.shape(), options.layout));
  SpMMReport report;
  problem.MeasureMultiply([&] { report = GetValueOrExit(plan.Multiply(x, y, options.run)); },
                          [&] { return FormatNote(report); });
}

}  // namespace
}  // namespace sparsewire::bench

int main(int argc, char** argv) {
  const auto arguments = sparsewire::bench::ParseArguments(argc, argv);
  arguments.type == "f32" ? sparsewire::bench::RunBenchmark<float>(arguments)
                          : sparsewire::bench::RunBenchmark<double>(arguments);
}
