// Tests the command `bench`, its saved runs and its baselines.
#include <csignal>
#include <cstddef>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tests/cli/shell.h"

namespace sparsewire::testing {
namespace {

constexpr const char* kSmallBench =
    "bench A --operations spgemm --dtypes f64 --threads 1 --repeat 3";

// Returns `run` with the same time and spread for every kernel.
Json WithTimes(Json run, double seconds, double spread_percent) {
  for (Json& row : run["cases"][0]["kernels"]) {
    if (row.contains("refused")) continue;
    row.update({{"compute_seconds", seconds}, {"spread_percent", spread_percent}});
  }
  return run;
}

TEST_P(EngineTest, BenchTimesEveryKernelByTypeAndThreadCount) {
  const Json info = RunAndGetReport("info");
  const Json run = RunAndGetReport("bench A --repeat 1 --threads 2 --scale 0.001");
  for (const char* key : {"isa", "vlen", "version", "emulated", "threads"}) {
    EXPECT_EQ(run.at(key), info.at(key)) << key;
  }
  EXPECT_EQ(run["format_version"], 1);
  EXPECT_EQ(run["date"].get<std::string>().size(), 20);
  EXPECT_EQ(run["matrices"][0]["name"], "A");
  EXPECT_GE(run["microbenchmarks"].size(), 14);

  std::set<std::string> cases;
  for (const Json& bench_case : run["cases"]) {
    const std::string operation = bench_case["operation"];
    cases.insert(absl::StrCat(operation, " ", bench_case["dtype"].get<std::string>(), " ",
                              bench_case["threads"].dump()));
    const Json& listed =
        info[operation == "spmv" || operation == "spmm" ? "spmm_kernels" : "kernels"];
    std::set<std::string> general_backends;
    if (absl::EndsWith(bench_case["auto"].get<std::string>(), " general")) {
      for (const Json& kernel : listed)
        general_backends.insert(kernel["backend"].get<std::string>());
    }
    ASSERT_EQ(bench_case["kernels"].size(), listed.size() + general_backends.size() + 1);
    EXPECT_TRUE(bench_case["kernels"][0].contains("speedup")) << bench_case;
    for (size_t i = 0; i < listed.size(); ++i) {
      const Json& row = bench_case["kernels"][i + 1];
      EXPECT_EQ(row["backend"], listed[i]["backend"]);
      EXPECT_EQ(row["policy"], listed[i]["policy"]);
      EXPECT_NE(row.contains("refused"), row.contains("spread_percent")) << row;
      if (operation == "masked" && row["policy"] == "masked" && bench_case["dtype"] == "f64") {
        EXPECT_FALSE(row.contains("refused")) << row;
      }
    }
    EXPECT_GT(bench_case.at("bandwidth_percent"), 0);
  }
  for (const std::string operation : {"spgemm", "masked", "spmv", "spmm"}) {
    for (const char* suffix : {" f64 1", " f32 1", " i8 1", " pattern 1", " c128 1"}) {
      EXPECT_TRUE(cases.contains(operation + suffix)) << operation << suffix;
    }
    EXPECT_EQ(cases.contains(operation + " f64 2"), info["threads"] > 1);
  }
}

TEST_F(CliTest, BenchStoresEachOperandOnceAndReleasesIt) {
  server_.emplace();
  const Json run =
      RunAndGetReport("bench A W --operations spgemm,masked,spmm --dtypes f32 --repeat 2");
  EXPECT_EQ(run["cases"].back()["matrix"], "W");
  const auto count_calls = [&](const std::string& method) {
    return server_->ReadMetric("sparsewire_calls_total", {"method=\"" + method + "\""});
  };
  EXPECT_EQ(count_calls("Store"), 3);  // A, W and the transpose of W.
  EXPECT_EQ(count_calls("Fetch") + count_calls("SpMM") + count_calls("SpMMUnary"), 0);
  EXPECT_EQ(RunAndGetReport("info")["stored_bytes"], 0);
}

TEST_F(CliTest, BenchFitsMatricesIntoASmallBudgetOneBatchAtATime) {
  server_.emplace(std::vector<std::string>{"--memory-limit", "16MiB"});
  RunAndGetOutput("sparsewire generate uniform --rows 2000 --cols 2000 --per-row 50 -o U.npz");
  const Json run = RunAndGetReport(
      "bench A U.npz B --operations spmv,microbenchmarks --dtypes f64 --threads 1 --repeat 1");
  EXPECT_EQ(run["cases"].size(), 3);
  EXPECT_EQ(run["skipped"], Json::array());
  EXPECT_LT(run["microbenchmarks"].back()["table_bytes"], 16 << 20);
  EXPECT_LT(server_->output().find("method=Release"), server_->output().rfind("method=Store"));
}

TEST_F(CliTest, InterruptedBenchReleasesItsOperandsAndWritesNoReport) {
  server_.emplace();
  Process process(MakeShellArguments("exec " + MakeCommand("bench A --repeat 1000000 --html R")));
  ASSERT_TRUE(server_->WaitForOutput("method=SpGEMM"));
  process.SendSignal(SIGTERM);
  EXPECT_EQ(process.Wait(), 128 + SIGTERM);
  EXPECT_TRUE(WaitUntil([&] { return RunAndGetReport("info")["stored_bytes"] == 0; }));
  EXPECT_EQ(RunAndGetOutput("ls"), "A\nB\nM\nW\n");
}

TEST_F(CliTest, BenchHasABuiltInSuite) {
  const Json run = RunAndGetReport("bench --scale 0.002 --repeat 1 --dtypes i8 --threads 1");
  EXPECT_GE(run["matrices"].size(), 5);
  EXPECT_EQ(run["skipped"], Json::array());
  directory_.Write("run", run.dump());
  EXPECT_EQ(RunAndGetReport("bench --load run"), run);
  EXPECT_TRUE(absl::StrContains(RunAndGetOutput("sparsewire bench --load run"), "fastest kernel"));
}

TEST_F(CliTest, BenchReadsDirectoriesAndListsWhatItSkips) {
  RunAndGetOutput("mkdir D E; cp B D/b.MTX; gzip -c A >D/a.mtx.gz");
  RunAndGetOutput("echo x | tee D/c.mtx D/._a.mtx.gz D/notes");
  const Json run = RunAndGetReport("bench D --operations spmv --dtypes f64 --repeat 1");
  ASSERT_EQ(run["matrices"].size(), 2);
  EXPECT_EQ(run["matrices"][0]["name"], "a");
  ASSERT_EQ(run["skipped"].size(), 1);
  EXPECT_EQ(run["skipped"][0]["matrix"], "c");
  for (const auto& [arguments, message] : {std::pair("D/c.mtx --operations spmv", "c.mtx"),
                                           {"A missing", "missing"},
                                           {"E", "E has no matrix files"},
                                           {"A --dtypes f16", "dtypes"},
                                           {"A --operations spmv --vectors 2", "vectors"},
                                           {"A --operations spmv --scale 2", "scale"},
                                           {"A --operations microbenchmarks", "matrices"},
                                           {"W --operations masked", "square"}}) {
    EXPECT_TRUE(FailsWith(absl::StrCat("sparsewire bench ", arguments), 1, message));
  }
}

TEST_F(CliTest, BenchAlignsNonAsciiNames) {
  const std::string text = RunAndGetOutput(
      "cp A Brücke; cp A Bridge; "
      "sparsewire bench Brücke Bridge --operations spmv --dtypes f64 --repeat 1");
  EXPECT_TRUE(absl::StrContains(text, "\nBrücke     2  ")) << text;
  EXPECT_TRUE(absl::StrContains(text, "\nBridge     2  ")) << text;
}

TEST_F(CliTest, BenchReadsValuesThatF64CannotRepresent) {
  const auto get_fingerprint = [&](const char* field, const char* value) -> std::string {
    directory_.Write("V", absl::StrCat("%%MatrixMarket matrix coordinate ", field,
                                       " general\n1 1 1\n1 1 ", value, "\n"));
    const Json run =
        RunAndGetReport("bench V --operations spmv --dtypes f32,c128 --threads 1 --repeat 1");
    EXPECT_EQ(run["cases"].size(), 2) << field;
    return run["matrices"][0]["fingerprint"];
  };
  EXPECT_TRUE(absl::StrContains(get_fingerprint("complex", "1 2"), " c128 "));
  EXPECT_NE(get_fingerprint("integer", "9007199254740993"), get_fingerprint("integer", "3"));
  EXPECT_EQ(get_fingerprint("integer", "3"), get_fingerprint("real", "3"));
}

TEST_F(CliTest, BenchFlagsOnlyChangesBeyondTheNoise) {
  const Json run = RunAndGetReport(kSmallBench);
  const auto get_change = [&](const Json& baseline, const Json& current,
                              const std::string& flags = "") -> std::string {
    directory_.Write("old", baseline.dump());
    directory_.Write("new", current.dump());
    const ShellResult result =
        RunShell("sparsewire bench --load new --baseline old --json" + flags);
    const Json changes = Json::parse(result.standard_output).at("baseline").at("changes");
    const std::string change = changes.empty() ? "none" : changes[0]["change"];
    EXPECT_EQ(result.exit_status, change == "slower" || change == "removed" ? 1 : 0);
    return change;
  };
  EXPECT_EQ(get_change(WithTimes(run, 1, 0), WithTimes(run, 1.09, 0)), "none");
  EXPECT_EQ(get_change(WithTimes(run, 1, 0), WithTimes(run, 1.3, 0)), "slower");
  EXPECT_EQ(get_change(WithTimes(run, 1, 0), WithTimes(run, 1.3, 0), " --tolerance 35"), "none");
  EXPECT_EQ(get_change(WithTimes(run, 1, 25), WithTimes(run, 1.3, 0)), "none");
  EXPECT_EQ(get_change(WithTimes(run, 1.3, 0), WithTimes(run, 1, 0)), "faster");
  EXPECT_EQ(get_change(WithTimes(run, 1.3, 0), WithTimes(run, 1, 25)), "none");
  EXPECT_EQ(get_change(WithTimes(run, 1e-6, 0), WithTimes(run, 5e-6, 0)), "none");
  Json other = run;
  other["cases"][0]["kernels"][1]["policy"] = "former";
  EXPECT_EQ(get_change(other, run), "removed");

  // Another machine is shown side by side, and is never a regression.
  other = WithTimes(run, 1, 0);
  other["cpu_model"] = "other";
  EXPECT_EQ(get_change(other, WithTimes(run, 3, 0)), "none");
  const Json report = RunAndGetReport(absl::StrCat(kSmallBench, " --baseline old"));
  EXPECT_EQ(report["baseline"]["same_machine"], false);
  EXPECT_EQ(report["cases"][0]["kernels"][0]["baseline_seconds"], 1);
  directory_.Write("compared", report.dump());
  EXPECT_FALSE(RunAndGetReport("bench --load compared").contains("baseline"));
}

TEST_F(CliTest, BenchRejectsInvalidAndIncomparableBaselines) {
  const Json run = RunAndGetReport(kSmallBench);
  directory_.Write("new", run.dump());
  const auto expect_rejected = [&](const std::string& pointer, const Json& value,
                                   const std::string& message) {
    Json baseline = run;
    baseline[Json::json_pointer(pointer)] = value;
    directory_.Write("old", baseline.dump());
    EXPECT_TRUE(FailsWith("sparsewire bench --load new --baseline old", 1, message));
  };
  expect_rejected("/format_version", 2, "format_version is 2");
  expect_rejected("/cases/0/threads", "1", "cases[0].threads is");
  expect_rejected("/cases/0/kernels", Json::array(), "cases[0].kernels has no");
  expect_rejected("/cases/0/kernels/0/policy", "first", "must be the time of auto");
  expect_rejected("/matrices/0/fingerprint", "other", "the matrix \"A\" is \"other\"");
  expect_rejected("/cases/0/dtype", "f32", "has none of this run's");
  expect_rejected("/repeat", 2, "repeat is 2");
  EXPECT_TRUE(FailsWith("sparsewire bench --load " SPARSEWIRE_CLI_TEST_DATA "/compare-0.1.0.json",
                        1, "not the output of \"sparsewire bench"));
}

}  // namespace
}  // namespace sparsewire::testing
