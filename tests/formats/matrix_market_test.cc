// Tests parsing and formatting of Matrix Market text in memory.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "sparsewire/generate.h"
#include "sparsewire/matrix_market.h"
#include "tests/support/executors.h"

namespace sparsewire {
namespace {

std::string MakeText(absl::string_view keywords, absl::string_view body) {
  return absl::StrCat("%%MatrixMarket matrix ", keywords, "\n", body);
}

std::string MakeRealText(absl::string_view body) {
  return MakeText("coordinate real general", body);
}

// Parses `text`, and returns the formatted matrix without its banner, or the error message.
std::string ReformatText(absl::string_view text, ValueType type = ValueType::kF64,
                         const FileOptions& options = {}) {
  const auto matrix = ParseMatrixMarket(text, type, options);
  if (!matrix.ok()) return std::string(matrix.status().message());
  const std::string written = FormatMatrixMarket(*matrix);
  return written.substr(written.find('\n') + 1);
}

template <typename T>
T ParseOneValue(absl::string_view token) {
  const auto matrix =
      ParseMatrixMarket(MakeRealText(absl::StrCat("1 1 1\n1 1 ", token)), kTypeOf<T>);
  return matrix.value().values().template as<T>()[0];
}

TEST(MatrixMarketText, SortsRowsSumsDuplicatesAndKeepsZeros) {
  EXPECT_EQ(ReformatText(MakeRealText("2 3 4\n2 3 1\n1 2 0\n2 1 5\n2 3 0.5\n")),
            "2 3 3\n1 2 0\n2 1 5\n2 3 1.5\n");
}

TEST(MatrixMarketText, ExpandsEitherTriangle) {
  const std::string full = "2 2 3\n1 1 1\n1 2 3\n2 1 3\n";
  EXPECT_EQ(ReformatText(MakeText("coordinate real symmetric", "2 2 2\n1 1 1\n2 1 3\n")), full);
  EXPECT_EQ(ReformatText(MakeText("coordinate integer hermitian", "2 2 2\n1 1 1\n1 2 3\n")), full);
  EXPECT_EQ(
      ReformatText(MakeText("coordinate real skew-symmetric", "2 2 1\n2 1 3\n"), ValueType::kI8),
      "2 2 2\n1 2 -3\n2 1 3\n");
  EXPECT_EQ(
      ReformatText(MakeText("coordinate pattern symmetric", "2 2 1\n2 1\n"), ValueType::kPattern),
      "2 2 2\n1 2\n2 1\n");
}

TEST(MatrixMarketText, ArraysAreColumnMajor) {
  EXPECT_EQ(ReformatText(MakeText("array real general", "2 2\n1\n0\n3\n4\n")),
            "2 2 4\n1 1 1\n1 2 3\n2 1 0\n2 2 4\n");
  EXPECT_EQ(ReformatText(MakeText("array real symmetric", "2 2\n1\n2\n3\n")),
            "2 2 4\n1 1 1\n1 2 2\n2 1 2\n2 2 3\n");
  EXPECT_EQ(ReformatText(MakeText("array real skew-symmetric", "3 3\n1\n2\n3\n")),
            "3 3 6\n1 2 -1\n1 3 -2\n2 1 1\n2 3 -3\n3 1 2\n3 2 3\n");
  EXPECT_EQ(ReformatText(MakeText("array real general", "0 2000000000\n")), "0 2000000000 0\n");
}

TEST(MatrixMarketText, AcceptsWhitespaceAndNumberVariants) {
  const std::string body = "2 2 2\n1 2 0.5\n2 1 -3\n";
  const std::string clean = MakeRealText(body);
  for (const std::string& text : {
           absl::StrReplaceAll(clean, {{"\n", "\r\n"}}),
           absl::StrReplaceAll(clean, {{"\n", "\r"}}),
           absl::StrReplaceAll(clean, {{"\n", "\r\r\n"}}),
           absl::StrReplaceAll(clean, {{"\n", " \t\n\n  "}, {" ", " \t"}}),
           absl::StrReplaceAll(clean, {{"\n", " % why\n% caf\xe9\n"}}),
           absl::StrReplaceAll(clean, {{" ", "\xc2\xa0"}}),
           "\xef\xbb\xbf" + clean,
           "\n \n" + clean,
           clean.substr(0, clean.size() - 1),
           "%matrixmarket MATRIX Coordinate REAL General\n" + body,
           MakeRealText("2.0 2.0 2.0\n1.0e+00 +2 +5D-1\n00000000002 1. -3.\n"),
       }) {
    EXPECT_EQ(ReformatText(text), body) << text;
  }
}

TEST(MatrixMarketText, RoundsOnce) {
  // Just above the midpoint of 1 and the next f32. Rounding to f64 first would give the midpoint,
  // which then rounds to 1.
  EXPECT_EQ(ParseOneValue<float>("1.00000005960464477539063"), 1 + 0x1p-23F);
  EXPECT_EQ(ParseOneValue<float>("+1.00000005960464477539063D0"), 1 + 0x1p-23F);
  EXPECT_EQ(ParseOneValue<float>("1e-45"), 0x1p-149F);
  EXPECT_EQ(std::bit_cast<uint32_t>(ParseOneValue<float>("-1e-300")), 0x80000000);
  EXPECT_EQ(ParseOneValue<double>("1e-999"), 0);
  EXPECT_EQ(ParseOneValue<double>("-Infinity"), -INFINITY);
  EXPECT_TRUE(std::isnan(ParseOneValue<double>("NaN")));
  EXPECT_EQ(ParseOneValue<double>("0x1.dp4"), 29);
  EXPECT_EQ(ParseOneValue<int8_t>("-1.28e2"), -128);
}

TEST(MatrixMarketText, AcceptsNumbersFromFortranAndMicrosoftRuntimes) {
  EXPECT_EQ(ParseOneValue<double>("0.15-299"), 0.15e-299);
  EXPECT_EQ(ParseOneValue<double>("-.25+101"), -0.25e101);
  EXPECT_EQ(ParseOneValue<double>("1.5Q+02"), 150);
  EXPECT_EQ(ParseOneValue<double>("-1.#INF00e+000"), -INFINITY);
  for (const char* token : {"1.#QNAN", "-1.#IND00", "-nan(ind)"}) {
    EXPECT_TRUE(std::isnan(ParseOneValue<double>(token))) << token;
  }
}

TEST(MatrixMarketText, AcceptsBannerSynonymsAndVectors) {
  const std::string body = "2 2 1\n2 1 3\n";
  for (const char* keywords : {"float general", "float32 general", "int asymmetric",
                               "uint64 unsymmetric", "unsigned_integer general"}) {
    EXPECT_EQ(ReformatText(MakeText(absl::StrCat("coordinate ", keywords), body)), body);
  }
  EXPECT_EQ(ReformatText("%%MatrixMarket vector coordinate real general\n3 2\n3 1\n1 0.5\n"),
            "3 1 2\n1 1 0.5\n3 1 1\n");
  EXPECT_EQ(ReformatText("%%MatrixMarket vector array integer general\n2\n7\n8\n"),
            "2 1 2\n1 1 7\n2 1 8\n");
}

TEST(MatrixMarketText, DeclaredIntegersAreExactOrRejected) {
  const auto reformat = [](absl::string_view body, ValueType type) {
    return ReformatText(MakeText("coordinate integer general", body), type);
  };
  EXPECT_EQ(reformat("1 3 3\n1 1 9007199254740994\n1 2 -1.0e22\n1 3 +09007199254740992\n",
                     ValueType::kF64),
            "1 3 3\n1 1 9007199254740994\n1 2 -1e+22\n1 3 9007199254740992\n");
  EXPECT_EQ(reformat("1 1 2\n1 1 16777215\n1 1 1\n", ValueType::kF32), "1 1 1\n1 1 16777216\n");
  EXPECT_EQ(reformat("1 1 1\n1 1 9007199254740993\n", ValueType::kPattern), "1 1 1\n1 1\n");
  for (const char* token : {"9007199254740993", "-9223372036854775807", "1e23", "1D23 % comment"}) {
    EXPECT_TRUE(absl::StartsWith(reformat(absl::StrCat("1 1 1\n\n1 1 ", token), ValueType::kF64),
                                 "text:4: f64 cannot exactly represent the integer"))
        << token;
  }
  EXPECT_TRUE(absl::StartsWith(reformat("1 1 1\n1 1 16777217\n", ValueType::kF32),
                               "text:3: f32 cannot exactly represent the integer \"16777217\""));
  EXPECT_TRUE(absl::StartsWith(reformat("1 1 2\n1 1 16777216\n1 1 1\n", ValueType::kF32),
                               "text: f32 cannot exactly represent the sum"));
}

TEST(MatrixMarketText, ErrorsNameTheLineAndTheCause) {
  struct Case {
    std::string text;
    std::string error;
    ValueType type = ValueType::kF64;
  };
  for (const auto& [text, error, type] : std::vector<Case>{
           {"", "text:1: the file ends before its banner"},
           {"3 3 0\n", "text:1: expected a banner"},
           {std::string("\xff\xfe%\0", 4), "text:1: the text is UTF-16"},
           {MakeText("coordinate complex general", ""), "text:1: f64 cannot represent complex"},
           {MakeText("coordinate real upper", ""), "text:1: unknown symmetry \"upper\""},
           {MakeText("coordinate real general 0-base", ""),
            "text:1: the banner has an unexpected token"},
           {MakeText("array pattern general", ""),
            "text:1: the field \"pattern\" cannot be combined"},
           {MakeRealText("% no more\n"), "text:3: the file ends before its size line"},
           {MakeRealText("2 2\n"),
            "text:2: expected a size line with the numbers of rows, columns and entries"},
           {MakeRealText("268435457 1 0\n"),
            "text:2: the row count \"268435457\" is not an integer"},
           {MakeRealText("1 2147483648 0\n"), "text:2: the column count"},
           {MakeText("array real symmetric", "2 3\n"),
            "text:2: a matrix with symmetry must be square"},
           {MakeRealText("2 2 1\r\n\r\n0 1 1\r\n"),
            "text:4: the row \"0\" is not an integer from 1 to 2"},
           {MakeRealText("2 2 1\n1 3 1\n"), "text:3: the column \"3\""},
           {MakeRealText("2 2 1\n1 18446744073709551617 1\n"), "text:3: the column"},
           {MakeRealText("2 2 1\n1 1.5\n"), "text:3: expected a row, a column and a value"},
           {MakeRealText("2 2 1\n1 1 1 1\n"), "text:3: expected a row, a column and a value"},
           {MakeRealText("2 2 1\n1 1 1,5\n"),
            "text:3: the value \"1,5\" is not a number; use a decimal point"},
           {MakeRealText("2 2 1\n1 1 \x1b[m\n"), R"(text:3: the value "\x1b[m" is not a number)"},
           {MakeRealText("2 2 1\n1 1 +-1\n"), "text:3: the value \"+-1\" is not"},
           {MakeRealText("2 2 1\n1 1 1-100\n"), "text:3: the value \"1-100\" is not"},
           {MakeRealText("2 2 1\n1 1 1.5-2\n"), "text:3: the value \"1.5-2\" is not"},
           {MakeText("coordinate \xc2\x9b general", ""), R"(text:1: unknown field "\xc2\x9b")"},
           {MakeRealText("2 2 1\n1 1 +\n"), "text:3: the value \"+\" is not"},
           {MakeRealText("2 2 1\n1 1 1e\n"), "text:3: the value \"1e\" is not"},
           {MakeRealText("2 2 1\n1 1 x\n"), "text:3: the value \"x\" is not", ValueType::kPattern},
           {MakeRealText("2 2 1\n1 1 1e310\n"), "text:3: f64 cannot represent the value \"1e310\""},
           {MakeRealText("2 2 1\n1 1 1e300\n"), "text:3: f32 cannot represent", ValueType::kF32},
           {MakeRealText("2 2 1\n1 1 300\n"), "text:3: i8 cannot represent", ValueType::kI8},
           {MakeRealText("2 2 1\n1 1 0.5\n"), "text:3: i8 cannot represent", ValueType::kI8},
           {MakeRealText("2 2 1\n1 1 1\n2 2 1\n"), "text:4: the file has more entries than the 1"},
           {MakeRealText("9 9 9000000000000000\n1 1 1\n"),
            "text:4: the file ends after 1 of its 9"},
           {MakeText("array real general", "268435456 2147483647\n"),
            "text:3: the file ends after 0"},
           {MakeRealText("1 1 1\n" + std::string(2 << 20, '1')), "text:3: the line is longer"},
           {MakeText("coordinate real skew-symmetric", "2 2 1\n1 1 1\n"),
            "text:3: a skew-symmetric"},
           {MakeText("coordinate real skew-symmetric", "2 2 1\n2 1 -128\n"),
            "text:3: i8 cannot represent the negation of -128", ValueType::kI8},
           {MakeText("coordinate real symmetric", "2 2 2\n1 2 1\n2 1 1\n"),
            "text: the banner declares"},
       }) {
    EXPECT_EQ(ReformatText(text, type).substr(0, error.size()), error);
  }
}

TEST(MatrixMarketText, ResultIsIndependentOfThreadCount) {
  const CsrMatrix matrix = Generate(Uniform{3000, 3000, 10}).value();
  const std::string text = absl::StrReplaceAll(FormatMatrixMarket(matrix), {{"\n", "\r\n"}});
  const std::string with_extra_entries = absl::StrReplaceAll(text, {{" 30000\r", " 20000\r"}});
  testing::ThreadExecutor thread_executor(3);
  for (Executor* executor : std::vector<Executor*>{nullptr, &thread_executor}) {
    EXPECT_TRUE(
        IsBitwiseEqual(ParseMatrixMarket(text, ValueType::kF64, {executor}).value(), matrix));
    EXPECT_TRUE(absl::StartsWith(ReformatText(with_extra_entries, ValueType::kF64, {executor}),
                                 "text:20003: the file has more"));
  }
  EXPECT_GT(thread_executor.task_count(), 0);
}

TEST(MatrixMarketText, CountsLinesAcrossChunkBoundaries) {
  for (const char* padding : {"", " "}) {
    std::string text = MakeRealText(absl::StrCat("1 1 1\n", padding));
    for (int i = 0; i < 200'000; ++i) text += "\r\n";
    EXPECT_TRUE(absl::StartsWith(ReformatText(text + "x"), "text:200003: expected"));
  }
}

TEST(MatrixMarketText, ProgressCallbackCancelsParsing) {
  const FileOptions options{.on_progress = [](double) { return absl::CancelledError("stop"); }};
  EXPECT_EQ(ReformatText(MakeRealText("1 1 1\n1 1 1\n"), ValueType::kF64, options), "stop");
  // This text never reaches a size line.
  EXPECT_EQ(ReformatText(MakeRealText("% comment\n"), ValueType::kF64, options), "stop");
}

TEST(MatrixMarketText, ReadsComplexValuesWithEachSymmetry) {
  for (const auto& [symmetry, mirrored] :
       {std::pair{"symmetric", "1.5 -2"}, {"hermitian", "1.5 2"}, {"skew-symmetric", "-1.5 2"}}) {
    const std::string text =
        MakeText("coordinate complex " + std::string(symmetry), "2 2 1\n2 1 1.5 -2D0\n");
    EXPECT_EQ(FormatMatrixMarket(ParseMatrixMarket(text, ValueType::kC64).value()),
              MakeText("coordinate complex general",
                       "2 2 2\n1 2 " + std::string(mirrored) + "\n2 1 1.5 -2\n"));
    EXPECT_EQ(ParseMatrixMarket(text, ValueType::kPattern).value().nnz(), 2);
  }
  EXPECT_FALSE(
      ParseMatrixMarket(MakeText("array complex general", "1 1\n3\n"), ValueType::kC128).ok());
}

TEST(MatrixMarketText, ReadsI64Exactly) {
  const auto parse = [](const std::string& value) {
    return ParseMatrixMarket(MakeText("array integer general", "1 1\n" + value + "\n"),
                             ValueType::kI64);
  };
  EXPECT_EQ(parse("+9223372036854775807").value().values().as<int64_t>()[0], INT64_MAX);
  EXPECT_EQ(parse("-9.00719925474099301e17").value().values().as<int64_t>()[0],
            -900719925474099301);
  EXPECT_EQ(parse("1e18").value().values().as<int64_t>()[0], 1'000'000'000'000'000'000);
  EXPECT_FALSE(parse("9223372036854775808").ok());
  EXPECT_FALSE(parse("9007199254740993.5").ok());
}

TEST(MatrixMarketText, RoundTripIsBitwiseExact) {
  const CsrMatrix pattern = Generate(Rmat{11, 8}, {ValueType::kPattern}).value();
  std::mt19937 random(1);  // Random bits include subnormals, and NaNs with payloads.
  for (const ValueType type :
       {ValueType::kF32, ValueType::kF64, ValueType::kI8, ValueType::kI32, ValueType::kPattern,
        ValueType::kI64, ValueType::kC64, ValueType::kC128}) {
    ValueBuffer values(type, pattern.nnz());
    std::generate_n(static_cast<uint8_t*>(values.mutable_view().data), values.view().bytes(),
                    std::ref(random));
    const CsrMatrix matrix = pattern.WithValues(std::move(values)).value();
    EXPECT_TRUE(IsBitwiseEqual(ParseMatrixMarket(FormatMatrixMarket(matrix), type).value(), matrix))
        << Name(type);
  }
  const std::string body = "1 6 6\n1 1 -0\n1 2 -inf\n1 3 nan\n1 4 -nan\n1 5 5e-324\n1 6 1e+22\n";
  EXPECT_EQ(ReformatText(MakeRealText(body)), body);
}

}  // namespace
}  // namespace sparsewire
