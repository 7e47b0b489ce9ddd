// Benchmarks sparsewire's SpGEMM. The variant is a list of settings, such as
// "backend=rvv,policy=tiled,tile=4096", "threads=2", "unsorted" or "plan". With no arguments, the
// program lists the backend/policy pairs that can be forced.
#include <cstdio>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sparsewire/machine.h"
#include "sparsewire/plan.h"
#include "sparsewire/spgemm.h"
#include "tests/bench/harness.h"
#include "tests/bench/library_support.h"
#include "tests/bench/spgemm/operands.h"

namespace sparsewire::bench {
namespace {

SpGEMMOptions BuildOptions(const Arguments& arguments, const Settings& settings) {
  SpGEMMOptions options{.threads = 1, .baseline = Baseline::kNone};
  for (const auto& [name, value] : settings) {
    if (name == "backend") options.backend = GetValueOrExit(ParseEnum<Backend>(value));
    if (name == "policy") options.policy = value;
    if (name == "tile") options.tile_width = std::stoll(value);
    if (name == "threads") options.threads = std::stoi(value);
  }
  if (arguments.operation == "top10") options.top_k = 10;
  if (arguments.operation == "triangles") {
    options.semiring = Semiring::kPlusPair;
    options.sum = true;
  }
  return options;
}

Digest DigestResult(const Arguments& arguments, const CsrMatrix& pattern, Values values,
                    const Report& report) {
  // The checksums cover real values, so a complex result must have no imaginary parts.
  const CsrMatrix result = GetValueOrExit(
      GetValueOrExit(pattern.WithBorrowedValues(values)).As(ValueType::kF64, "the result"));
  Digest digest = DigestCsr(arguments, result.rows(), result.row_offsets().data(),
                            result.columns().data(), result.values().as<double>().data());
  digest.note = absl::StrCat(Name(report.backend), "/", report.policy);
  return digest;
}

void RunPlanBenchmark(const Arguments& arguments, const Operands& operands,
                      const SpGEMMOptions& options) {
  const Plan plan = GetValueOrExit(Plan::Analyze(operands, options));
  const OperandValues values{operands.a.values(), operands.b.values(),
                             operands.third ? operands.third->values() : Values()};
  ValueBuffer c(plan.shape().type, plan.shape().nnz);
  Buffer<std::byte> workspace(plan.workspace_bytes());
  MeasureAndReport(
      arguments, [&](Stopwatch&) { return plan.Execute(values, c.mutable_view(), workspace); },
      [&](const absl::Status& status) {
        if (!status.ok()) ExitWithError(status.ToString());
        return DigestResult(arguments, plan.pattern(), c.view(), plan.report());
      });
}

void RunUnsortedBenchmark(const Arguments& arguments, const Operands& operands,
                          const SpGEMMOptions& options) {
  MeasureAndReport(
      arguments, [&](Stopwatch&) { return GetValueOrExit(SpGEMMUnsorted(operands, options)); },
      [&](const UnsortedProduct& c) {
        const CsrMatrix sorted = GetValueOrExit(CsrMatrix::Copy(c.arrays.view()));
        if (sorted.nnz() != c.arrays.columns.size()) ExitWithError("a row repeats a column");
        return DigestResult(arguments, sorted, sorted.values(), c.report);
      });
}

void RunBenchmark(Arguments arguments) {
  const Settings settings = ParseVariant(arguments.variant);
  const SpGEMMOptions options = BuildOptions(arguments, settings);
  const Operands operands = BuildOperands(arguments);
  arguments.use_wall_clock = settings.contains("threads");
  if (settings.contains("plan")) return RunPlanBenchmark(arguments, operands, options);
  if (settings.contains("unsorted")) return RunUnsortedBenchmark(arguments, operands, options);
  MeasureAndReport(
      arguments, [&](Stopwatch&) { return GetValueOrExit(SpGEMM(operands, options)); },
      [&](const Product& c) {
        return DigestResult(arguments, c.matrix, c.matrix.values(), c.report);
      });
}

void ListKernels() {
  for (const KernelInfo& kernel : GetMachineInfo().kernels) {
    std::printf("%s/%s\n", Name(kernel.backend), kernel.policy.c_str());
  }
}

}  // namespace
}  // namespace sparsewire::bench

int main(int argc, char** argv) {
  if (argc == 1) {
    sparsewire::bench::ListKernels();
  } else {
    sparsewire::bench::RunBenchmark(sparsewire::bench::ParseArguments(argc, argv));
  }
}
