// Walks every flag in every command's --help, and checks that it is obeyed or rejected by name.
#include <algorithm>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tests/cli/shell.h"

namespace sparsewire::testing {
namespace {

// The output must contain `expected` with the flag, and must not contain it without the flag.
// In the output, ";" stands for a newline, and runs of spaces are collapsed.
struct FlagCase {
  std::string commands;  // Separated by commas. Empty matches every command.
  std::string flag;
  std::string value;
  std::string expected;
  std::string context = "";   // Arguments that both runs get.
  bool run_once = false;      // For a slow case of a flag that all commands declare in one place.
  std::string operands = "";  // Replaces the usual operands of the command.
};

// The first match applies. The shell variable $S is the --server flag, and $H is a stored A.
const std::vector<FlagCase> kFlagCases = {
    {"", "--json", "", "{\""},
    {"", "--profile", "missing.json", "missing.json"},
    {"", "--emulated", "", "emulated yes"},
    {"", "--server", "no-port", "no-port"},
    {"", "--timeout", "1e-9", "call's timeout", "$S"},
    {"", "--tls", "", "TLS", "$S", true},
    {"", "--tls-server-name", "board", "TLS", "$S", true},
    {"", "--tls-ca", "missing.pem", "missing.pem", "$S"},
    {"", "--tls-cert", "missing.pem", "missing.pem", "$S --tls-key A"},
    {"", "--tls-key", "A", "tls_key_file", "$S"},
    {"", "--token-file", "missing.token", "missing.token", "$S"},
    {"", "--compression", "zip", "--compression", "$S"},
    {"tune", "--output", "missing/C", "missing/C"},
    {"", "--output", "C && ls C", "C;"},
    {"compare", "--threads", "9", "threads 9"},
    {"", "--threads", "-1", "--threads"},
    {"multiply,spmm,compare,stats", "--dtype", "f32", "type f32"},
    {"upload", "--dtype", "f32", "\"f32\"", "--json"},  // A random handle can contain f32.
    {"", "--dtype", "pattern", "coordinate pattern"},
    {"", "--repeat", "0", "--repeat"},
    {"multiply", "--unsorted", "", "sorted no"},
    {"multiply", "--backend", "scalar", "--backend", "--estimate"},
    {"spmm", "--backend", "none", "--backend"},
    {"", "--speedup", "full", "speedup baseline full"},

    {"multiply", "--transpose-a", "", "1 1 4;2 1 2;2 2 15;", "-o -"},
    {"multiply", "--transpose-b", "", "1 1 4;1 2 8;2 2 15;", "-o -"},
    {"multiply", "--pattern-a", "", "1 1 2;1 2 5;", "-o -"},
    {"multiply", "--pattern-b", "", "1 1 3;1 2 2;", "-o -"},
    {"multiply", "--third", "M", "1 1 70;2 1 105;", "-o -"},
    {"multiply", "--mask", "M", "2 2 1;2 1 -6;", "-o -"},
    {"multiply", "--complement-mask", "", "1 2 10;2 2 15;", "-o - --mask M"},
    {"multiply", "--addend", "M", "2 1 1;", "-o -"},
    {"multiply", "--alpha", "2", "2 2 30;", "-o -"},
    {"multiply", "--beta", "2", "2 1 8;", "-o - --addend M"},
    {"multiply", "--alpha-imag", "2", "2 2 15 30;", "-o -"},
    {"multiply", "--beta-imag", "2", "2 1 1 14;", "-o - --addend M"},
    {"multiply,spmm", "--conjugate-a", "", "1 1 5 0;", "-o -", false, "Z Z"},
    {"multiply", "--conjugate-b", "", "1 1 5 0;", "-o -", false, "Z Z"},
    {"multiply", "--semiring", "min-plus", "2 2 8;", "-o -"},
    {"multiply", "--sum", "", "sum 19"},
    {"multiply", "--policy", "tiled", "policy tiled"},
    {"multiply", "--tile-width", "64", "--tile-width", "--estimate"},
    {"multiply", "--reuse-plan", "", ";prepare "},
    {"multiply", "--estimate", "", "size 72 B"},
    {"multiply", "--keep", "", "handle @", "$S"},
    {"multiply", "--check", "", "check agrees"},
    {"", "--threshold", "10", "nnz 2;"},
    {"", "--drop-zeros", "", "nnz 3;"},
    {"", "--top-k", "1", "nnz 2;"},
    {"", "--similarity", "jaccard", "nnz 0;", "--threshold 2"},
    {"", "--triangle", "strict-upper", "nnz 1;"},
    {"", "--drop-diagonal", "", "nnz 2;"},
    {"", "--diagonal-offset", "1", "nnz 1;", "--triangle upper"},
    {"multiply", "--smallest", "", "2 1 -6;", "-o - --top-k 1"},
    {"multiply", "--sort-by-value", "", "1 2 10;1 1 0;", "-o - --top-k 2"},
    {"compare", "--smallest", "", "smallest yes", "--top-k 1"},

    {"compare", "--transpose-a", "", "transpose a yes"},
    {"compare", "--transpose-b", "", "transpose b yes"},
    {"compare", "--pattern-a", "", "a 2x2 nnz=3 pattern"},
    {"compare", "--pattern-b", "", "b 2x2 nnz=3 pattern"},
    {"compare", "--third", "M", "nnz 2;"},
    {"compare", "--mask", "M", "nnz 1;"},
    {"compare", "--complement-mask", "", "nnz 3;", "--mask M"},
    {"compare", "--addend", "M", "addend 2x2"},
    {"compare", "--alpha", "2", "alpha 2"},
    {"compare", "--beta", "2", "beta 2", "--addend M"},
    {"compare", "--alpha-imag", "2", "alpha imag 2"},
    {"compare", "--beta-imag", "2", "beta imag 2", "--addend M"},
    {"compare", "--conjugate-a", "", "conjugate a yes"},
    {"compare", "--conjugate-b", "", "conjugate b yes"},
    {"compare", "--semiring", "min-plus", "semiring min-plus"},
    {"compare", "--sum", "", "sum yes"},
    {"compare", "--tile-width", "64", "tile width 64"},
    {"compare", "--reuse-plan", "", "reuse plan yes"},
    {"compare", "--baseline", "missing.json", "missing.json"},
    {"compare", "--tolerance", "5", "--tolerance requires --baseline"},

    {"bench", "--operations", "spmm", "--operations"},  // The command already has this flag.
    {"bench", "--dtypes", "none", "dtypes:"},
    {"bench", "--vectors", "3", "vectors has no effect"},
    {"bench", "--scale", "2", "scale has no effect"},
    {"bench", "--label", "desk", "label desk"},
    {"bench", "--html", "-", "<!DOCTYPE html>"},
    {"bench", "--baseline", "missing.json", "missing.json"},
    {"bench", "--tolerance", "5", "--tolerance requires --baseline"},
    {"bench", "--load", "missing.json", "excludes"},

    {"spmm", "--vectors", "3", "--vectors"},
    {"spmm", "--transpose-a", "", "1 1 4;1 2 0;2 1 2;2 2 15;", "-o -"},
    {"spmm", "--semiring", "max-plus", "2 2 8;", "-o -"},
    {"spmm", "--alpha", "2", "2 2 30;", "-o -"},
    {"spmm", "--alpha-imag", "2", "2 2 15 30;", "-o -"},
    {"spmm", "--addend", "M", "2 1 1;", "-o -"},
    {"spmm", "--beta", "2", "2 1 8;", "-o - --addend M"},
    {"spmm", "--beta-imag", "2", "requires an addend"},
    {"spmm", "--iterations", "2", "2 2 45;", "-o -"},
    {"spmm", "--policy", "gustavson", "policy gustavson"},
    {"spmm", "--block", "4x1", "block 4x1", "--policy outer"},
    {"spmm", "--tile-width", "0", "--tile-width"},
    {"spmm", "--stationary", "none", "--stationary"},
    {"spmm", "--split", "none", "--split"},
    {"", "--reorder", "bfs", "reorder bfs"},
    {"stats", "--width", "2", "┌──┐"},
};

class FlagsTest : public CliTest {
 protected:
  // Returns the first word of each indented line under `heading` in the help of `command`, or of
  // each line that starts with a dash if `heading` is empty.
  std::vector<std::string> ListHelpEntries(const std::string& command,
                                           const std::string& heading = "") const {
    const std::string help = RunAndGetOutput("sparsewire " + command + " --help");
    std::istringstream lines(help.substr(std::min(help.find(heading), help.size())));
    std::vector<std::string> entries;
    for (std::string line; std::getline(lines, line);) {
      if (line.size() < 3 || !line.starts_with("  ") || line[2] == ' ') continue;
      if (heading.empty() != (line[2] == '-')) continue;
      const std::string names = line.substr(2, line.find(' ', 2) - 2);
      const std::string long_name = names.substr(names.find(',') + 1);
      if (long_name != "--help") entries.push_back(long_name);
    }
    return entries;
  }

