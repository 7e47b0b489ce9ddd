// Tests reading and writing files: compression, archives, and atomic replacement.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <locale.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <numeric>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/formats/messages.h"
#include "core/formats/output_file.h"
#include "sparsewire/generate.h"
#include "sparsewire/matrix_market.h"
#include "tests/formats/zip_file.h"
#include "tests/support/status_matchers.h"
#include "tests/support/temporary_directory.h"

namespace sparsewire::testing {
namespace {

namespace fs = std::filesystem;

class FilesTest : public ::testing::Test {
 protected:
  // Runs a shell command in the temporary directory.
  void RunShell(const std::string& command) const {
    ASSERT_EQ(std::system(("cd '" + directory_.path() + "' && " + command).c_str()), 0) << command;
  }

  bool ContainsMatrix(const std::string& name) const {
    return IsBitwiseEqual(ReadMatrixMarket(directory_ / name).value(), matrix_);
  }

  bool IsRejected(const std::string& name, const std::string& cause) const {
    const absl::Status status = ReadMatrixMarket(directory_ / name).status();
    return absl::StartsWith(status.message(), directory_ / name) &&
           absl::StrContains(status.message(), cause);
  }

  const TemporaryDirectory directory_;
  const CsrMatrix matrix_ = Generate(Uniform{1000, 1000, 9}).value();
  const std::string text_ = FormatMatrixMarket(matrix_);
};

TEST_F(FilesTest, CompressesAccordingToTheSuffix) {
  for (const std::string name : {"a.mtx", "a.mtx.gz", "a.mtx.bz2", "a.mtx.xz", "a.mtx.zst"}) {
    ASSERT_TRUE(WriteMatrixMarket(matrix_, directory_ / name).ok());
    EXPECT_TRUE(ContainsMatrix(name));
    EXPECT_EQ(fs::file_size(directory_ / name) < text_.size(), name != "a.mtx") << name;
  }
  RunShell("gzip -dc a.mtx.gz | cmp - a.mtx");
}

TEST_F(FilesTest, FindsTheMatrixInAnArchive) {
  directory_.Write("m/m_b.mtx", "%%MatrixMarket matrix array complex general\n");
  directory_.Write("m/m.mtx", text_);
  directory_.Write("only.MTX", text_);
  directory_.Write("._only.mtx", "resources");
  directory_.Write("README", "words");
  RunShell("tar czf m.tar.gz m/m_b.mtx m/m.mtx && tar cf one.tar README ._only.mtx only.MTX");
  RunShell(
      "tar cf two.tar only.MTX m/m_b.mtx && tar cf none.tar README && tar cf bad.tar m/m_b.mtx");
  EXPECT_TRUE(ContainsMatrix("m.tar.gz"));
  EXPECT_TRUE(ContainsMatrix("one.tar"));
  EXPECT_TRUE(IsRejected("two.tar", "has 2 .mtx files (only.MTX, m/m_b.mtx)"));
  EXPECT_TRUE(IsRejected("none.tar", "no .mtx file"));
  EXPECT_TRUE(IsRejected("bad.tar", "(m/m_b.mtx):1: f64 cannot represent complex"));
}

TEST_F(FilesTest, ReadsNonAsciiMemberNamesInTheCLocale) {
  const std::string other_text = FormatMatrixMarket(CsrMatrix());
  const locale_t locale_before = uselocale(nullptr);
  WriteZipFile(directory_ / "a.zip", {{"rhs.mtx", other_text}, {"Br__cke/Br__cke.mtx", text_}});
  // The placeholder has as many bytes as "ü". Bit 11 of a local header's flags declares UTF-8.
  const std::string unflagged =
      absl::StrReplaceAll(ReadFile(directory_ / "a.zip"), {{"Br__cke", "Brücke"}});
  std::string flagged = unflagged;
  constexpr int kNameOffset = 30;
  constexpr int kHighFlagsOffset = 7;
  flagged[flagged.find("Brücke") - kNameOffset + kHighFlagsOffset] |= 0x08;
  directory_.Write("flagged.zip", flagged);
  directory_.Write("unflagged.zip", unflagged);
  directory_.Write("invalid.zip", absl::StrReplaceAll(flagged, {{"Brücke", "Br\xff\xffzke"}}));
  directory_.Write("行列/行列.mtx", text_);
  directory_.Write("rhs.mtx", other_text);
  RunShell(
      "LC_ALL=C.UTF-8 tar --format=pax -cf pax.tar rhs.mtx 行列 && tar cf gnu.tar 行列 rhs.mtx");
  for (const char* name : {"flagged.zip", "unflagged.zip", "pax.tar", "gnu.tar"}) {
    EXPECT_TRUE(ContainsMatrix(name)) << name;
  }
  EXPECT_TRUE(IsRejected("invalid.zip", "cannot be decoded"));
  EXPECT_EQ(uselocale(nullptr), locale_before);
  EXPECT_STREQ(setlocale(LC_ALL, nullptr), "C");
}

TEST_F(FilesTest, ReadsCompressedMembers) {
  for (const std::string suffix : {".gz", ".bz2", ".zst"}) {
    directory_.Write("10x/barcodes.tsv", "AAAC-1\n");
    ASSERT_TRUE(WriteMatrixFile(matrix_, directory_ / ("10x/matrix.mtx" + suffix)).ok());
    RunShell("tar cf 10x.tar 10x/barcodes.tsv 10x/matrix.mtx" + suffix);
    EXPECT_TRUE(ContainsMatrix("10x.tar")) << suffix;
  }
  std::string bytes = ReadFile(directory_ / "10x/matrix.mtx.gz");
  bytes[bytes.size() - 8] ^= 1;  // The checksum.
  WriteZipFile(directory_ / "corrupt.zip", {{"matrix.mtx.gz", bytes}});
  EXPECT_TRUE(IsRejected("corrupt.zip", "corrupt or truncated"));
}

TEST_F(FilesTest, RejectsAmbiguousArchives) {
  for (const char* name : {"a/a.mtx", "b/b.mtx", "rhs.mtx", "x.mtx.lz4"})
    directory_.Write(name, text_);
  RunShell(
      "mkdir s h && ln -s ../rhs.mtx s/s.mtx && ln rhs.mtx h/h.mtx && tar cf two.tar a rhs.mtx b");
  RunShell("tar cf soft.tar rhs.mtx s && tar cf hard.tar rhs.mtx h && tar cf lz4.tar rhs.mtx x.*");
  EXPECT_TRUE(IsRejected("two.tar", "has 2 NAME/NAME.mtx files (a/a.mtx, b/b.mtx)"));
  EXPECT_TRUE(IsRejected("soft.tar", "(s/s.mtx): the member is a link"));
  EXPECT_TRUE(IsRejected("hard.tar", "(h/h.mtx): the member is a link"));
  EXPECT_TRUE(IsRejected("lz4.tar", "has 2 .mtx files"));
}

TEST_F(FilesTest, ReadsConcatenatedGzipMembers) {
  directory_.Write("first", text_.substr(0, 1000));
  directory_.Write("second", text_.substr(1000));
  RunShell("(gzip -c first second && head -c 512 /dev/zero) > padded.gz");
  EXPECT_TRUE(ContainsMatrix("padded.gz"));
}

TEST_F(FilesTest, DefaultTypeFollowsTheField) {
  const auto read_type = [&](const std::string& field, const std::string& value) {
    const std::string text =
        absl::StrCat("%%MatrixMarket matrix coordinate ", field, " general\n1 1 1\n1 1 ", value);
    return ReadMatrixFile(directory_.Write("a.mtx", text), std::nullopt).value().type();
  };
  EXPECT_EQ(read_type("real", "2"), ValueType::kF64);
  EXPECT_EQ(read_type("pattern", ""), ValueType::kPattern);
  EXPECT_EQ(read_type("integer", "2"), ValueType::kI64);
  EXPECT_EQ(read_type("integer", "2.5"), ValueType::kF64);
}

TEST_F(FilesTest, LaterNonIntegerDoesNotRoundADeclaredInteger) {
  const auto read_file = [&](const char* integer, size_t blank_line_count) {
    const std::string text =
        absl::StrCat("%%MatrixMarket matrix array integer general\n2 1\n", integer, "\n",
                     std::string(blank_line_count, '\n'), "0.5\n");
    return ReadMatrixFile(directory_.Write("a.mtx", text), std::nullopt);
  };
  // The blank lines put the two values in different chunks.
  for (const size_t blank_line_count : {0, 200'000}) {
    EXPECT_EQ(read_file("9007199254740994", blank_line_count).value().values().as<double>()[0],
              9007199254740994.0);
    EXPECT_TRUE(HasStatus(read_file("9007199254740993", blank_line_count),
                          absl::StatusCode::kInvalidArgument, "i64 cannot represent"));
  }
}

TEST_F(FilesTest, CancelsWhileAPipeHasNoData) {
  ASSERT_EQ(mkfifo((directory_ / "fifo").c_str(), 0600), 0);
  int call_count = 0;
  const FileOptions options{.on_progress = [&](double) {
    return ++call_count < 2 ? absl::OkStatus() : absl::CancelledError("stop");
  }};
  EXPECT_EQ(ReadMatrixFile(directory_ / "fifo", ValueType::kF64, options).status(),
            absl::CancelledError("stop"));
}

TEST_F(FilesTest, ErrorsEscapeControlCharacters) {
  EXPECT_EQ(formats::EscapeControlCharacters("é行\\\"\n\x7f\xc2\x9b\x9b\xc0\x9b\xe8\xa1"),
            R"(é行\"\u000a\u007f\u009b\x9b\xc0\x9b\xe8\xa1)");
  WriteZipFile(directory_ / "a.zip", {{"\x1b[m.mtx", "text"}});
  for (const absl::Status& status : {ReadMatrixFile(directory_ / "\x1b[m").status(),
                                     ReadMatrixFile(directory_ / "a.zip").status(),
                                     WriteMatrixFile(matrix_, directory_ / "\x1b[m/c.mtx"),
                                     WriteMatrixFile(matrix_, directory_ / "\x1b[m.csv")}) {
    EXPECT_TRUE(Contains(status.message(), R"(\u001b[m)"));
  }
}

TEST_F(FilesTest, DetectsCorruptionAndTruncation) {
  directory_.Write("m/m.mtx", text_);
  directory_.Write("m/m_notes.txt", text_);
  RunShell("gzip -c m/m.mtx > m.gz && tar czf m.tar.gz m/m.mtx m/m_notes.txt");
  for (const char* name : {"m.gz", "m.tar.gz"}) {
    std::string bytes = ReadFile(directory_ / name);
    directory_.Write("short", bytes.substr(0, bytes.size() / 3));
    EXPECT_TRUE(IsRejected("short", "corrupt or truncated")) << name;
    bytes[bytes.size() - 8] ^= 1;  // The checksum.
    directory_.Write("flipped", bytes);
    EXPECT_TRUE(IsRejected("flipped", "corrupt or truncated")) << name;
  }
}

TEST_F(FilesTest, DetectsTruncationAfterTheMatrix) {
  directory_.Write("m/m.mtx", text_);
  directory_.Write("m/m_notes.txt", FormatMatrixMarket(Generate(Uniform{9000, 9000, 9}).value()));
  RunShell("tar cJf m.tar.xz m/m.mtx m/m_notes.txt");
  EXPECT_TRUE(ContainsMatrix("m.tar.xz"));
  const std::string bytes = ReadFile(directory_ / "m.tar.xz");
  directory_.Write("short", bytes.substr(0, bytes.size() * 3 / 4));
  EXPECT_TRUE(IsRejected("short", "corrupt or truncated"));
}

TEST_F(FilesTest, ReportsSystemErrors) {
  directory_.Write("directory/empty.mtx", "");
  EXPECT_TRUE(IsRejected("missing.mtx", "No such file"));
  EXPECT_TRUE(IsRejected("directory", "Is a directory"));
  EXPECT_TRUE(IsRejected("directory/empty.mtx", "empty"));
  EXPECT_TRUE(absl::IsNotFound(WriteMatrixMarket(matrix_, directory_ / "missing/c.mtx")));
  EXPECT_FALSE(WriteMatrixMarket(matrix_, directory_ / "directory").ok());
  EXPECT_TRUE(absl::IsResourceExhausted(WriteMatrixMarket(matrix_, "/dev/full")));
}

TEST_F(FilesTest, FailedWriteLeavesTheDirectoryUnchanged) {
  const FileOptions cancelling{.on_progress = [](double) { return absl::CancelledError(""); }};
  const std::string old_path = directory_.Write("old.mtx", "old content");
  EXPECT_TRUE(absl::IsCancelled(WriteMatrixMarket(matrix_, old_path, cancelling)));
  EXPECT_TRUE(absl::IsCancelled(WriteMatrixMarket(matrix_, directory_ / "new.mtx", cancelling)));
  EXPECT_EQ(ReadFile(old_path), "old content");
  EXPECT_EQ(directory_.CountFiles(), 1);
}

TEST_F(FilesTest, ReplacingKeepsLinksAndPermissions) {
  const fs::perms owner_only = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(directory_.Write("old.mtx", "old"), owner_only);
  fs::create_symlink("old.mtx", directory_ / "link.mtx");
  ASSERT_TRUE(WriteMatrixMarket(matrix_, directory_ / "link.mtx").ok());
  EXPECT_TRUE(ContainsMatrix("old.mtx"));
  EXPECT_EQ(fs::status(directory_ / "old.mtx").permissions(), owner_only);
}

TEST_F(FilesTest, WritesTheTargetOfADanglingLink) {
  fs::create_directory(directory_ / "links");
  fs::create_symlink("../target.mtx", directory_ / "links/second");
  fs::create_symlink("links/second", directory_ / "first");
  const FileOptions cancelling{.on_progress = [](double) { return absl::CancelledError(""); }};
  EXPECT_TRUE(CheckMatrixOutputPath(directory_ / "first").ok());
  EXPECT_TRUE(absl::IsCancelled(WriteMatrixFile(matrix_, directory_ / "first", cancelling)));
  EXPECT_EQ(directory_.CountFiles(), 2);
  ASSERT_TRUE(WriteMatrixFile(matrix_, directory_ / "first").ok());
  EXPECT_TRUE(fs::is_symlink(directory_ / "first"));
  EXPECT_TRUE(ContainsMatrix("target.mtx"));

  fs::create_symlink("cycle", directory_ / "cycle");
  EXPECT_FALSE(WriteMatrixFile(matrix_, directory_ / "cycle").ok());
  EXPECT_TRUE(fs::is_symlink(directory_ / "cycle"));
}

TEST_F(FilesTest, AppendsToAnOpenDescriptor) {
  std::string expected = "earlier output\n";
  const int descriptor = open(directory_.Write("log", expected).c_str(), O_WRONLY | O_APPEND);
  const std::string descriptor_path = absl::StrCat("/dev/fd/", descriptor);
  fs::create_symlink(descriptor_path, directory_ / "link");
  for (const std::string& path :
       {descriptor_path, absl::StrCat("/proc/self/fd/", descriptor), directory_ / "link"}) {
    EXPECT_TRUE(CheckMatrixOutputPath(path).ok());
    EXPECT_TRUE(WriteMatrixFile(CsrMatrix(), path).ok());
    expected += FormatMatrixMarket(CsrMatrix());
    EXPECT_EQ(ReadFile(directory_ / "log"), expected) << path;
  }
  close(descriptor);
  EXPECT_TRUE(formats::IsStandardOutput("/dev/fd/1"));
  EXPECT_FALSE(formats::IsStandardOutput("/dev/stderr"));
}

TEST_F(FilesTest, RejectsSuffixesOfOtherFormats) {
  constexpr auto kCode = absl::StatusCode::kInvalidArgument;
  for (const char* name : {"c.npy", "c.CSV", "c.csv.gz", "c.tar.gz", "c.mtx.zip", "c.mtx.lz4"}) {
    EXPECT_TRUE(HasStatus(CheckMatrixOutputPath(directory_ / name), kCode, name, "not supported"));
    EXPECT_TRUE(HasStatus(WriteMatrixFile(matrix_, directory_ / name), kCode, name));
  }
  EXPECT_TRUE(HasStatus(WriteMatrixMarket(matrix_, directory_ / "c.npz"), kCode, "another format"));
  EXPECT_EQ(directory_.CountFiles(), 0);
  for (const char* name : {"c", "c.txt", "c.1", "c.csv.mtx"}) {
    ASSERT_TRUE(WriteMatrixFile(matrix_, directory_ / name).ok());
    EXPECT_TRUE(ReadFile(directory_ / name) == text_) << name;
  }
}

void ExpectIndexedOutcome(const std::string& path, const std::map<std::string, std::string>& row) {
  const auto matrix = ReadMatrixMarket(path);
  if (!matrix.ok()) {
    EXPECT_NE(row.at("outcome"), "read") << matrix.status();
    EXPECT_TRUE(absl::StartsWith(matrix.status().message(), path + ":"));
    EXPECT_GT(std::stoi(std::string(matrix.status().message().substr(path.size() + 1))), 0);
    return;
  }
  EXPECT_NE(row.at("outcome"), "refuse");
  if (row.at("outcome") != "read") return;
  EXPECT_EQ(matrix->shape(), (Shape{std::stoi(row.at("rows")), std::stoi(row.at("cols")),
                                    std::stoi(row.at("nnz"))}));
  const auto values = matrix->values().as<double>();
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  const double expected = std::stod(row.at("sum"));
  EXPECT_TRUE(std::isnan(expected) ? std::isnan(sum) : std::abs(sum - expected) < 1e-5) << sum;
}

TEST(SampleFiles, MatchTheOutcomeInTheIndex) {
  const char* directory = std::getenv("SPARSEWIRE_MTX_CASES");
  if (directory == nullptr) GTEST_SKIP() << "SPARSEWIRE_MTX_CASES is not set";
  const auto index = ReadIndex(directory);
  ASSERT_FALSE(index.empty());
  for (const auto& row : index) {
    SCOPED_TRACE(row.at("file"));
    ExpectIndexedOutcome(fs::path(directory) / row.at("file"), row);
  }
}

}  // namespace
}  // namespace sparsewire::testing
