// The server log: one line for each event on standard error, as text or JSON. Values are escaped,
// so that text from a client cannot add fields or lines.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "server/config.h"
#include "server/telemetry/call_record.h"

namespace sparsewire::server {

enum class Severity : uint8_t { kInfo, kWarning, kError };

// Must be called before the first line is written and before other threads start.
void ConfigureLog(const Config& config);

// Builds one line: LogLine("listening").AddText("rpc", address).Write(Severity::kInfo)
class LogLine {
 public:
  explicit LogLine(const char* event);

  LogLine& AddText(const char* key, absl::string_view value);
  LogLine& AddInteger(const char* key, int64_t value);
  LogLine& AddDouble(const char* key, double value);
  LogLine& AddBool(const char* key, bool value);

  void Write(Severity severity) const;

 private:
  void AppendKey(const char* key);

  std::string line_;
};

void LogCall(const CallRecord& record, absl::string_view peer);

}  // namespace sparsewire::server
