// The command `multiply`: computes one SpGEMM, optionally checks and writes it, and prints a
// report.
#include <memory>
#include <string>
#include <variant>

#include "client/cli/command.h"
#include "client/cli/commands/check.h"
#include "client/cli/commands/repeat.h"
#include "client/cli/commands/spgemm_runner.h"
#include "client/cli/flags/engine_flags.h"
#include "client/cli/flags/files.h"
#include "client/cli/flags/product_flags.h"
#include "client/cli/output/printer.h"
#include "core/base/status.h"
#include "core/matrix/convert.h"

namespace sparsewire::cli {
namespace {

// Returns the value of the 1×1 matrix that SpGEMMOptions::sum produces. JSON has no complex
// numbers, so one becomes a string such as "1+2j".
Json GetSum(const CsrView& result) {
  if (result.values.type == ValueType::kI64) return result.values.as<int64_t>()[0];
  if (result.values.type == ValueType::kC128) return FormatValue(result.values, 0);
  return result.values.as<double>()[0];
}

class MultiplyCommand : public ReportingCommand {
 public:
  explicit MultiplyCommand(const Flags& flags)
      : ReportingCommand(flags),
        files_(flags),
        engine_flags_(flags),
        product_flags_(flags, files_, engine_flags_) {
    for (const char* name : {"--backend", "--policy", "--speedup"}) {
      flags.GetFlag(name).SetGroup(kExecutionGroup);
    }
    flags.WithGroup(kExecutionGroup)
        .AddNumber("--repeat", repeat_count_, "Report the fastest of N runs")
        .SetMinimum(1);
    const Flag estimate =
        flags.AddSwitch("--estimate", estimate_, "Compute only the exact size of the result");
    flags.AddString("-o,--output", output_path_, "FILE", "Write the result; - is standard output");
    flags.AddSwitch("--keep", keep_, "Store the result on the server, and print its handle")
        .RequireFlag(engine_flags_.address_flag());
    flags.AddSwitch("--check", check_, "Check the result against the local scalar code");
    const Flag unsorted =
        flags.AddSwitch("--unsorted", unsorted_, "Save time by not sorting each row of the result");
    // Stored matrices and the patterns of plans are always sorted.
    for (const char* name : {"--keep", "--reuse-plan", "--estimate"}) {
      flags.GetFlag(name).ExcludeFlag(unsorted).ExcludeFlag(flags.GetFlag("--sort-by-value"));
    }
    // An estimate has no result and no times, and does not depend on the kernels.
    for (const char* name :
         {"--output", "--keep", "--check", "--repeat", "--reuse-plan", "--backend", "--policy",
          "--tile-width", "--speedup", "--profile", "--emulated"}) {
      flags.GetFlag(name).ExcludeFlag(estimate);
    }
  }

  absl::Status Run() override {
    printer_.RedirectReportIfStdout(output_path_);
    if (repeat_count_ > 1) DisableHeapTrimming();
    if (check_) RETURN_IF_ERROR(ValidateOptionsForCheck(product_flags_.options()));
    if (keep_) RETURN_IF_ERROR(engine_flags_.LoadOwnerSecret());
    if (!output_path_.empty()) RETURN_IF_ERROR(CheckMatrixOutputPath(output_path_));
    if (product_flags_.reuse_plan()) engine_flags_.LoadOwnerSecretIfPossible();
    ASSIGN_OR_RETURN(const std::unique_ptr<Engine> engine, engine_flags_.CreateEngine());
    ASSIGN_OR_RETURN(const SpGEMMRequest request, product_flags_.LoadRequest());
    if (estimate_) return PrintEstimate(*engine, request);
    const bool is_unsorted = unsorted_ || request.options.sort_by_value;
    return is_unsorted ? MultiplyUnsorted(*engine, request) : MultiplySorted(*engine, request);
  }

 private:
  absl::Status MultiplySorted(const Engine& engine, const SpGEMMRequest& request) {
    ASSIGN_OR_RETURN(const EngineProduct product, ComputeProduct(engine, request));
    const auto* stored_result = std::get_if<StoredMatrix>(&product.matrix);
    if (stored_result != nullptr) leading_keys_["handle"] = FormatHandleArgument(*stored_result);
    CsrMatrix result;
    if (request.options.sum || check_ || !output_path_.empty()) {
      ASSIGN_OR_RETURN(result, FetchResult(product));
    }
    RETURN_IF_ERROR(CheckAndWriteResult(result.view(), request));
    RETURN_IF_ERROR(PrintProductReport(engine, GetShape(product.matrix), product.report));
    // Until its handle is printed, a stored result is released on failure.
    if (stored_result != nullptr) stored_result->Detach();
    return absl::OkStatus();
  }