  // Returns the normalized standard output and error. Each distinct command runs once.
  const std::string& GetOutput(const std::string& command) {
    const auto [position, is_new] = outputs_.try_emplace(command);
    if (!is_new) return position->second;
    const ShellResult result = RunShell(variables_ + "sparsewire " + command);
    const std::vector<std::string> words =
        absl::StrSplit(result.standard_output + result.standard_error, ' ', absl::SkipEmpty());
    return position->second = absl::StrReplaceAll(absl::StrJoin(words, " "), {{"\n", ";"}});
  }

  std::string variables_;
  std::map<std::string, std::string> outputs_;
};

const FlagCase* FindFlagCase(const std::string& command, const std::string& flag) {
  const auto found = std::ranges::find_if(kFlagCases, [&](const FlagCase& flag_case) {
    const std::vector<std::string> commands = absl::StrSplit(flag_case.commands, ',');
    return flag_case.flag == flag &&
           (flag_case.commands.empty() || std::ranges::contains(commands, command));
  });
  return found == kFlagCases.end() ? nullptr : &*found;
}

TEST_F(FlagsTest, EveryFlagIsObeyedOrRejectedByName) {
  directory_.Write("Z", "%%MatrixMarket matrix array complex general\n1 1\n1 2\n");
  server_.emplace();
  variables_ = absl::StrCat("S='--server ", server_->address(),
                            "'; H=", RunAndGetReport("upload A")["handle"].dump(), "; ");
  // `release` gets an invalid handle, so that it does not release $H.
  const std::map<std::string, std::string> operands = {{"multiply", "A B"},
                                                       {"spmm", "A B"},
                                                       {"compare", "A B"},
                                                       {"stats", "A"},
                                                       {"info", ""},
                                                       {"tune", ""},
                                                       {"upload", "A"},
                                                       {"list", ""},
                                                       {"download", "$H"},
                                                       {"release", "@0"},
                                                       {"bench", "A --operations spmv"}};
  std::vector<const FlagCase*> finished_cases;
  for (const std::string& command : ListHelpEntries("", "Commands:")) {
    if (command == "generate") continue;  // EveryGeneratorFlagChangesTheMatrix covers it.
    const bool requires_server = absl::StrContains(GetOutput(command + " --help"), "--server") &&
                                 !absl::StrContains(GetOutput(command + " --help"), "--profile");
    for (const std::string& flag : ListHelpEntries(command)) {
      const FlagCase* flag_case = FindFlagCase(command, flag);
      ASSERT_NE(flag_case, nullptr) << "kFlagCases has no case for " << command << " " << flag;
      if (flag_case->run_once && std::ranges::contains(finished_cases, flag_case)) continue;
      finished_cases.push_back(flag_case);
      std::string base = absl::StrCat(
          command, " ", flag_case->operands.empty() ? operands.at(command) : flag_case->operands,
          " ", flag_case->context);
      if (requires_server && flag != "--server" && !absl::StrContains(base, "$S")) base += " $S";
      const std::string with_flag = absl::StrCat(base, " ", flag, " ", flag_case->value);
      EXPECT_TRUE(absl::StrContains(GetOutput(with_flag), flag_case->expected))
          << with_flag << ": " << GetOutput(with_flag);
      if (command == "tune") continue;  // Without the flag, it would run for seconds.
      EXPECT_FALSE(absl::StrContains(GetOutput(base), flag_case->expected)) << with_flag;
    }
  }
  EXPECT_GT(finished_cases.size(), 100);
}

TEST_F(FlagsTest, EveryGeneratorFlagChangesTheMatrix) {
  // Small matrices. Each flag is then set to 3 or toggled, except for those in `special_values`.
  const std::map<std::string, std::string> small_values = {
      {"--side", "4"}, {"--scale", "4"}, {"--rows", "4"}, {"--cols", "200"}};
  const std::map<std::string, std::string> special_values = {{"--dtype", "pattern"},
                                                             {"--corners", ""},
                                                             {"--output", "C"},
                                                             {"--threads", "-1"},
                                                             {"--cols", "300"}};
  const std::vector<std::string> generators = ListHelpEntries("generate", "Commands:");
  ASSERT_FALSE(generators.empty());
  for (const std::string& generator : generators) {
    const std::vector<std::string> flags = ListHelpEntries("generate " + generator);
    const auto make_command = [&](const std::string& changed_flag) {
      std::string command = "generate " + generator;
      for (const std::string& flag : flags) {
        if (flag == changed_flag) {
          absl::StrAppend(&command, " ", flag, " ",
                          special_values.contains(flag) ? special_values.at(flag) : "3");
        } else if (small_values.contains(flag)) {
          absl::StrAppend(&command, " ", flag, " ", small_values.at(flag));
        }
      }
      return command;
    };
    const std::string& default_matrix = GetOutput(make_command(""));
    ASSERT_TRUE(default_matrix.starts_with("%%MatrixMarket")) << default_matrix;
    for (const std::string& flag : flags) {
      const std::string& output = GetOutput(make_command(flag));
      EXPECT_NE(output, default_matrix) << generator << " " << flag;
      EXPECT_EQ(output.starts_with("sparsewire: "), flag == "--threads") << flag << ": " << output;
    }
  }
}

TEST_F(FlagsTest, FlagsWithoutEffectAreRejected) {
  EXPECT_TRUE(FailsWith("sparsewire generate stencil --seed 1", 2, "--seed"));
  EXPECT_TRUE(FailsWith("sparsewire multiply A --estimate --speedup full", 2, "--speedup"));
  EXPECT_TRUE(FailsWith("sparsewire multiply A --top-k 1 --top-k 2", 2, "--top-k"));
  for (const char* arguments : {"--width 1", "--width 1001", "--width 8 --json"}) {
    EXPECT_TRUE(FailsWith(absl::StrCat("sparsewire stats A ", arguments), 1, "--width"));
  }
  server_.emplace();
  const std::string handle = RunAndGetReport("upload A")["handle"];
  EXPECT_TRUE(FailsWith(MakeCommand("spmm " + handle + " B --dtype f32"), 1, "--dtype f32"));
}

}  // namespace
}  // namespace sparsewire::testing
