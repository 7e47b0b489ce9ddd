// Escaping and quoting for error messages.
#include "core/formats/messages.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace sparsewire::formats {
namespace {

constexpr size_t kMaxQuotedBytes = 80;

// C0, DEL and C1.
bool IsTerminalControl(uint32_t code_point) {
  return code_point < 0x20 || (code_point >= 0x7f && code_point <= 0x9f);
}

// Also the line separators and the bidirectional overrides and isolates.
bool IsControlCharacter(uint32_t code_point) {
  return IsTerminalControl(code_point) || (code_point >= 0x2028 && code_point <= 0x202e) ||
         (code_point >= 0x2066 && code_point <= 0x2069);
}

struct Character {
  size_t length = 0;  // In bytes. 0 if the sequence is not valid UTF-8.
  uint32_t code_point = 0;
};

Character DecodeFirstCharacter(absl::string_view text) {
  // By sequence length. A smaller code point is an overlong encoding.
  constexpr std::array<uint32_t, 5> kMinCodePoints = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead_byte = static_cast<uint8_t>(text[0]);
  const int leading_ones = std::countl_one(lead_byte);
  const size_t length = std::max(leading_ones, 1);
  if (leading_ones == 1 || length > 4 || length > text.size()) return {};
  uint32_t code_point = lead_byte & (0x7f >> leading_ones);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return {};
    code_point = code_point << 6 | (byte & 0x3f);
  }
  const bool is_surrogate = code_point >= 0xd800 && code_point <= 0xdfff;
  const bool is_valid =
      code_point >= kMinCodePoints[length] && code_point <= 0x10ffff && !is_surrogate;
  return is_valid ? Character{length, code_point} : Character{};
}

std::string EscapeCharacters(absl::string_view text, bool (*should_escape)(uint32_t code_point)) {
  std::string escaped;
  while (!text.empty()) {
    const auto [length, code_point] = DecodeFirstCharacter(text);
    if (length == 0) {
      absl::StrAppend(&escaped, "\\x", absl::Hex(static_cast<uint8_t>(text[0]), absl::kZeroPad2));
    } else if (should_escape(code_point)) {
      absl::StrAppend(&escaped, "\\u", absl::Hex(code_point, absl::kZeroPad4));
    } else {
      absl::StrAppend(&escaped, text.substr(0, length));
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return escaped;
}

}  // namespace

std::string EscapeControlCharacters(absl::string_view text) {
  return EscapeCharacters(text, IsControlCharacter);
}

std::string EscapeTerminalControls(absl::string_view text) {
  return EscapeCharacters(text, IsTerminalControl);
}

std::string QuoteText(absl::string_view text) {
  return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kMaxQuotedBytes)),
                      text.size() > kMaxQuotedBytes ? "...\"" : "\"");
}

absl::Status PrefixError(absl::string_view prefix, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(prefix, ": ", status.message())};
}

}  // namespace sparsewire::formats