  absl::Status MultiplyUnsorted(const Engine& engine, const SpGEMMRequest& request) {
    const auto multiply = [&](const ProgressCallback& on_progress) {
      return engine.SpGEMMUnsorted(request.operands, request.options,
                                   engine_flags_.MakeCallOptions(on_progress));
    };
    ASSIGN_OR_RETURN(const UnsortedProduct product,
                     RepeatProduct<UnsortedProduct>(repeat_count_, multiply));
    trailing_keys_["sorted"] = product.index_order == IndexOrder::kSorted;
    RETURN_IF_ERROR(CheckAndWriteResult(product.arrays.view(), request));
    return PrintProductReport(engine, product.arrays.view().shape(), product.report);
  }

  absl::Status PrintProductReport(const Engine& engine, const Shape& shape, const Report& report) {
    Json json = leading_keys_;
    json["rows"] = shape.rows;
    json["cols"] = shape.cols;
    json.update(ToJson(report));
    json.update(trailing_keys_);
    json.update(GetTrafficJson(engine));
    return printer_.PrintReport(json);
  }

  absl::Status PrintEstimate(const Engine& engine, const SpGEMMRequest& request) {
    ASSIGN_OR_RETURN(
        const ProductSize size,
        engine.Estimate(request.operands, request.options,
                        engine_flags_.MakeCallOptions(Progress("counting").MakeCallback())));
    Json report = ToJson(size.result);
    report["products"] = size.products;
    return printer_.PrintReport(report);
  }

  // Adds prepare_seconds to trailing_keys_ if the request uses a plan.
  absl::StatusOr<EngineProduct> ComputeProduct(const Engine& engine, const SpGEMMRequest& request) {
    ASSIGN_OR_RETURN(
        const SpGEMMRunner runner,
        SpGEMMRunner::Create(engine, request,
                             engine_flags_.MakeCallOptions(Progress("analyzing").MakeCallback())));
    if (request.reuse_plan) trailing_keys_["prepare_seconds"] = runner.prepare_seconds();
    return RepeatProduct<EngineProduct>(repeat_count_, [&](const ProgressCallback& on_progress) {
      return runner.Multiply(keep_ ? ResultLocation::kServer : ResultLocation::kLocal,
                             engine_flags_.MakeCallOptions(on_progress));
    });
  }

  absl::StatusOr<CsrMatrix> FetchResult(const EngineProduct& product) {
    Progress progress("downloading");
    return FetchOperand(product.matrix, engine_flags_.MakeCallOptions(progress.MakeCallback()));
  }

  // Applies --sum, --check and --output, and adds their keys. Reads `result` only for those flags.
  absl::Status CheckAndWriteResult(const CsrView& result, const SpGEMMRequest& request) {
    trailing_keys_["read_seconds"] = files_.read_seconds();
    if (request.options.sum) leading_keys_["sum"] = GetSum(result);
    if (check_) {
      Progress progress("checking");
      const ProgressCallback on_progress = progress.MakeCallback();
      ASSIGN_OR_RETURN(const Operands operands,
                       FetchOperands(request.operands, engine_flags_.MakeCallOptions(on_progress)));
      ASSIGN_OR_RETURN(const CsrMatrix sorted, CsrMatrix::Borrow(result, "the result"));
      RETURN_IF_ERROR(CheckResult(sorted, operands, request.options, on_progress));
      trailing_keys_["check"] = "agrees with the local scalar code";
    }
    if (!output_path_.empty()) {
      RETURN_IF_ERROR(files_.WriteMatrix(result, output_path_));
      trailing_keys_["write_seconds"] = files_.write_seconds();
    }
    return absl::OkStatus();
  }

  MatrixFiles files_;
  EngineFlags engine_flags_;
  ProductFlags product_flags_;
  std::string output_path_;
  int repeat_count_ = 1;
  bool estimate_ = false;
  bool keep_ = false;
  bool check_ = false;
  bool unsorted_ = false;

  // The keys that are printed before and after those of the product's Report.
  Json leading_keys_;
  Json trailing_keys_;
};

const CommandRegistration<MultiplyCommand> kMultiply(
    "multiply", "Multiply two sparse matrices, and report the kernels and times");

}  // namespace
}  // namespace sparsewire::cli
