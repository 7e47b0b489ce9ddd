// Tests the CLI's handling of arguments, output files, the terminal and signals.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "sparsewire/generate.h"
#include "sparsewire/matrix_market.h"
#include "tests/cli/shell.h"

namespace sparsewire::testing {
namespace {

using ProgramTest = CliTest;

TEST_F(ProgramTest, TunedProfileSelectsTheKernels) {
  RunAndGetOutput("sparsewire tune -o profile.json && sparsewire generate stencil -o A.mtx");
  for (const std::string type : {"f32", "f64"}) {
    const std::string report =
        RunAndGetOutput("sparsewire multiply A.mtx --profile profile.json --dtype " + type);
    EXPECT_TRUE(absl::StrContains(report, "cheapest by the profile \"tuned on ")) << report;
    EXPECT_TRUE(absl::StrContains(ReadTestFile("profile.json"), "\"type\": \"" + type + "\""));
  }
}

TEST_F(ProgramTest, UsageErrorsNameTheArgument) {
  for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "expected one of bench, "},
           {"multply A", "expected one of bench, "},
           {"generate", "expected one of stencil, "},
           {"multiply", "A is required"},
           {"multiply A B C", "not expected: C"},
           {"multiply A ''", "B: the value is empty"},
           {"bench A ''", "MATRICES: the value is empty"},
           {"multiply A --dtype i16", "choose from f32, f64, i8, i32, pattern"},
           {"multiply A --repeat 0", "--repeat: the value must be at least 1"},
           {"multiply A --alpha nan", "not a finite number"},
           {"multiply A --beta 2", "--addend"},
           {"multiply A --keep", "--server"},
           {"multiply A --token-file T", "--server"},
           {"multiply A --estimate -o C", "excludes"},
           {"list", "--server is required"},
           {"generate rmat --seed -1", "--seed"},
       }) {
    EXPECT_TRUE(FailsWith("sparsewire " + arguments, 2, cause));
  }
  EXPECT_TRUE(FailsWith("sparsewire multiply @1234", 1, "requires --server"));
  EXPECT_TRUE(absl::StrContains(RunAndGetOutput("sparsewire multiply --help"), "--top-k"));
}

TEST_F(ProgramTest, GenerateMatchesTheLibrary) {
  const std::string size = " --rows 20 --cols 30 ";
  for (const auto& [arguments, matrix] :
       std::vector<std::pair<std::string, absl::StatusOr<CsrMatrix>>>{
           {"stencil --side 3 --dimensions 3 --corners", Generate(Stencil{3, 3, true})},
           {"rmat --scale 6 --edge-factor 3 --first-row 8 --rows 010", Generate(Rmat{6, 3, 8, 10})},
           {"uniform --per-row 2 --dtype i8 --seed 7" + size,
            Generate(Uniform{20, 30, 2}, {ValueType::kI8, 7})},
           {"block --block-size 3 --blocks-per-row 2" + size, Generate(Blocks{20, 30, 3, 2})},
           {"attention --top-k 4" + size, Generate(TopKAttention{20, 30, 4})},
           {"dense-columns --per-row 1 --dense-columns 2" + size,
            Generate(DenseColumns{20, 30, 1, 2})},
       }) {
    EXPECT_EQ(RunAndGetOutput("sparsewire generate " + arguments),
              FormatMatrixMarket(matrix.value()));
  }
  EXPECT_TRUE(FailsWith(
      "sparsewire generate uniform --rows 200000000 --cols 2000000000 --per-row 1000000000", 1,
      "out of memory"));
}

TEST_F(ProgramTest, UnwritableOutputIsReportedBeforeReadingInput) {
  EXPECT_TRUE(FailsWith("sparsewire multiply missing -o no/C", 1, "cannot write no/C"));
  EXPECT_TRUE(FailsWith("sparsewire info > /dev/full", 1, "cannot print"));
}

TEST_F(ProgramTest, FailedWritesNameTheCauseAndLeaveNoFile) {
  for (const char* arguments : {"--help", "--version", "generate stencil --side 2"}) {
    EXPECT_TRUE(FailsWith(absl::StrCat("sparsewire ", arguments, " > /dev/full"), 1,
                          "cannot write standard output: No space left"));
  }
  EXPECT_TRUE(FailsWith("mkdir out; ulimit -f 8; sparsewire generate uniform -o out/C", 1,
                        "cannot write out/C: File too large"));
  EXPECT_EQ(RunAndGetOutput("ls -A out"), "");
}

