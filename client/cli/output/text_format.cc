// Implements FormatText: labels, units, and column alignment.
#include "client/cli/output/text_format.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/base/format_bytes.h"
#include "core/formats/messages.h"

namespace sparsewire::cli {
namespace {

using TextRow = std::vector<std::string>;

// Removes the unit from `key`, because the formatted value shows it.
std::string FormatLabel(const std::string& key) {
  return absl::StrReplaceAll(key, {{"_seconds", ""}, {"_bytes", ""}, {"_", " "}});
}

// Inserts thousands separators.
std::string FormatCount(int64_t count) {
  std::string text = absl::StrCat(count);
  const int sign_length = count < 0 ? 1 : 0;
  for (auto index = std::ssize(text) - 3; index > sign_length; index -= 3) text.insert(index, ",");
  return text;
}

std::string FormatSeconds(double seconds) {
  if (seconds >= 1) return absl::StrFormat("%.2f s", seconds);
  if (seconds >= 1e-3) return absl::StrFormat("%.2f ms", seconds * 1e3);
  return absl::StrFormat("%.1f us", seconds * 1e6);
}

std::string FormatCell(const std::string& key, const Json& value);

// Formats a nested object on one line, without the floating-point members that are zero.
std::string FormatNestedObject(const std::string& key, const Json& object) {
  const bool key_has_unit = key.ends_with("_seconds") || key.ends_with("_bytes");
  std::vector<std::string> parts;
  for (const auto& [member_key, value] : object.items()) {
    if (value.is_number_float() && value == 0.0) continue;
    parts.push_back(FormatLabel(member_key) + " " +
                    FormatCell(key_has_unit ? key : member_key, value));
  }
  return object.empty() ? "none" : absl::StrJoin(parts, ", ");
}

// Formats `value` in the unit that the suffix of `key` names.
std::string FormatCell(const std::string& key, const Json& value) {
  if (value.is_boolean()) return value.get<bool>() ? "yes" : "no";
  if (value.is_string()) return formats::EscapeTerminalControls(value.get<std::string>());
  if (value.is_object()) return FormatNestedObject(key, value);
  if (value.is_array()) return "none";  // Non-empty arrays are formatted as tables.
  if (value.is_number_integer()) {
    return key.ends_with("_bytes") ? FormatBytes(value) : FormatCount(value);
  }
  if (key.ends_with("_seconds")) return FormatSeconds(value);
  const double number = value;
  if (key != "sum") return absl::StrFormat("%.4g", number);
  // The sum is a result and not a measurement, so it shows every reliable digit: 15 in general, and
  // up to 16 for an integer.
  return absl::StrFormat("%.*g", number == std::floor(number) ? 16 : 15, number);
}

// `text` is valid UTF-8, so each byte other than a continuation byte starts a code point.
int64_t CountCodePoints(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string AlignColumns(const std::vector<TextRow>& rows,
                         const std::vector<bool>& is_right_aligned) {
  std::vector<int64_t> widths(is_right_aligned.size());
  for (const TextRow& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], CountCodePoints(row[i]));
  }
  std::string text;
  for (const TextRow& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - CountCodePoints(row[i]), ' ');
      absl::StrAppend(&line, is_right_aligned[i] ? padding + row[i] : row[i] + padding, "  ");
    }
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return text;
}

// Formats an array of objects, with one column for each key that occurs in any of them.
std::string FormatTable(const Json& objects) {
  std::vector<TextRow> rows(objects.size() + 1);  // rows[0] is the header.
  std::vector<bool> is_right_aligned;
  std::vector<std::string> column_keys;
  for (size_t index = 0; index < objects.size(); ++index) {
    for (const auto& [key, value] : objects[index].items()) {
      const size_t column = std::ranges::find(column_keys, key) - column_keys.begin();
      if (column == column_keys.size()) {
        column_keys.push_back(key);
        for (TextRow& row : rows) row.emplace_back();
        rows[0][column] = FormatLabel(key);
        is_right_aligned.push_back(!value.is_string());
      }
      rows[index + 1][column] = FormatCell(key, value);
    }
  }
  return AlignColumns(rows, is_right_aligned);
}

}  // namespace

std::string FormatText(const Json& object) {
  const bool has_table_titles =
      std::count_if(object.begin(), object.end(), [](const Json& v) { return v.is_array(); }) > 1;
  std::vector<TextRow> rows;
  std::vector<std::string> sections;
  for (const auto& [key, value] : object.items()) {
    if (value.is_array() && !value.empty()) {
      sections.push_back((has_table_titles ? FormatLabel(key) + "\n" : "") + FormatTable(value));
    } else {
      rows.push_back({FormatLabel(key), FormatCell(key, value)});
    }
  }
  if (!rows.empty()) sections.insert(sections.begin(), AlignColumns(rows, {false, false}));
  return absl::StrJoin(sections, "\n");
}

}  // namespace sparsewire::cli
