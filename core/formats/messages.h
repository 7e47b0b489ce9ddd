// Builds error messages that contain file names or file content, which may hold any bytes.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace sparsewire::formats {

// Replaces each control character by \uXXXX and each byte that is not valid UTF-8 by \xXX, so that
// `text` can be printed to a terminal or a log. Valid single-line JSON keeps its values.
std::string EscapeControlCharacters(absl::string_view text);

// Like EscapeControlCharacters(), but the only characters that it replaces are C0, DEL and C1,
// with which text can send commands to a terminal. Line separators and bidirectional controls stay.
std::string EscapeTerminalControls(absl::string_view text);

// Quotes and truncates file content, and escapes everything except printable ASCII.
std::string QuoteText(absl::string_view text);

// Returns `status` with "PREFIX: " before its message, unless it is OK.
absl::Status PrefixError(absl::string_view prefix, const absl::Status& status);

}  // namespace sparsewire::formats