// The prefix of a shell command whose standard output is a pipe without a reader.
constexpr const char* kWithClosedPipe =
    "mkfifo pipe; exec 3<>pipe >pipe 3<&-; rm pipe; exec env --default-signal=PIPE ";

TEST_F(ProgramTest, ClosedPipeReleasesObjectsOnTheServer) {
  server_.emplace();
  for (const char* arguments : {"upload A", "multiply A --keep", "multiply A --keep -o -"}) {
    const ShellResult result = RunShell(kWithClosedPipe + MakeCommand(arguments));
    EXPECT_EQ(result.exit_status, 128 + SIGPIPE) << arguments;
    EXPECT_EQ(result.standard_error, "") << arguments;
  }
  EXPECT_TRUE(WaitUntil([&] { return RunAndGetReport("info")["stored_bytes"] == 0; }));
}

TEST_F(ProgramTest, BenchWritesItsHtmlReportEvenIfItCannotPrint) {
  const std::string bench =
      "sparsewire bench A --operations spmv --dtypes f64 --repeat 1 --html out/R";
  for (const std::string& command :
       {bench + " > /dev/full", bench + " >&-", kWithClosedPipe + bench}) {
    EXPECT_NE(RunShell("rm -rf out; mkdir out; " + command).exit_status, 0) << command;
    EXPECT_EQ(RunAndGetOutput("ls -A out; head -n 1 out/R; tail -n 1 out/R"),
              "R\n<!DOCTYPE html>\n</script>\n")
        << command;
  }
}

