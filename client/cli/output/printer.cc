// Implements Printer.
#include "client/cli/output/printer.h"

#include <cerrno>

#include "client/cli/output/text_format.h"
#include "core/formats/output_file.h"
#include "sparsewire/error_reason.h"

namespace sparsewire::cli {

Printer::Printer(const Flags& flags) {
  flags.AddSwitch("--json", use_json_, "Print one JSON object");
}

absl::Status Printer::PrintReport(const Json& report) {
  return PrintReport(report, FormatText(report));
}

absl::Status Printer::PrintReport(const Json& report, const std::string& text) {
  has_printed_ = true;
  const std::string output = use_json_ ? FormatJson(report) + "\n" : text;
  if (std::fputs(output.c_str(), stream_) < 0 || std::fflush(stream_) != 0) {
    return absl::ErrnoToStatus(errno, "cannot print the report");
  }
  return absl::OkStatus();
}

void Printer::PrintError(const absl::Status& error) {
  if (!use_json_ || has_printed_) return;
  const Json details = {{"code", absl::StatusCodeToString(error.code())},
                        {"reason", GetErrorReason(error)},
                        {"message", std::string(error.message())}};
  PrintReport({{"error", details}}).IgnoreError();
}

void Printer::RedirectReportIfStdout(const std::string& output_path) {
  if (formats::IsStandardOutput(output_path)) stream_ = stderr;
}

}  // namespace sparsewire::cli
