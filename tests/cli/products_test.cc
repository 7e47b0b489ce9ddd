// Tests the results and reports of the CLI's commands, locally and on a server.
#include <csignal>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "tests/cli/shell.h"

namespace sparsewire::testing {
namespace {

INSTANTIATE_TEST_SUITE_P(, EngineTest, ::testing::Bool(),
                         [](const auto& test) { return test.param ? "Server" : "Local"; });

TEST_P(EngineTest, SpMMComputesTheExpectedResult) {
  for (const auto& [arguments, entries] : std::vector<std::pair<std::string, std::string>>{
           {"A B", "1 1 0;1 2 10;2 1 -6;2 2 15;"},
           {"A --vectors 1 --dtype i8", "1 1 5;2 1 6;"},
           {"A --vectors 1 --dtype pattern", "1 1 3;2 1 2;"},
           {"A --vectors 1 --iterations 2 --reorder bfs --repeat 2", "1 1 17;2 1 18;"},
           {"A --vectors 1 --policy blocked --block 2x2 --split rows", "1 1 5;2 1 6;"},
           {"W --vectors 2 --transpose-a --dtype f32", "1 1 1;1 2 2;2 1 0;2 2 0;3 1 2;3 2 4;"},
       }) {
    EXPECT_EQ(RunAndGetEntries("spmm " + arguments), entries) << arguments;
  }
  const Json report =
      RunAndGetReport("spmm A --vectors 3 --policy outer --block 2x1 --reorder metis");
  EXPECT_EQ(report["products"], 9);
  EXPECT_EQ(report["block"], "2x1");
  EXPECT_EQ(report["reorder"], "metis");
  EXPECT_GT(report["prepare_seconds"], 0);
  EXPECT_TRUE(FailsWith(MakeCommand("spmm A"), 1, "--vectors"));
  EXPECT_TRUE(FailsWith(MakeCommand("spmm A W"), 1, "dimension mismatch"));
  EXPECT_TRUE(FailsWith(MakeCommand("spmm A B --block 3"), 1, "as in 3x3"));
  EXPECT_TRUE(FailsWith(MakeCommand("spmm A B --block 5x5"), 1, "4x2"));
}

TEST_F(CliTest, StatsShowsAMatrixBeforeAndAfterReordering) {
  directory_.Write("P", "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n3 1\n3 2\n");
  const Json report = RunAndGetReport("stats P --reorder bfs");
  EXPECT_EQ(report["bandwidth"], 2);
  EXPECT_EQ(report["reordered"]["bandwidth"], 1);
  const std::string text = RunAndGetOutput("sparsewire stats P --reorder bfs");
  EXPECT_LT(text.find("│████  │"), text.find("│██  ██│")) << text;
  EXPECT_TRUE(absl::StrContains(text, "│██  ██│")) << text;
}

TEST_P(EngineTest, MultiplyAppliesEachOption) {
  for (const auto& [arguments, entries] : std::vector<std::pair<std::string, std::string>>{
           {"A B", "1 1 0;1 2 10;2 1 -6;2 2 15;"},
           {"A", "1 1 1;1 2 8;2 2 9;"},
           {"- --dtype i8 < A", "1 1 1;1 2 8;2 2 9;"},
           {"A --dtype f32 --repeat 3 --threads 1 --check", "1 1 1;1 2 8;2 2 9;"},
           {"A --backend scalar --policy tiled --tile-width 2048", "1 1 1;1 2 8;2 2 9;"},
           {"W --transpose-b", "1 1 5;"},
           {"W --transpose-a", "1 1 1;1 3 2;3 1 2;3 3 4;"},
           {"A B --pattern-a", "1 1 2;1 2 5;2 1 -2;2 2 5;"},
           {"A --pattern-b", "1 1 1;1 2 3;2 2 3;"},
           {"A --dtype pattern", "1 1 1;1 2 2;2 2 1;"},
           {"A B --mask M", "2 1 -6;"},
           {"A B --mask A --complement-mask", "2 1 -6;"},
           {"A B --drop-zeros", "1 2 10;2 1 -6;2 2 15;"},
           {"A B --threshold 10", "1 2 10;2 2 15;"},
           {"A B --top-k 1", "1 2 10;2 2 15;"},
           {"A B --sum", "1 1 19;"},
           {"A B --semiring min-plus", "1 1 0;1 2 7;2 1 1;2 2 8;"},
           {"A B --semiring plus-pair", "1 1 2;1 2 1;2 1 1;2 2 1;"},
           {"A B --semiring or-and", "1 1 1;1 2 1;2 1 1;2 2 1;"},
           {"A --alpha 2 --addend M --beta -1", "1 1 2;1 2 16;2 1 -7;2 2 18;"},
           {"A B --third M", "1 1 70;2 1 105;"},
           {"A B --third M --reuse-plan --repeat 2", "1 1 70;2 1 105;"},
           {"A B --reuse-plan --pattern-a --mask M", "2 1 -2;"},
       }) {
    EXPECT_EQ(RunAndGetEntries("multiply " + arguments), entries) << arguments;
  }
}

TEST_P(EngineTest, UnsortedWritesEntriesInTheOrderOfTheirFirstProduct) {
  const std::string header = "%%MatrixMarket matrix coordinate real general\n";
  directory_.Write("row", header + "1 2 2\n1 1 2\n1 2 3\n");
  directory_.Write("swap", header + "2 2 2\n1 2 1\n2 1 1\n");
  EXPECT_EQ(RunAndGetEntries("multiply row swap --unsorted --policy adaptive --check"),
            "1 2 2;1 1 3;");
  EXPECT_EQ(RunAndGetEntries("multiply row swap --unsorted --addend row"), "1 1 5;1 2 5;");
  EXPECT_EQ(RunAndGetReport("multiply row swap --unsorted --sum")["sum"], 5);
}

TEST_P(EngineTest, MultiplyReportsSizesAndTimes) {
  const Json report = RunAndGetReport("multiply A B --backend scalar --reuse-plan -o C");
  EXPECT_EQ(report["nnz"], 4);
  EXPECT_EQ(report["products"], 5);
  EXPECT_EQ(report["backend"], "scalar");
  EXPECT_TRUE(report["policy"].is_string());
  EXPECT_GT(report["compute_seconds"], 0);
  EXPECT_GT(report["prepare_seconds"], 0);
  EXPECT_EQ(report.contains("sent_bytes"), GetParam());
  EXPECT_EQ(RunAndGetReport("multiply A B --sum")["sum"], 19);
  EXPECT_EQ(
      RunAndGetReport("multiply A B --estimate"),
      Json::parse(R"({"rows":2,"cols":2,"nnz":4,"type":"f64","size_bytes":72,"products":5})"));
}

TEST_P(EngineTest, ErrorsNameTheCauseAndPreserveTheOutputFile) {
  directory_.Write("C", "old");
  EXPECT_TRUE(FailsWith(MakeCommand("multiply W -o C"), 1, "--transpose-b"));
  EXPECT_TRUE(FailsWith(MakeCommand("multiply W A -o C"), 1, "dimension mismatch"));
  EXPECT_TRUE(FailsWith(MakeCommand("multiply A --policy quick -o C"), 1, "quick"));
  EXPECT_TRUE(FailsWith(MakeCommand("multiply A --reuse-plan --top-k 1 -o C"), 1, "top"));
  EXPECT_TRUE(FailsWith(MakeCommand("multiply A --check --top-k 1 -o C"), 1, "--check cannot"));
  EXPECT_TRUE(
      FailsWith(MakeCommand("multiply A --pattern-a --pattern-b --dtype i8 -o C"), 1, "in f64"));
  EXPECT_TRUE(FailsWith(MakeCommand("multiply C -o C"), 1, "C:1: expected a banner"));
  EXPECT_EQ(ReadTestFile("C"), "old");
}

TEST_F(CliTest, StatsReportsThePatternAndValues) {
  const Json stats = RunAndGetReport("stats B");
  EXPECT_EQ(stats["row_length"], Json::parse(R"({"min":1,"mean":1.5,"max":2,"stddev":0.5})"));
  EXPECT_EQ(stats["mean_run_length"], 1.5);
  EXPECT_EQ(stats["bandwidth"], 1);
  EXPECT_EQ(stats["symmetry"], "none");
  EXPECT_EQ(stats["min_value"], -2);
  EXPECT_EQ(stats["products"], 4);
  RunAndGetOutput("sparsewire generate dense-columns --rows 30 --cols 2000000000 --per-row 0 -o D");
  EXPECT_EQ(RunAndGetReport("stats D")["products"], 4 * 30 * 30);
  RunAndGetOutput("sparsewire generate stencil --side 9 -o S");
  EXPECT_EQ(RunAndGetReport("stats S")["symmetry"], "values");
  EXPECT_TRUE(
      absl::EndsWith(RunAndGetOutput("sparsewire stats B"), "┌────┐\n│██  │\n│████│\n└────┘\n"));
}

TEST_F(CliTest, StoredMatricesOutliveTheCommand) {
  server_.emplace();
  const std::string a = RunAndGetReport("upload A")["handle"];
  const std::string m = RunAndGetReport("upload M --dtype pattern")["handle"];
  EXPECT_EQ(RunAndGetEntries("multiply " + a + " B --check --mask " + m), "2 1 -6;");
  EXPECT_EQ(RunAndGetEntries("multiply " + a + " B --reuse-plan --mask " + a),
            "1 1 0;1 2 10;2 2 15;");
  EXPECT_TRUE(FailsWith(MakeCommand("multiply " + a + " --dtype f32"), 1, "is stored as f64"));
  const std::string square = RunAndGetReport("multiply " + a + " --keep --repeat 3")["handle"];
  EXPECT_EQ(RunAndGetEntries("download " + square), "1 1 1;1 2 8;2 2 9;");

  const Json listed = RunAndGetReport("list")["matrices"];
  ASSERT_EQ(listed.size(), 3);
  EXPECT_EQ(listed[2]["handle"], square);
  EXPECT_EQ(RunAndGetOutput("XDG_STATE_HOME=$PWD/other_user " + MakeCommand("list --json")),
            "{\"matrices\":[]}\n");

  RunAndGetOutput(MakeCommand("release " + a));
  EXPECT_TRUE(FailsWith(MakeCommand("multiply " + a), 1, "expired"));
  EXPECT_TRUE(FailsWith(MakeCommand("release " + m + " " + a + " " + square), 1, "expired"));
  EXPECT_EQ(RunAndGetReport("info")["stored_bytes"], 0);
}

TEST_F(CliTest, PlanOfAKilledCommandCanBeListedAndReleased) {
  server_.emplace();
  Process process(
      MakeShellArguments("exec " + MakeCommand("multiply A --reuse-plan --repeat 1000000000")));
  ASSERT_TRUE(WaitUntil([&] { return absl::StrContains(server_->output(), "method=SpGEMM"); }));
  process.SendSignal(SIGKILL);
  process.Wait();
  const Json plan = RunAndGetReport("list").at("plans").at(0);
  EXPECT_EQ(plan["nnz"], 3);
  RunAndGetOutput(MakeCommand("release " + plan["handle"].get<std::string>()));
  EXPECT_FALSE(RunAndGetReport("list").contains("plans"));
}

TEST_F(CliTest, JsonErrorsHaveACodeAndAReason) {
  server_.emplace();
  const std::string handle = RunAndGetReport("upload A")["handle"];
  RunAndGetOutput(MakeCommand("release " + handle));
  const ShellResult result = RunShell(MakeCommand("multiply --json " + handle));
  EXPECT_EQ(result.exit_status, 1);
  const Json error = Json::parse(result.standard_output).at("error");
  EXPECT_EQ(error["code"], "NOT_FOUND");
  EXPECT_EQ(error["reason"], "HANDLE_RELEASED");
  EXPECT_EQ(result.standard_error, "sparsewire: " + error["message"].get<std::string>() + "\n");
}

TEST_F(CliTest, SampleMatricesMatchTheSizesInTheirIndex) {
  const char* directory = std::getenv("SPARSEWIRE_MATRICES");
  if (directory == nullptr) GTEST_SKIP() << "SPARSEWIRE_MATRICES is not set";
  const auto index = ReadIndex(directory);
  ASSERT_FALSE(index.empty());
  for (const auto& row : index) {
    const Json report =
        RunAndGetReport(absl::StrCat("multiply '", directory, "/", row.at("name"), ".mtx.gz'",
                                     row.at("rows") == row.at("cols") ? "" : " --transpose-b"));
    EXPECT_EQ(report["nnz"].dump(), row.at("nnz_c")) << row.at("name");
    EXPECT_EQ(report["products"].dump(), row.at("products")) << row.at("name");
  }
}

}  // namespace
}  // namespace sparsewire::testing