TEST_F(ProgramTest, ProgressIsShownOnlyInATerminal) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
  ASSERT_EQ(unlockpt(terminal), 0);
  // Two processes read the same input, which continues with comments until the bar has appeared.
  directory_.Write("head", "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 1\n");
  directory_.Write("comment", "%" + std::string(100'000, 'x') + "\n");
  Process process(MakeShellArguments(absl::StrCat(
      "mkfifo copy; sparsewire stats copy & "
      "(cat head; until [ -e stop ]; do cat comment || exit; done; echo 2 2 1) | tee copy | "
      "sparsewire stats - 2>",
      ptsname(terminal), " && wait $!")));
  std::array<char, 4096> terminal_text{};
  EXPECT_TRUE(WaitUntil(
      [&] { return read(terminal, terminal_text.data(), terminal_text.size() - 1) > 0; }));
  directory_.Write("stop", "");
  EXPECT_EQ(process.Wait(), 0);
  close(terminal);
  EXPECT_TRUE(absl::StartsWith(terminal_text.data(), "\rreading [")) << terminal_text.data();
  EXPECT_EQ(ReadTestFile(".err"), "");
}

TEST_F(ProgramTest, ControlCharactersAreEscaped) {
  // ESC, a newline, DEL, U+009B (CSI), a raw 0x9B, and a letter that must be preserved.
  const std::string argument = " 'x\x1b[2J\n\x7f\xc2\x9b\x9bü'";
  for (const char* prefix : {"", "multiply A B", "multiply A --repeat", "multiply A --semiring",
                             "multiply A --policy", "multiply A -o - --profile", "stats",
                             "spmm A B --block", "compare A --baseline", "info --server"}) {
    const ShellResult result = RunShell(absl::StrCat("sparsewire ", prefix, argument));
    EXPECT_NE(result.exit_status, 0) << prefix;
    EXPECT_EQ(result.standard_error.find_first_of("\x1b\x7f\x9b"), std::string::npos) << prefix;
  }
  EXPECT_TRUE(FailsWith("sparsewire stats" + argument, 1, R"(x\u001b[2J\u000a\u007f\u009b\x9bü)"));
}

TEST_F(ProgramTest, FirstSignalStopsABlockedRead) {
  RunAndGetOutput("mkfifo input");
  for (const int signal : {SIGTERM, SIGINT}) {
    Process process(MakeShellArguments("exec env --default-signal=INT sparsewire stats input"));
    // Opening succeeds once the reader has opened the FIFO, and so has installed its handlers.
    int input = -1;
    ASSERT_TRUE(WaitUntil([&] {
      input = open((directory_ / "input").c_str(), O_WRONLY | O_NONBLOCK);
      return input >= 0;
    }));
    const std::string header = "%%MatrixMarket matrix coordinate real general\n% comment\n";
    ASSERT_EQ(write(input, header.data(), header.size()), header.size());
    process.SendSignal(signal);
    EXPECT_EQ(process.Wait(), 128 + signal);
    close(input);
  }
}

TEST_F(ProgramTest, FirstSignalStopsABlockedWrite) {
  RunAndGetOutput("mkfifo output");
  const int output = open((directory_ / "output").c_str(), O_RDONLY | O_NONBLOCK);
  Process process(MakeShellArguments("exec sparsewire generate uniform --rows 3000 -o output"));
  char first_byte = 0;
  ASSERT_TRUE(WaitUntil([&] { return read(output, &first_byte, 1) == 1; }));
  process.SendSignal(SIGTERM);
  EXPECT_EQ(process.Wait(), 128 + SIGTERM);
  close(output);
}

TEST_F(ProgramTest, NpzFilesAreWrittenAndRead) {
  RunAndGetOutput("sparsewire multiply A -o C.npz");
  EXPECT_TRUE(ReadTestFile("C.npz").starts_with("PK"));
  EXPECT_EQ(RunAndGetEntries("multiply C.npz A"), "1 1 1;1 2 26;2 2 27;");
}

TEST_F(ProgramTest, InterruptedWritePreservesTheOldFile) {
  directory_.Write("out/C.xz", "old");
  // Compressing this would take many seconds.
  Process process(MakeShellArguments("exec sparsewire generate uniform --rows 400000 -o out/C.xz"));
  ASSERT_TRUE(WaitUntil([&] {
    for (const auto& file : std::filesystem::directory_iterator(directory_ / "out")) {
      if (ReadFile(file.path()).size() > 1000) return true;
    }
    return false;
  }));
  process.SendSignal(SIGTERM);
  EXPECT_EQ(process.Wait(), 128 + SIGTERM);
  EXPECT_EQ(RunAndGetOutput("ls -A out; cat out/C.xz"), "C.xz\nold");
}

TEST_F(ProgramTest, SigintReleasesObjectsOnTheServer) {
  const ServerProcess server;
  const std::string server_flag = " --server " + server.address();
  const auto is_store_empty = [&] {
    return absl::StrContains(RunAndGetOutput("sparsewire info --json" + server_flag),
                             "\"stored_bytes\":0,");
  };
  RunAndGetOutput("sparsewire generate stencil --side 30 -o A");
  // Tests that a shell runs in the background inherit an ignored SIGINT.
  Process process(
      MakeShellArguments("exec env --default-signal=INT sparsewire multiply A --reuse-plan "
                         "--repeat 1000000000 >/dev/null" +
                         server_flag));
  ASSERT_TRUE(WaitUntil([&] { return !is_store_empty(); }));
  process.SendSignal(SIGINT);
  EXPECT_EQ(process.Wait(), 128 + SIGINT);
  EXPECT_TRUE(WaitUntil(is_store_empty));
}

TEST_F(ProgramTest, ConnectsWithMutualTlsAndAToken) {
  RunAndGetOutput("'" SPARSEWIRE_MAKE_CERTS "' . 127.0.0.1 && echo wrong > bad");
  const ServerProcess server({"--tls-cert", directory_ / "server.pem", "--tls-key",
                              directory_ / "server.key", "--tls-client-ca", directory_ / "ca.pem",
                              "--token-file", directory_ / "token"});
  const std::string info = "sparsewire info --server " + server.address() +
                           " --tls-ca ca.pem --tls-cert client.pem --tls-key client.key";
  EXPECT_TRUE(absl::StrContains(RunAndGetOutput(info + " --token-file token"), "budget"));
  EXPECT_TRUE(FailsWith(info + " --token-file bad", 1, "token"));
}

TEST_F(ProgramTest, MakeCertsReissuesTheClientCertificateForANewCa) {
  const std::string make_certs = "'" SPARSEWIRE_MAKE_CERTS "' . 127.0.0.1";
  RunAndGetOutput(make_certs + " && rm ca.pem ca.key && " + make_certs);
  RunAndGetOutput("openssl verify -CAfile ca.pem client.pem server.pem");
}

}  // namespace
}  // namespace sparsewire::testing
