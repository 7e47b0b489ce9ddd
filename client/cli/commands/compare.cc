// The command `compare`: times every SpGEMM kernel on one product, and optionally checks the times
// against a saved run.
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "client/bench/baseline.h"
#include "client/bench/fingerprint.h"
#include "client/bench/kernel_timing.h"
#include "client/bench/saved_run.h"
#include "client/cli/command.h"
#include "client/cli/commands/check.h"
#include "client/cli/commands/spgemm_runner.h"
#include "client/cli/flags/engine_flags.h"
#include "client/cli/flags/files.h"
#include "client/cli/flags/product_flags.h"
#include "client/cli/output/printer.h"
#include "core/base/status.h"

namespace sparsewire::cli {
namespace {

class CompareCommand : public ReportingCommand {
 public:
  explicit CompareCommand(const Flags& flags)
      : ReportingCommand(flags),
        files_(flags),
        engine_flags_(flags),
        product_flags_(flags, files_, engine_flags_,
                       {"backend", "policy", "baseline", "sort_by_value"}) {
    flags.WithGroup(kExecutionGroup)
        .AddNumber("--repeat", repeat_count_, "Report each kernel's fastest of N runs")
        .SetMinimum(1);
    const Flag baseline = flags.AddString("--baseline", baseline_path_, "FILE",
                                          "Fail if a kernel is slower than in this --json output");
    flags.AddNumber("--tolerance", tolerance_percent_, "The slowdown allowed, in percent")
        .SetMinimum(0)
        .RequireFlag(baseline);
  }

  absl::Status Run() override {
    DisableHeapTrimming();
    std::optional<Json> baseline;
    if (!baseline_path_.empty()) {
      ASSIGN_OR_RETURN(baseline, internal::ReadCompareRun(baseline_path_));
    }
    if (product_flags_.reuse_plan()) engine_flags_.LoadOwnerSecretIfPossible();
    ASSIGN_OR_RETURN(const std::unique_ptr<Engine> engine, engine_flags_.CreateEngine());
    ASSIGN_OR_RETURN(const ServerInfo info, engine->GetInfo(engine_flags_.MakeCallOptions()));
    product_flags_.PreferF64();
    ASSIGN_OR_RETURN(SpGEMMRequest request, product_flags_.LoadRequest());
    ASSIGN_OR_RETURN(const Json fingerprints, FingerprintOperands(request.operands));
    request.options.baseline = Baseline::kNone;  // Every scalar kernel is timed in full anyway.
    ASSIGN_OR_RETURN(const auto results, TimeKernels(*engine, request, info.machine.kernels));

    Json report = internal::DescribeMachine(*engine, info);
    if (request.options.threads > 0) report["threads"] = request.options.threads;
    report.update({{"dtype", Name(results.front().fastest_report.type)},
                   {"semiring", Name(request.options.semiring)},
                   {"reuse_plan", request.reuse_plan},
                   {"options", GetNonDefaultOptionsJson(product_flags_.options())},
                   {"matrices", fingerprints}});
    report.update(internal::DescribeKernelResults(results));
    report["options"].erase("semiring");  // It is a top-level key.
    absl::Status regression_status;
    if (baseline) {
      regression_status =
          internal::CheckCompareRegressions(report, *baseline, baseline_path_, tolerance_percent_);
    }
    RETURN_IF_ERROR(printer_.PrintReport(report));
    return regression_status;
  }

 private:
  absl::StatusOr<Json> FingerprintOperands(const RemoteOperands& remote_operands) {
    ASSIGN_OR_RETURN(const Operands operands,
                     FetchOperands(remote_operands, engine_flags_.MakeCallOptions()));
    using internal::ComputeFingerprint;
    Json json = {{"a", ComputeFingerprint(operands.a)}, {"b", ComputeFingerprint(operands.b)}};
    if (operands.third) json["third"] = ComputeFingerprint(*operands.third);
    if (operands.mask) json["mask"] = ComputeFingerprint(operands.mask->Pattern());
    if (operands.addend) json["addend"] = ComputeFingerprint(*operands.addend);
    return json;
  }

  absl::StatusOr<internal::KernelTable> TimeKernels(const Engine& engine,
                                                    const SpGEMMRequest& request,
                                                    const std::vector<KernelInfo>& kernels) {
    auto tables = internal::MakeKernelTables(kernels, {&request.options.threads, 1});
    const auto run = [&](internal::KernelResult& result, const CallOptions& call) {
      return RunKernelOnce(engine, request, result, call);
    };
    Progress progress("comparing");
    for (int round = 0; round < repeat_count_; ++round) {
      RETURN_IF_ERROR(internal::TimeKernelRound(
          tables, engine_flags_.MakeCallOptions(progress.MakeCallback(round, repeat_count_)), run));
    }
    return std::move(tables.front());
  }

  // Runs the kernel that `result` names. The first run also sets result.difference.
  absl::StatusOr<Report> RunKernelOnce(const Engine& engine, SpGEMMRequest request,
                                       internal::KernelResult& result, const CallOptions& call) {
    request.options = result.ApplyTo(std::move(request.options));
    ASSIGN_OR_RETURN(const SpGEMMRunner runner,
                     SpGEMMRunner::Create(engine, std::move(request), call));
    ASSIGN_OR_RETURN(EngineProduct product, runner.Multiply(ResultLocation::kLocal, call));
    const auto& matrix = std::get<CsrMatrix>(product.matrix);
    if (!reference_matrix_) reference_matrix_ = matrix;
    if (result.seconds.empty()) {
      result.difference = ComputeRelativeDifference(matrix, *reference_matrix_);
    }
    if (result.seconds.empty() || runner.prepare_seconds() < result.prepare_seconds) {
      result.prepare_seconds = runner.prepare_seconds();
    }
    return std::move(product.report);
  }

  MatrixFiles files_;
  EngineFlags engine_flags_;
  ProductFlags product_flags_;
  int repeat_count_ = 5;
  std::string baseline_path_;
  double tolerance_percent_ = kDefaultTolerancePercent;
  std::optional<CsrMatrix> reference_matrix_;  // The result of automatic selection.
};

const CommandRegistration<CompareCommand> kCompare("compare",
                                                   "Time every backend and policy on one product");

}  // namespace
}  // namespace sparsewire::cli
