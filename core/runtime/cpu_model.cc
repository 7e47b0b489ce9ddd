// Parses the processor's model name from /proc/cpuinfo.
#include "core/runtime/cpu_model.h"

#include <fstream>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace sparsewire {

std::string ParseCpuModel(std::istream& cpuinfo, bool is_riscv) {
  std::map<std::string, std::string> fields;
  for (std::string line; std::getline(cpuinfo, line) && !line.empty();) {
    const std::pair<absl::string_view, absl::string_view> field =
        absl::StrSplit(line, absl::MaxSplits(':', 1));
    const absl::string_view value = absl::StripAsciiWhitespace(field.second);
    if (!value.empty()) fields.emplace(absl::StripAsciiWhitespace(field.first), value);
  }
  if (is_riscv && !fields.contains("isa")) return "unknown";
  // Mainline Linux has no model name on RISC-V, and `uarch` only if the device tree names the core.
  for (const char* key : {"model name", "uarch"}) {
    if (fields.contains(key)) return fields[key];
  }
  if (!fields.contains("mvendorid")) return "unknown";
  return absl::StrCat("mvendorid ", fields["mvendorid"], " marchid ", fields["marchid"]);
}

std::string ReadCpuModel() {
  std::ifstream cpuinfo("/proc/cpuinfo");
#ifdef __riscv
  return ParseCpuModel(cpuinfo, /*is_riscv=*/true);
#else
  return ParseCpuModel(cpuinfo, /*is_riscv=*/false);
#endif
}

}  // namespace sparsewire
