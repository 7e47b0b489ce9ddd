// Tests the command `compare` and its --baseline check.
#include <csignal>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "tests/cli/shell.h"

namespace sparsewire::testing {
namespace {

TEST_P(EngineTest, ComparesEveryKernelThatInfoLists) {
  RunAndGetOutput("sparsewire generate block --rows 200 --cols 200 -o K");
  const Json listed_kernels = RunAndGetReport("info")["kernels"];
  const Json timed_kernels = RunAndGetReport("compare K --repeat 1")["kernels"];
  ASSERT_EQ(timed_kernels.size(), listed_kernels.size() + 1);
  EXPECT_EQ(timed_kernels[0]["policy"], "auto");
  for (size_t i = 0; i < listed_kernels.size(); ++i) {
    const Json& row = timed_kernels[i + 1];
    EXPECT_EQ(row["backend"], listed_kernels[i]["backend"]);
    EXPECT_EQ(row["policy"], listed_kernels[i]["policy"]);
    if (!row.contains("refused")) {
      EXPECT_LT(row["difference"].get<double>(), 1e-14) << row;
    }
  }
}

TEST_F(CliTest, BaselineFailsOnlyIfAKernelRegressed) {
  Json run = RunAndGetReport("compare A");
  for (Json& row : run["kernels"]) {
    if (!row.contains("refused")) row["compute_seconds"] = 1000.0;
  }
  directory_.Write("slow", run.dump(2));
  EXPECT_EQ(RunAndGetReport("compare A --baseline slow")["kernels"][0]["baseline_seconds"], 1000);
  EXPECT_TRUE(
      FailsWith(MakeCommand("compare A B --baseline slow"), 1, "another product or machine"));
  run["kernels"][0]["compute_seconds"] = 1e-12;
  directory_.Write("fast", run.dump());
  EXPECT_TRUE(
      FailsWith(MakeCommand("compare A --baseline fast"), 1, "worse than fast: auto auto takes"));
  RunAndGetOutput(MakeCommand("compare A --baseline fast --tolerance 1e18"));
  run["kernels"][0]["policy"] = "removed";
  directory_.Write("more", run.dump());
  EXPECT_TRUE(
      FailsWith(MakeCommand("compare A --baseline more"), 1, "auto removed no longer runs"));
  EXPECT_TRUE(FailsWith(MakeCommand("compare A --baseline A"), 1, "A: "));
  directory_.Write("other", RunAndGetReport("multiply A").dump());
  EXPECT_TRUE(FailsWith(MakeCommand("compare A --baseline other"), 1, "not the output of"));
}

TEST_F(CliTest, BaselineNamesTheSettingThatDiffers) {
  const Json run = RunAndGetReport("compare A --threads 1 --repeat 1");
  directory_.Write("run", run.dump());
  directory_.Write("A2",
                   absl::StrReplaceAll(ReadTestFile("A"), {{"2 2 3\n1 1 1", "2 2 3\n1 1 9"}}));
  const std::string compare = "sparsewire compare --repeat 1 --baseline run ";
  for (const auto& [arguments, setting] : std::vector<std::pair<std::string, std::string>>{
           {"A --threads 1 --tile-width 64", "tile_width is not set in the baseline, but 64"},
           {"A --threads 2", "threads is 1 in the baseline, but 2"},
           {"A --threads 1 --dtype f32", "dtype is"},
           {"A --threads 1 --alpha 2", "options.alpha is"},
           {"A A2 --threads 1", "matrices.b is"},
           {"A --threads 1 --mask A", "matrices.mask is"},
       }) {
    EXPECT_TRUE(FailsWith(compare + arguments, 1, setting));
    EXPECT_FALSE(absl::StrContains(ReadTestFile(".err"), "longer"));
  }
  for (const Json& patch : {Json{{"vlen", 64}}, Json{{"isa", "other"}}}) {
    Json other_run = run;
    other_run.update(patch);
    directory_.Write("run", other_run.dump());
    EXPECT_TRUE(FailsWith(compare + "A --threads 1", 1, patch.begin().key() + " is"));
  }
}

TEST_F(CliTest, BaselineFieldsAreValidated) {
  // The output of a run that has a baseline contains the most keys.
  RunAndGetOutput("sparsewire compare A --reuse-plan --json > first");
  const Json run = RunAndGetReport("compare A --reuse-plan --baseline first --tolerance 1e18");
  const std::string compare = "sparsewire compare A --reuse-plan --baseline run --tolerance 1e18";
  directory_.Write("run", run.dump());
  RunAndGetOutput(compare);

  const auto expect_rejected = [&](const std::string& pointer, const Json& value,
                                   const std::string& message) {
    Json invalid_run = run;
    invalid_run[Json::json_pointer(pointer)] = value;
    directory_.Write("run", invalid_run.dump());
    EXPECT_TRUE(FailsWith(compare, 1, message));
  };
  for (const auto& [key, value] : run.items())
    expect_rejected("/" + key, nullptr, key + " is null");
  for (const auto& [key, value] : run["kernels"][0].items()) {
    expect_rejected("/kernels/0/" + key, nullptr, "kernels[0]." + key + " is null");
  }
  expect_rejected("/thread", 1, "unknown field thread");
  expect_rejected("/kernels/0/compute_seconds", 0, "must be a positive number");
  expect_rejected("/kernels/0", {{"backend", "auto"}, {"policy", "auto"}}, "compute_seconds");
  expect_rejected("/kernels/1", run["kernels"][0], "kernels[1] repeats auto auto");
  directory_.Write("run", R"({"nnz":1,)" + run.dump().substr(1));
  EXPECT_TRUE(FailsWith(compare, 1, "nnz is repeated"));
}

TEST_F(CliTest, TileWidthLeavesTheOtherKernelsInTheComparison) {
  const Json kernels = RunAndGetReport("compare A --repeat 1")["kernels"];
  const Json tiled_kernels = RunAndGetReport("compare A --repeat 1 --tile-width 64")["kernels"];
  for (size_t i = 0; i < kernels.size(); ++i) {
    EXPECT_EQ(tiled_kernels.at(i).contains("refused"), kernels[i].contains("refused")) << i;
  }
}

TEST_F(CliTest, CommandsWithSeveralCallsUseOneServer) {
  for (const char* arguments : {"compare A --repeat 1", "multiply A --repeat 8"}) {
    const ServerProcess first;
    const ServerProcess second;
    const Json report = RunAndGetReport(
        absl::StrCat(arguments, " --server ipv4:", first.address(), ",", second.address()));
    ASSERT_TRUE(report["server"] == first.address() || report["server"] == second.address());
    const ServerProcess& unused = report["server"] == first.address() ? second : first;
    EXPECT_FALSE(absl::StrContains(unused.output(), "method=")) << unused.output();
  }
}

TEST_F(CliTest, ComparisonDoesNotFailOverToAnotherServer) {
  ServerProcess first;
  const ServerProcess second;
  RunAndGetOutput("sparsewire generate stencil --side 30 -o S");
  Process process(MakeShellArguments(
      absl::StrCat("exec sparsewire compare S --repeat 1000000 --server ipv4:", first.address(),
                   ",", second.address())));
  ASSERT_TRUE(WaitUntil([&] { return absl::StrContains(first.output(), "method=SpGEMM"); }));
  first.SendSignal(SIGKILL);
  EXPECT_EQ(process.Wait(), 1);
  EXPECT_FALSE(absl::StrContains(second.output(), "method=SpGEMM")) << second.output();
}

// The file is the output of version 0.1.0 for A on one thread.
TEST_F(CliTest, BaselineOfTheFirstReleaseLoads) {
  Json run = Json::parse(ReadFile(SPARSEWIRE_CLI_TEST_DATA "/compare-0.1.0.json"));
  run["isa"] = RunAndGetReport("info")["isa"];
  directory_.Write("released", run.dump());
  const Json report = RunAndGetReport("compare A --threads 1 --baseline released --tolerance 1e18");
  EXPECT_EQ(report["kernels"][0]["baseline_seconds"], run["kernels"][0]["compute_seconds"]);
  EXPECT_EQ(report["unverified_settings"], "vlen, options, matrices.a, matrices.b");
}

}  // namespace
}  // namespace sparsewire::testing
