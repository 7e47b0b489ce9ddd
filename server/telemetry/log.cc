// Formats and writes log lines as text or JSON.
#include "server/telemetry/log.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "sparsewire/error_reason.h"

namespace sparsewire::server {
namespace {

constexpr const char* kTextPattern = "%Y-%m-%dT%H:%M:%S.%eZ %l %v";
constexpr const char* kJsonPattern = R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})";

// Initial capacity, sufficient for the line of an SpGEMM call.
constexpr size_t kInitialLineBytes = 384;

bool use_json = false;

// Returns whether `text` can be written without quotes or escapes.
bool IsBareWord(absl::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) {
    return absl::ascii_isgraph(c) && c != '"' && c != '\\' && c != '=';
  });
}

// Returns an ASCII-only JSON string literal. Invalid UTF-8 is replaced.
std::string QuoteText(absl::string_view text) {
  return nlohmann::json(std::string(text))
      .dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

}  // namespace

void ConfigureLog(const Config& config) {
  use_json = config.log_format == "json";
  spdlog::set_default_logger(spdlog::stderr_logger_mt("sparsewire"));
  spdlog::set_pattern(use_json ? kJsonPattern : kTextPattern, spdlog::pattern_time_type::utc);
  spdlog::set_level(spdlog::level::from_str(config.log_level));
}

LogLine::LogLine(const char* event) {
  line_.reserve(kInitialLineBytes);
  absl::StrAppend(&line_, use_json ? R"("event":")" : "", event, use_json ? "\"" : "");
}

void LogLine::AppendKey(const char* key) {
  absl::StrAppend(&line_, use_json ? ",\"" : " ", key, use_json ? "\":" : "=");
}

LogLine& LogLine::AddText(const char* key, absl::string_view value) {
  AppendKey(key);
  if (IsBareWord(value)) {
    const char* quote = use_json ? "\"" : "";
    absl::StrAppend(&line_, quote, value, quote);
  } else {
    line_ += QuoteText(value);
  }
  return *this;
}

LogLine& LogLine::AddInteger(const char* key, int64_t value) {
  AppendKey(key);
  absl::StrAppend(&line_, value);
  return *this;
}

LogLine& LogLine::AddDouble(const char* key, double value) {
  AppendKey(key);
  line_ += std::isfinite(value) ? absl::StrCat(value) : "null";
  return *this;
}

LogLine& LogLine::AddBool(const char* key, bool value) {
  AppendKey(key);
  line_ += value ? "true" : "false";
  return *this;
}

void LogLine::Write(Severity severity) const {
  constexpr std::array kLevels = {spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  spdlog::default_logger_raw()->log(kLevels[static_cast<size_t>(severity)],
                                    spdlog::string_view_t(line_));
}

void LogCall(const CallRecord& record, absl::string_view peer) {
  if (record.status.ok() && !spdlog::should_log(spdlog::level::info)) return;
  LogLine line("call");
  line.AddText("method", record.method)
      .AddText("status", absl::StatusCodeToString(record.status.code()))
      .AddText("peer", peer)
      .AddDouble("seconds", record.seconds)
      .AddInteger("received_bytes", record.received_bytes)
      .AddInteger("sent_bytes", record.sent_bytes);
  if (record.operation) {
    const Report& report = record.operation->report;
    line.AddText("operation", record.operation->name)
        .AddText("backend", Name(report.backend))
        .AddText("policy", report.policy)
        .AddText("type", Name(report.type))
        .AddInteger("products", report.products)
        .AddInteger("nnz", report.nnz)
        .AddDouble("compute_seconds", report.compute_seconds());
    if (const auto& seconds = record.operation->prepare_seconds) {
      line.AddDouble("prepare_seconds", *seconds);
    }
    if (report.transfer_seconds) line.AddDouble("transfer_seconds", *report.transfer_seconds);
    if (report.speedup) line.AddDouble("speedup", report.speedup->ratio);
    if (report.estimated_speedup) line.AddDouble("estimated_speedup", *report.estimated_speedup);
    if (report.emulated) line.AddBool("emulated", true);
  }
  if (record.array_operation) {
    line.AddText("operation", Name(record.array_operation->operation))
        .AddDouble("compute_seconds", record.array_operation->compute_seconds);
  }
  if (!record.status.ok()) {
    line.AddText("reason", GetErrorReason(record.status)).AddText("error", record.status.message());
  }
  line.Write(record.status.ok() ? Severity::kInfo : Severity::kWarning);
}

}  // namespace sparsewire::server
