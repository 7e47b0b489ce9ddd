// Implements FormatBenchHtml: embeds a run in the page of report/, whose scripts draw the charts.
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/bench/saved_run.h"
#include "sparsewire/bench.h"

#ifdef __clang__
#pragma clang diagnostic ignored "-Wc23-extensions"  // #embed is in C23 and C++26.
#endif

namespace sparsewire {
namespace {

// clang-format off
constexpr unsigned char kReportMarkup[] = {
#embed "report/page.html"
    , 0};
constexpr unsigned char kReportScript[] = {
#embed "report/drawing.js"
    ,
#embed "report/charts.js"
    ,
#embed "report/page.js"
    , 0};
// clang-format on

}  // namespace

std::string FormatBenchHtml(const Json& run) {
  // Without "<", no name in the run can end the script element or start a comment in it.
  const std::string data = absl::StrReplaceAll(internal::DumpJson(run), {{"<", "\\u003c"}});
  return absl::StrCat(reinterpret_cast<const char*>(kReportMarkup),
                      R"(<script id="run" type="application/json">)", data, "</script>\n<script>\n",
                      reinterpret_cast<const char*>(kReportScript), "</script>\n");
}

}  // namespace sparsewire
