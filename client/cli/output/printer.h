// Prints a command's report as text or as JSON.
#pragma once

#include <cstdio>
#include <string>

#include "absl/status/status.h"
#include "client/cli/command.h"
#include "client/cli/flags/flags.h"
#include "client/cli/output/json.h"

namespace sparsewire::cli {

// Declares --json.
class Printer {
 public:
  explicit Printer(const Flags& flags);
  Printer(const Printer&) = delete;
  Printer& operator=(const Printer&) = delete;

  bool use_json() const { return use_json_; }

  // Prints `report` with --json, and otherwise FormatText(report).
  absl::Status PrintReport(const Json& report);

  // Prints `report` with --json, and otherwise `text`.
  absl::Status PrintReport(const Json& report, const std::string& text);

  // With --json, prints `error` as an object, unless a report was already printed.
  void PrintError(const absl::Status& error);

  // If `output_path` refers to standard output, later reports go to standard error.
  void RedirectReportIfStdout(const std::string& output_path);

 private:
  bool use_json_ = false;
  bool has_printed_ = false;
  std::FILE* stream_ = stdout;
};

// The base class of commands that print a report.
class ReportingCommand : public Command {
 public:
  void ReportError(const absl::Status& error) override { printer_.PrintError(error); }

 protected:
  explicit ReportingCommand(const Flags& flags) : printer_(flags) {}

  Printer printer_;
};

}  // namespace sparsewire::cli
