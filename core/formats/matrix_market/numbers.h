// Parses and formats the numbers of Matrix Market files, independently of the locale.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace sparsewire::formats {

// The maximum length of the text that FormatNumber() writes.
inline constexpr int kMaxNumberBytes = 24;

// Parses a size or an index in [min, max]. It may be written as a real number: 3, +3 or 3.0e0.
// `label` names it in error messages.
absl::StatusOr<int64_t> ParseInteger(absl::string_view token, const char* label, int64_t min,
                                     int64_t max);

// Parses a value, rounding once to T, the C++ type of a real ValueType. A floating-point underflow
// gives zero; any other value that T cannot represent is an error.
template <typename T>
absl::StatusOr<T> ParseValue(absl::string_view token);

// Whether the decimal number `token` equals `value` exactly. `value` must be an integer, and the
// result of ParseValue(token).
bool IsExactInteger(absl::string_view token, double value);

// Writes the shortest text from which ParseValue() returns the same bits. Returns the text's end.
template <typename T>
char* FormatNumber(T value, char* output);

}  // namespace sparsewire::formats
