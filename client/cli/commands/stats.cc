// The command `stats`: prints a matrix's statistics and spy plot.
#include <string>

#include "client/cli/command.h"
#include "client/cli/commands/matrix_statistics.h"
#include "client/cli/flags/files.h"
#include "client/cli/output/printer.h"
#include "client/cli/output/text_format.h"
#include "core/base/status.h"
#include "sparsewire/reorder.h"

namespace sparsewire::cli {
namespace {

// Exceeds the width of any terminal.
constexpr int kMaxPlotWidth = 1000;

Json MakeStatisticsReport(const CsrMatrix& matrix) {
  const PatternStatistics pattern = ComputePatternStatistics(matrix);
  Json report = ToJson(matrix.shape());
  report["density"] = pattern.density;
  report["row_length"] = {{"min", pattern.min_row_length},
                          {"mean", pattern.mean_row_length},
                          {"max", pattern.max_row_length},
                          {"stddev", pattern.row_length_stddev}};
  report["empty_rows"] = pattern.empty_row_count;
  report["mean_run_length"] = pattern.mean_run_length;
  report["bandwidth"] = ComputeBandwidth(matrix);
  report["symmetry"] = ClassifySymmetry(matrix);
  if (matrix.type() != ValueType::kPattern) {
    const ValueStatistics values = ComputeValueStatistics(matrix);
    if (values.min_value <= values.max_value) {
      report["min_value"] = values.min_value;
      report["max_value"] = values.max_value;
    }
    report["stored_zeros"] = values.zero_count;
    report["not_finite"] = values.non_finite_count;
  }
  report["products"] = CountSquareProducts(matrix);
  return report;
}

class StatsCommand : public ReportingCommand {
 public:
  explicit StatsCommand(const Flags& flags)
      : ReportingCommand(flags), files_(flags), type_flag_(flags) {
    flags.AddString("A", path_, "FILE", "A matrix file, or - for standard input").SetRequired();
    width_flag_ = flags.AddNumber("--width", plot_width_,
                                  "The spy plot's width in characters; 0 omits the plot");
    flags.AddEnum("--reorder", reorder_, "Also show the matrix after this reordering");
  }

  absl::Status Run() override {
    if (plot_width_ != 0 && (plot_width_ < 2 || plot_width_ > kMaxPlotWidth)) {
      return InvalidArgument("--width is ", plot_width_, ", but must be 0, or from 2 to ",
                             kMaxPlotWidth);
    }
    if (width_flag_.is_given() && plot_width_ != 0 && printer_.use_json()) {
      return InvalidArgument("--width has no effect with --json, which prints no plot");
    }
    if (printer_.use_json()) plot_width_ = 0;
    ASSIGN_OR_RETURN(const CsrMatrix matrix, files_.ReadMatrix(path_, type_flag_.given_type()));
    Json report = MakeStatisticsReport(matrix);
    std::string text = FormatText(report) + DrawSpyPlot(matrix, plot_width_);
    if (reorder_ != Reorder::kNone) {
      ASSIGN_OR_RETURN(const Reordered reordered, ReorderMatrix(matrix, reorder_));
      report["reordered"] = {{"reorder", Name(reorder_)},
                             {"bandwidth", ComputeBandwidth(reordered.matrix)}};
      text += "\n" + FormatText(report["reordered"]) + DrawSpyPlot(reordered.matrix, plot_width_);
    }
    return printer_.PrintReport(report, text);
  }

 private:
  MatrixFiles files_;
  TypeFlag type_flag_;
  std::string path_;
  int plot_width_ = 64;
  Flag width_flag_;
  Reorder reorder_ = Reorder::kNone;
};

const CommandRegistration<StatsCommand> kStats("stats", "Show a matrix's statistics and spy plot");

}  // namespace
}  // namespace sparsewire::cli
