// Tests that files keep their kind of values: integers are exact or an error that names the entry,
// and complex values stay complex.
#include <string>

#include "tests/cli/shell.h"

namespace sparsewire::testing {
namespace {

constexpr const char* kIntegerBanner = "%%MatrixMarket matrix coordinate integer general\n";

// 3037000499² is below 2^63, and 3037000500² is above it.
TEST_P(EngineTest, IntegerProductsAreExactOrRejected) {
  const auto write_integers = [&](const char* name, const char* body) {
    directory_.Write(name, std::string(kIntegerBanner) + body);
  };
  write_integers("below", "1 1 1\n1 1 3037000499\n");
  write_integers("above", "2 2 2\n1 1 1\n2 2 3037000500\n");
  write_integers("pair", "2 2 2\n1 1 3037000499\n2 2 3037000498\n");
  write_integers("small", "2 2 2\n1 1 3\n2 2 3\n");
  write_integers("large", "2 2 2\n1 1 1\n2 2 9223372036854775807\n");
  write_integers("reals", "2 2 2\n1 1 3\n2 2 0.5\n");
  // row · column is 1, after terms that overflow.
  write_integers("row", "1 2 2\n1 1 9490626700\n1 2 -9490626701\n");
  write_integers("column", "2 1 2\n1 1 9490626700\n2 1 9490626699\n");

  EXPECT_EQ(RunAndGetEntries("multiply below --check"), "1 1 9223372030926249001;");
  EXPECT_EQ(RunAndGetEntries("spmm below below"), "1 1 9223372030926249001;");
  EXPECT_TRUE(absl::StrContains(RunAndGetOutput(MakeCommand("multiply below --sum")),
                                " 9,223,372,030,926,249,001\n"));
  EXPECT_EQ(RunAndGetEntries("multiply row column"), "1 1 1;");
  EXPECT_EQ(RunAndGetEntries("multiply reals small"), "1 1 9;2 2 1.5;");
  EXPECT_EQ(RunAndGetEntries("multiply small --alpha 0.5"), "1 1 4.5;2 2 4.5;");
  EXPECT_EQ(RunAndGetEntries("multiply above --mask small --complement-mask"), "");
  EXPECT_EQ(RunAndGetEntries("multiply above --dtype f64"), "1 1 1;2 2 9223372037000249344;");

  for (const char* arguments :
       {"multiply above --check", "multiply above --reuse-plan --transpose-b",
        "multiply above small --third above", "multiply large small --pattern-b --alpha 3",
        "multiply small --addend large", "multiply large small --semiring min-plus"}) {
    EXPECT_TRUE(FailsWith(MakeCommand(absl::StrCat(arguments, " -o C")), 1, "row 1, column 1"));
  }
  for (const char* arguments :
       {"spmm above above", "spmm above small --iterations 2", "spmm large --vectors 2"}) {
    EXPECT_TRUE(FailsWith(MakeCommand(absl::StrCat(arguments, " -o C")), 1, "entry (1, "));
  }
  EXPECT_TRUE(FailsWith(MakeCommand("multiply pair --sum"), 1, "the sum of all entries"));
  EXPECT_EQ(ReadTestFile("C"), "");
}

TEST_P(EngineTest, AbsentEntryOfXIsTheIdentityOfTheSemiring) {
  directory_.Write("edges", std::string(kIntegerBanner) + "2 2 2\n1 2 3\n2 1 4\n");
  directory_.Write("source", std::string(kIntegerBanner) + "2 1 1\n1 1 0\n");
  EXPECT_EQ(RunAndGetEntries("spmm edges source --semiring min-plus"),
            "1 1 9223372036854775807;2 1 4;");
  EXPECT_EQ(RunAndGetEntries("spmm A source --semiring max-plus"), "1 1 1;2 1 -inf;");
}

TEST_P(EngineTest, ComplexFilesAreMultiplied) {
  directory_.Write("Z", "%%MatrixMarket matrix coordinate complex hermitian\n2 2 1\n2 1 1 2\n");
  EXPECT_EQ(RunAndGetEntries("multiply Z --check"), "1 1 5 0;2 2 5 0;");
  EXPECT_EQ(RunAndGetEntries("multiply Z --conjugate-b"), "1 1 -3 -4;2 2 -3 4;");
  EXPECT_EQ(RunAndGetEntries("spmm Z --vectors 1 --conjugate-a"), "1 1 2 4;2 1 1 -2;");
  EXPECT_TRUE(absl::StrContains(RunAndGetOutput(MakeCommand("multiply Z --sum --alpha-imag 1")),
                                " 10+10j\n"));
}

}  // namespace
}  // namespace sparsewire::testing
