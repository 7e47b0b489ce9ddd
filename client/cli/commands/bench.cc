// The command `bench`: times every kernel on a set of matrices, and prints or draws the results.
#include "sparsewire/bench.h"

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/bench/saved_run.h"
#include "client/cli/command.h"
#include "client/cli/flags/engine_flags.h"
#include "client/cli/flags/files.h"
#include "client/cli/output/printer.h"
#include "client/cli/output/text_format.h"
#include "core/base/status.h"
#include "core/formats/output_file.h"

namespace sparsewire::cli {
namespace {

// Returns the file's name without the suffixes of a matrix file, or nullopt if it has none.
std::optional<std::string> GetMatrixName(const std::filesystem::path& path) {
  const std::string file_name = path.filename();
  const absl::string_view name = formats::RemoveCompressionSuffix(file_name);
  for (const absl::string_view suffix : {".mtx", ".npz", ".tar", ".tgz", ".zip"}) {
    if (absl::EndsWithIgnoreCase(name, suffix)) {
      return file_name.substr(0, name.size() - suffix.size());
    }
  }
  return std::nullopt;
}

// Returns `argument` if it is a file, and otherwise the matrix files in that directory, sorted.
// Hidden files, such as the ._NAME.mtx metadata of macOS, are omitted.
absl::StatusOr<std::vector<std::string>> ListMatrixFiles(const std::string& argument) {
  namespace fs = std::filesystem;
  std::error_code error;
  std::vector<std::string> paths;
  if (argument == "-" || !fs::is_directory(argument, error)) {
    paths.push_back(argument);
  } else {
    for (fs::directory_iterator entry(argument, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
      const bool is_hidden = entry->path().filename().string().starts_with('.');
      if (!is_hidden && GetMatrixName(entry->path())) paths.push_back(entry->path());
    }
  }
  if (error) return absl::ErrnoToStatus(error.value(), argument);
  if (paths.empty()) return InvalidArgument("the directory ", argument, " has no matrix files");
  std::ranges::sort(paths);
  return paths;
}

// Returns one line of the text output: the time of `auto`, and the fastest forced kernel.
Json SummarizeCase(const Json& bench_case) {
  Json summary;
  for (const char* key : {"operation", "matrix", "dtype", "threads", "auto"}) {
    summary[key] = bench_case[key];
  }
  const Json& kernels = bench_case["kernels"];
  for (const char* key : {"compute_seconds", "spread_percent", "baseline_seconds", "speedup"}) {
    if (kernels[0].contains(key)) summary[key] = kernels[0][key];
  }
  const Json* fastest = nullptr;
  for (const Json& row : kernels) {
    if (row["policy"] == "auto" || row.contains("refused")) continue;
    if (!fastest || row["compute_seconds"] < (*fastest)["compute_seconds"]) fastest = &row;
  }
  if (fastest) {
    summary["fastest_kernel"] = internal::GetKernelName(*fastest);
    summary["fastest_seconds"] = (*fastest)["compute_seconds"];
  }
  if (bench_case.contains("bandwidth_percent")) {
    summary["bandwidth_percent"] = bench_case["bandwidth_percent"];
  }
  return summary;
}

std::string FormatBenchText(Json run) {
  run.erase("format");
  run.erase("format_version");
  for (Json& bench_case : run["cases"]) bench_case = SummarizeCase(bench_case);
  if (run.contains("baseline")) {
    const Json changes = run["baseline"]["changes"];
    run["baseline"].erase("changes");
    if (run["baseline"]["same_machine"] == true) run["changes"] = changes;
  }
  return FormatText(run);
}

absl::Status WriteHtmlReport(const Json& run, formats::OutputFile& file) {
  RETURN_IF_ERROR(file.Write(FormatBenchHtml(run)));
  return file.Commit();
}

class BenchCommand : public ReportingCommand {
 public:
  explicit BenchCommand(const Flags& flags)
      : ReportingCommand(flags), files_(flags), engine_flags_(flags) {
    const Flag paths = flags.AddStringList("MATRICES", paths_, "FILE|DIRECTORY",
                                           "The matrices; by default, a generated suite");
    std::vector<Flag> run_flags = flags.AddFields(options_, {"threads"});
    flags.GetFlag("--repeat").SetMinimum(1);
    flags.AddString("--html", html_path_, "FILE", "Write a report with charts");
    const Flag baseline = flags.AddString("--baseline", baseline_path_, "FILE",
                                          "Compare with this --json output, of any machine");
    flags
        .AddNumber("--tolerance", tolerance_percent_,
                   "The change allowed beyond the spread, in percent")
        .SetMinimum(0)
        .RequireFlag(baseline);
    const Flag load =
        flags.AddString("--load", load_path_, "FILE", "Show this --json output instead of running");
    run_flags.insert(run_flags.end(),
                     {paths, flags.GetFlag("--threads"), flags.GetFlag("--profile"),
                      flags.GetFlag("--emulated"), engine_flags_.address_flag()});
    for (const Flag& flag : run_flags) flag.ExcludeFlag(load);
  }

  absl::Status Run() override {
    // The files are opened first, so that a wrong path fails before the measurements.
    std::optional<Json> baseline;
    if (!baseline_path_.empty()) {
      ASSIGN_OR_RETURN(baseline, ReadBenchRun(baseline_path_));
    }
    const InterruptCleanupScope cleanup_scope;
    std::unique_ptr<formats::OutputFile> html_file;
    if (!html_path_.empty()) {
      ASSIGN_OR_RETURN(html_file, formats::OutputFile::Create(html_path_));
      printer_.RedirectReportIfStdout(html_path_);
    }
    ASSIGN_OR_RETURN(Json run, load_path_.empty() ? RunBench() : ReadBenchRun(load_path_));

    // A failure to compare, draw or print the run does not prevent the other two.
    absl::Status status;
    if (baseline) status = CompareWithBaseline(run, *baseline, tolerance_percent_);
    const absl::Status html_status =
        html_file ? WriteHtmlReport(run, *html_file) : absl::OkStatus();
    RETURN_IF_ERROR(printer_.PrintReport(run, FormatBenchText(run)));
    RETURN_IF_ERROR(html_status);
    return baseline && status.ok() ? CheckChanges(run["baseline"]["changes"]) : status;
  }

 private:
  absl::StatusOr<Json> RunBench() {
    DisableHeapTrimming();
    std::vector<BenchMatrix> matrices;
    for (const std::string& argument : paths_) {
      ASSIGN_OR_RETURN(const std::vector<std::string> paths, ListMatrixFiles(argument));
      for (const std::string& path : paths) {
        std::string name = GetMatrixName(path).value_or(std::filesystem::path(path).filename());
        if (std::ranges::contains(matrices, name, &BenchMatrix::name)) name = path;
        matrices.push_back(
            {name, [this, path] { return files_.ReadMatrix(path, /*type=*/std::nullopt); }});
      }
    }
    options_.threads = files_.thread_count();
    engine_flags_.LoadOwnerSecretIfPossible();
    ASSIGN_OR_RETURN(const std::unique_ptr<Engine> engine, engine_flags_.CreateEngine());
    return Bench(*engine, matrices, options_,
                 engine_flags_.MakeCallOptions(Progress("benchmarking").MakeCallback()));
  }

  absl::Status CheckChanges(const Json& changes) const {
    const auto count = std::count_if(changes.begin(), changes.end(),
                                     [](const Json& row) { return row["change"] != "faster"; });
    if (count == 0) return absl::OkStatus();
    return absl::AbortedError(absl::StrCat("worse than ", baseline_path_, ": ", count,
                                           " of the changes are slower or removed kernels"));
  }

  MatrixFiles files_;
  EngineFlags engine_flags_;
  BenchOptions options_;
  std::vector<std::string> paths_;
  std::string html_path_, baseline_path_, load_path_;
  double tolerance_percent_ = kDefaultTolerancePercent;
};

const CommandRegistration<BenchCommand> kBench(
    "bench", "Time every kernel on a set of matrices, and write a report");

}  // namespace
}  // namespace sparsewire::cli
