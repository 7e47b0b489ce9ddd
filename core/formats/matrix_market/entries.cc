// Parses entry lines, with a fast path for the common syntax, and expands symmetric matrices.
#include "core/formats/matrix_market/entries.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <complex>
#include <limits>
#include <type_traits>
#include <vector>

#include "core/base/status.h"
#include "core/formats/matrix_market/numbers.h"
#include "core/formats/matrix_market/text.h"
#include "core/formats/messages.h"
#include "core/formats/triplets.h"

namespace sparsewire::formats {
namespace {

// The Scan functions are the fast path. Each parses one token and advances `cursor` past it, or
// returns false. They need no bounds checks: a chunk ends with a line terminator, where they stop.

bool IsDigit(char c) { return static_cast<unsigned char>(c - '0') < 10; }

// Returns whether `cursor` advanced.
bool SkipWhitespace(const char*& cursor) {
  const char* const start = cursor;
  while (*cursor == ' ' || *cursor == '\t') ++cursor;
  return cursor != start;
}

// Accepts 1 to 10 digits, which covers every index and cannot overflow.
bool ScanDigits(const char*& cursor, uint64_t& number) {
  const char* const start = cursor;
  for (number = 0; IsDigit(*cursor); ++cursor) number = number * 10 + (*cursor - '0');
  return static_cast<size_t>(cursor - start - 1) < 10;
}

bool ScanIndex(const char*& cursor, int64_t size, int32_t& index) {
  uint64_t number = 0;
  if (!ScanDigits(cursor, number)) return false;
  index = static_cast<int32_t>(number - 1);
  return number - 1 < static_cast<uint64_t>(size);
}

template <typename T>
bool ScanValue(const char*& cursor, const char* end, T& value) {
  if constexpr (std::is_floating_point_v<T>) {
    // Many matrices have only integer values, which ScanDigits() parses faster than from_chars.
    const bool is_negative = *cursor == '-';
    const char* digits_end = is_negative ? cursor + 1 : cursor;
    if (uint64_t number = 0;
        ScanDigits(digits_end, number) && (*digits_end == '\n' || *digits_end == '\r')) {
      const auto magnitude = static_cast<T>(static_cast<int64_t>(number));
      value = is_negative ? -magnitude : magnitude;
      cursor = digits_end;
      return true;
    }
  }
  const auto [parsed_end, error] = std::from_chars(cursor, end, value);
  cursor = parsed_end;
  // std::from_chars discards the payload of a NaN, so NaNs go to the general parser.
  return error == std::errc() && !std::isnan(value) &&
         (kTypeOf<T> != ValueType::kBool || value <= 1);
}

// Scans one number, or the two parts of a complex value.
template <typename T>
bool ScanEntryValue(const char*& cursor, const char* end, const Header& header, T& value) {
  if constexpr (kIsComplex<T>) {
    RealOf<T> real = 0;
    RealOf<T> imag = 0;
    const bool is_valid =
        ScanValue(cursor, end, real) &&
        (!header.is_complex() || (SkipWhitespace(cursor) && ScanValue(cursor, end, imag)));
    value = {real, imag};
    return is_valid;
  } else {
    return ScanValue(cursor, end, value);
  }
}

bool ScanLineEnd(const char*& cursor, const char* end) {
  if (*cursor != '\n') SkipWhitespace(cursor);
  const char first = *cursor++;
  if (first == '\r' && cursor != end && *cursor == '\n') ++cursor;
  return first == '\n' || first == '\r';
}

template <typename T>
struct Entry {
  int32_t row = 0;
  int32_t column = 0;
  T value = 1;
};

// Parses a valid line in the common syntax. Any other line must be parsed by ParseTokens().
template <typename T>
bool ScanLine(const char*& cursor, const char* end, const Header& header, Entry<T>& entry) {
  SkipWhitespace(cursor);
  if (header.is_array) {
    return ScanEntryValue(cursor, end, header, entry.value) && ScanLineEnd(cursor, end);
  }
  return ScanIndex(cursor, header.rows, entry.row) && SkipWhitespace(cursor) &&
         ScanIndex(cursor, header.cols, entry.column) &&
         (!header.has_values() ||
          (SkipWhitespace(cursor) && ScanEntryValue(cursor, end, header, entry.value))) &&
         ScanLineEnd(cursor, end);
}

template <typename T>
absl::StatusOr<Entry<T>> ParseTokens(std::span<const absl::string_view> tokens,
                                     const Header& header) {
  const size_t index_count = header.is_array ? 0 : (header.is_vector ? 1 : 2);
  const size_t number_count = header.is_complex() ? 2 : (header.has_values() ? 1 : 0);
  if (tokens.size() != index_count + number_count) {
    constexpr std::array kWithValue = {"one value", "a row and a value",
                                       "a row, a column and a value"};
    constexpr std::array kWithoutValue = {"", "a row", "a row and a column"};
    return InvalidArgument("expected ",
                           (header.has_values() ? kWithValue : kWithoutValue)[index_count],
                           header.has_values() ? "" : " (the field is \"pattern\")",
                           header.is_complex() ? " with a real and an imaginary part" : "",
                           ", but found ", QuoteTokens(tokens));
  }
  Entry<T> entry;
  if (!header.is_array) {
    ASSIGN_OR_RETURN(const int64_t row, ParseInteger(tokens[0], "row", 1, header.rows));
    ASSIGN_OR_RETURN(const int64_t column,
                     header.is_vector ? 1 : ParseInteger(tokens[1], "column", 1, header.cols));
    entry = {static_cast<int32_t>(row - 1), static_cast<int32_t>(column - 1)};
  }
  if (header.has_values()) {
    ASSIGN_OR_RETURN(entry.value, ParseValue<RealOf<T>>(tokens[index_count]));
  }
  if constexpr (kIsComplex<T>) {
    if (header.is_complex()) {
      ASSIGN_OR_RETURN(const RealOf<T> imag, ParseValue<RealOf<T>>(tokens.back()));
      entry.value.imag(imag);
    }
  }
  return entry;
}

template <typename T>
absl::Status CheckSkewSymmetricEntry(const Entry<T>& entry, const Header& header) {
  if (!header.is_array && entry.row == entry.column && entry.value != T{0}) {
    return InvalidArgument("a skew-symmetric matrix cannot have a nonzero diagonal entry");
  }
  if constexpr (std::is_integral_v<T>) {
    if (std::is_signed_v<T> ? entry.value == std::numeric_limits<T>::min() : entry.value != 0) {
      return InvalidArgument(Name(kTypeOf<T>), " cannot represent the negation of ", +entry.value,
                             ", which skew symmetry requires");
    }
  }
  return absl::OkStatus();
}

// Whether `value` is an integer of such small magnitude that no other integer rounds to it.
template <typename T>
bool IsSafeInteger(T value) {
  constexpr auto kLimit = static_cast<double>(int64_t{1} << std::numeric_limits<T>::digits);
  return std::abs(value) < kLimit && static_cast<T>(static_cast<int64_t>(value)) == value;
}

// For a file that declares integers: checks a `value` that is not a safe integer against the text
// of its `line`. Some programs declare integers but write real numbers, which is not an error.
template <typename T>
absl::Status CheckDeclaredInteger(T value, absl::string_view line, Entries& entries) {
  if (!std::isfinite(value) || value != std::trunc(value)) {
    entries.has_non_integer = true;
    return absl::OkStatus();
  }
  std::vector<absl::string_view> tokens;
  SplitTokens(ConsumeLine(line), tokens);
  if (IsExactInteger(tokens.back(), value)) return absl::OkStatus();
  return InvalidArgument(Name(kTypeOf<T>), " cannot exactly represent the integer ",
                         QuoteText(tokens.back()),
                         "; to allow rounding, declare the field \"real\"");
}

// `header` is passed by value, so that the compiler knows that stores to `entries` cannot alias it.
template <typename T>
absl::Status ParseLines(absl::string_view text, const Header header, int64_t max_count,
                        Entries& entries) {
  int32_t* const rows = entries.rows.data();
  int32_t* const columns = entries.columns.data();
  const std::span<T> values = entries.values.mutable_view().as<T>();
  std::vector<absl::string_view> tokens;
  [[maybe_unused]] const bool may_round_integers =
      header.field == ValueField::kInteger && !values.empty();
  int64_t count = 0;
  for (const char* cursor = text.begin(); cursor != text.end(); ++entries.line_count) {
    const char* const line = cursor;
    Entry<T> entry;
    if (!ScanLine(cursor, text.end(), header, entry)) [[unlikely]] {
      absl::string_view remaining_text(line, text.end() - line);
      SplitTokens(ConsumeLine(remaining_text), tokens);
      cursor = remaining_text.begin();
      if (tokens.empty()) continue;
      ASSIGN_OR_RETURN(entry, ParseTokens<T>(tokens, header));
    }
    if (header.symmetry == Symmetry::kSkewSymmetric) {
      RETURN_IF_ERROR(CheckSkewSymmetricEntry(entry, header));
    }
    if constexpr (!std::is_integral_v<T>) {
      const RealOf<T> real = std::real(entry.value);
      if (may_round_integers && !IsSafeInteger(real)) [[unlikely]] {
        RETURN_IF_ERROR(
            CheckDeclaredInteger(real, absl::string_view(line, cursor - line), entries));
      }
    }
    if (count == max_count) {
      return InvalidArgument("the file has more entries than the ", header.entry_count,
                             " that its size line declares");
    }
    rows[count] = entry.row;
    columns[count] = entry.column;
    if (!values.empty()) values[count] = entry.value;
    ++count;
  }
  entries.count = count;
  return absl::OkStatus();
}

// An array file is in column-major order. With symmetry it lists only the lower triangle, and with
// skew symmetry it also omits the diagonal.
void AssignArrayIndices(const Header& header, Entries& entries) {
  const int32_t diagonal_offset = header.symmetry == Symmetry::kSkewSymmetric ? 1 : 0;
  int64_t i = 0;
  for (int32_t column = 0; i < entries.count; ++column) {
    int32_t row = header.symmetry == Symmetry::kGeneral ? 0 : column + diagonal_offset;
    for (; row < header.rows; ++row, ++i) {
      entries.rows[i] = row;
      entries.columns[i] = column;
    }
  }
}

// Returns the value of the transposed entry.
template <typename T>
T MirrorValue(Symmetry symmetry, T value) {
  if constexpr (kIsComplex<T>) {
    if (symmetry == Symmetry::kHermitian) return std::conj(value);
  }
  return symmetry == Symmetry::kSkewSymmetric ? static_cast<T>(-value) : value;
}

// Inserts the transposed entry directly after each off-diagonal entry, so that a triangle in
// row-major or column-major order yields sorted rows. Works in place, from the last entry to the
// first. Returns whether the input had entries in both triangles.
template <typename T>
bool ExpandSymmetry(Symmetry symmetry, Entries& entries) {
  int64_t upper_count = 0;
  int64_t lower_count = 0;
  for (int64_t i = 0; i < entries.count; ++i) {
    upper_count += entries.rows[i] < entries.columns[i] ? 1 : 0;
    lower_count += entries.rows[i] > entries.columns[i] ? 1 : 0;
  }
  int64_t read_index = entries.count;
  int64_t write_index = entries.count += upper_count + lower_count;
  entries.Resize(write_index);
  const std::span<T> values = entries.values.mutable_view().as<T>();
  const auto prepend_entry = [&](int32_t first, int32_t second, T value) {
    entries.rows[--write_index] = first;
    entries.columns[write_index] = second;
    if (!values.empty()) values[write_index] = value;
  };
  while (read_index-- > 0) {
    const int32_t i = entries.rows[read_index];
    const int32_t j = entries.columns[read_index];
    const T value = values.empty() ? T{} : values[read_index];
    if (i != j) prepend_entry(j, i, MirrorValue(symmetry, value));
    prepend_entry(i, j, value);
  }
  return upper_count > 0 && lower_count > 0;
}

}  // namespace

void Entries::Resize(int64_t capacity) {
  rows.resize(capacity);
  columns.resize(capacity);
  values.resize(capacity);
}

void Entries::Append(const Entries& next) {
  if (count + next.count > rows.size()) Resize(2 * count + next.count);
  std::copy_n(next.rows.data(), next.count, rows.data() + count);
  std::copy_n(next.columns.data(), next.count, columns.data() + count);
  const int64_t value_bytes = BytesPerValue(values.view().type);
  std::copy_n(static_cast<const std::byte*>(next.values.view().data), next.count * value_bytes,
              static_cast<std::byte*>(values.mutable_view().data) + count * value_bytes);
  count += next.count;
  line_count += next.line_count;
  has_non_integer |= next.has_non_integer;
}

absl::Status ParseEntries(absl::string_view text, const Header& header, int64_t max_count,
                          Entries& entries) {
  const int64_t min_line_bytes = header.is_array ? 2 : 4;
  entries.Resize(std::min(max_count, std::ssize(text) / min_line_bytes));
  // For ValueType::kPattern, values are parsed as f64 or c128 to validate them, and then discarded.
  const ValueType type = entries.values.view().type;
  return WithType(type == ValueType::kPattern && header.is_complex() ? ValueType::kC128 : type,
                  [&]<typename T>(T) { return ParseLines<T>(text, header, max_count, entries); });
}

absl::StatusOr<CsrMatrix> AssembleMatrix(const Header& header, Entries entries,
                                         absl::string_view name) {
  if (header.is_array) AssignArrayIndices(header, entries);
  const bool has_both_triangles = header.symmetry != Symmetry::kGeneral &&
                                  WithType(entries.values.view().type, [&]<typename T>(T) {
                                    return ExpandSymmetry<T>(header.symmetry, entries);
                                  });
  entries.Resize(entries.count);
  const Triplets triplets{header.rows, header.cols, entries.rows, entries.columns,
                          entries.values.view()};
  const ValueField field = entries.has_non_integer ? ValueField::kReal : header.field;
  ASSIGN_OR_RETURN(CsrMatrix matrix, ConvertTriplets(triplets, field, name));
  if (has_both_triangles && matrix.nnz() < entries.count) {
    return InvalidArgument(name,
                           ": the banner declares symmetry, but the file has duplicate entries and "
                           "lists both triangles, so some values would be counted twice; list one "
                           "triangle, or declare the symmetry \"general\"");
  }
  return matrix;
}

}  // namespace sparsewire::formats
