// Validates the keywords of the banner and the numbers of the size line.
#include "core/formats/matrix_market/header.h"

#include <algorithm>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/formats/matrix_market/numbers.h"
#include "core/formats/matrix_market/text.h"
#include "core/formats/messages.h"
#include "sparsewire/csr_matrix.h"

namespace sparsewire::formats {
namespace {

template <typename T>
struct Keyword {
  absl::string_view text;
  T value;
};

// The keywords of the banner. Besides those of the specification, the tables have the synonyms that
// other programs write.
constexpr Keyword<bool> kIsVectorKeywords[] = {{"matrix", false}, {"vector", true}};
constexpr Keyword<bool> kIsArrayKeywords[] = {{"coordinate", false}, {"array", true}};
constexpr Keyword<ValueField> kFieldKeywords[] = {
    {"real", ValueField::kReal},        {"double", ValueField::kReal},
    {"float", ValueField::kReal},       {"single", ValueField::kReal},
    {"integer", ValueField::kInteger},  {"unsigned-integer", ValueField::kInteger},
    {"unsigned", ValueField::kInteger}, {"int", ValueField::kInteger},
    {"uint", ValueField::kInteger},     {"long", ValueField::kInteger},
    {"pattern", ValueField::kPattern},  {"complex", ValueField::kComplex},
};
constexpr Keyword<Symmetry> kSymmetryKeywords[] = {
    {"general", Symmetry::kGeneral},
    {"asymmetric", Symmetry::kGeneral},
    {"unsymmetric", Symmetry::kGeneral},
    {"nonsymmetric", Symmetry::kGeneral},
    {"symmetric", Symmetry::kSymmetric},
    {"hermitian", Symmetry::kHermitian},
    {"skew-symmetric", Symmetry::kSkewSymmetric},
};

// Counts are parsed as double, which is exact up to this value.
constexpr int64_t kMaxEntryCount = int64_t{1} << 53;

// Accepts an underscore for a hyphen, and ignores a bit width, as in "float32".
template <typename T, size_t kCount>
absl::StatusOr<T> ParseKeyword(absl::string_view token, const char* label,
                               const Keyword<T> (&keywords)[kCount]) {
  std::string text(token);
  std::ranges::replace(text, '_', '-');
  if constexpr (std::is_same_v<T, ValueField>) text.erase(text.find_last_not_of("0123456789") + 1);
  std::vector<absl::string_view> choices;
  for (const Keyword<T>& keyword : keywords) {
    if (keyword.text == text) return keyword.value;
    choices.push_back(keyword.text);
  }
  return InvalidArgument("unknown ", label, " ", QuoteText(token), "; expected one of ",
                         absl::StrJoin(choices, ", "));
}

absl::Status MakeMissingBannerError(absl::string_view line) {
  if (absl::StartsWith(line, "\xff\xfe") || absl::StartsWith(line, "\xfe\xff")) {
    return InvalidArgument("the text is UTF-16; save it as UTF-8 or ASCII");
  }
  return InvalidArgument(
      "expected a banner such as \"%%MatrixMarket matrix coordinate real general\", "
      "but found ",
      QuoteText(line));
}

int64_t CountArrayEntries(const Header& header) {
  if (header.symmetry == Symmetry::kGeneral) return header.rows * header.cols;
  return header.rows * (header.rows + (header.symmetry == Symmetry::kSkewSymmetric ? -1 : 1)) / 2;
}

}  // namespace

absl::StatusOr<Header> ParseBanner(absl::string_view line) {
  const std::string lowercase =
      absl::AsciiStrToLower(line.substr(std::min(line.find_first_not_of("% \t"), line.size())));
  std::vector<absl::string_view> tokens;
  SplitTokens(lowercase, tokens);
  if (tokens.size() < 5 || tokens[0] != "matrixmarket") return MakeMissingBannerError(line);
  if (tokens.size() > 5) {
    return InvalidArgument("the banner has an unexpected token after the symmetry: ",
                           QuoteText(tokens[5]));
  }
  Header header;
  ASSIGN_OR_RETURN(header.is_vector, ParseKeyword(tokens[1], "object", kIsVectorKeywords));
  ASSIGN_OR_RETURN(header.is_array, ParseKeyword(tokens[2], "format", kIsArrayKeywords));
  ASSIGN_OR_RETURN(header.field, ParseKeyword(tokens[3], "field", kFieldKeywords));
  ASSIGN_OR_RETURN(header.symmetry, ParseKeyword(tokens[4], "symmetry", kSymmetryKeywords));
  if (!header.has_values() && (header.is_array || header.symmetry == Symmetry::kSkewSymmetric)) {
    return InvalidArgument(
        "the field \"pattern\" cannot be combined with \"array\" or \"skew-symmetric\"");
  }
  return header;
}

absl::Status ParseSizeLine(std::span<const absl::string_view> tokens, int64_t max_rows,
                           Header& header) {
  const size_t dimension_count = header.is_vector ? 1 : 2;
  if (tokens.size() != dimension_count + (header.is_array ? 0 : 1)) {
    return InvalidArgument("expected a size line with the numbers of rows",
                           header.is_vector ? "" : (header.is_array ? " and columns" : ", columns"),
                           header.is_array ? "" : " and entries", ", but found ",
                           QuoteTokens(tokens));
  }
  ASSIGN_OR_RETURN(header.rows, ParseInteger(tokens[0], "row count", 0, max_rows));
  ASSIGN_OR_RETURN(header.cols,
                   header.is_vector ? 1 : ParseInteger(tokens[1], "column count", 0, kMaxCols));
  if (header.symmetry != Symmetry::kGeneral && header.rows != header.cols) {
    return InvalidArgument("a matrix with symmetry must be square, but the size line declares ",
                           header.rows, "×", header.cols);
  }
  ASSIGN_OR_RETURN(header.entry_count,
                   header.is_array ? CountArrayEntries(header)
                                   : ParseInteger(tokens.back(), "entry count", 0, kMaxEntryCount));
  return absl::OkStatus();
}

}  // namespace sparsewire::formats
