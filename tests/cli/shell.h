// Test fixtures that run this build's programs from a shell, in a temporary working directory.
#pragma once

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/support/server_process.h"
#include "tests/support/temporary_directory.h"

namespace sparsewire::testing {

using Json = nlohmann::json;

struct ShellResult {
  int exit_status = 0;
  std::string standard_output;
  std::string standard_error;
};

class ShellTest : public ::testing::Test {
 protected:
  // Returns the arguments of a shell that runs `command`, with its output redirected to the files
  // .out and .err.
  std::vector<std::string> MakeShellArguments(const std::string& command) const {
    return {"sh", "-c",
            absl::StrCat("cd '", directory_.path(), "'; export PATH='" SPARSEWIRE_BIN "':$PATH ",
                         "XDG_STATE_HOME=$PWD/.state; exec >.out 2>.err; ", command)};
  }

  ShellResult RunShell(const std::string& command) const {
    const int exit_status = Process(MakeShellArguments(command)).Wait();
    return {exit_status, ReadTestFile(".out"), ReadTestFile(".err")};
  }

  // Expects `command` to succeed, and returns its standard output.
  std::string RunAndGetOutput(const std::string& command) const {
    const ShellResult result = RunShell(command);
    EXPECT_EQ(result.exit_status, 0) << command << "\n" << result.standard_error;
    return result.standard_output;
  }

  // Succeeds if `command` exits with `exit_status` and its standard error contains `message`.
  ::testing::AssertionResult FailsWith(const std::string& command, int exit_status,
                                       const std::string& message) const {
    const ShellResult result = RunShell(command);
    return ::testing::AssertionResult(result.exit_status == exit_status &&
                                      absl::StrContains(result.standard_error, message))
           << command << " exited with " << result.exit_status << ": " << result.standard_error;
  }

  std::string ReadTestFile(const std::string& name) const { return ReadFile(directory_ / name); }

  const TemporaryDirectory directory_;
};

// Provides the files A = [1 2; 0 3], B = [4 0; -2 5], M = [0 0; 7 0] and W = [1 0 2], and runs the
// CLI against `server_` once a test has started it.
class CliTest : public ShellTest {
 protected:
  CliTest() {
    const std::string banner = "%%MatrixMarket matrix coordinate real general\n";
    directory_.Write("A", banner + "2 2 3\n1 1 1\n1 2 2\n2 2 3\n");
    directory_.Write("B", banner + "2 2 3\n1 1 4\n2 1 -2\n2 2 5\n");
    directory_.Write("M", banner + "2 2 1\n2 1 7\n");
    directory_.Write("W", banner + "1 3 2\n1 1 1\n1 3 2\n");
  }

  std::string MakeCommand(const std::string& arguments) const {
    return "sparsewire " + arguments + (server_ ? " --server " + server_->address() : "");
  }

  Json RunAndGetReport(const std::string& arguments) const {
    return Json::parse(RunAndGetOutput(MakeCommand(arguments + " --json")));
  }

  // Returns the entries of the matrix that the command writes, each as "row column value;".
  std::string RunAndGetEntries(const std::string& arguments) const {
    const std::string text = RunAndGetOutput(MakeCommand(arguments + " -o -"));
    const size_t size_line_end = text.find('\n', text.find('\n') + 1);
    return absl::StrReplaceAll(text.substr(size_line_end + 1), {{"\n", ";"}});
  }

  std::optional<ServerProcess> server_;
};

// Runs each test locally and on a server. products_test.cc instantiates it.
class EngineTest : public CliTest, public ::testing::WithParamInterface<bool> {
 protected:
  EngineTest() {
    if (GetParam()) server_.emplace();
  }
};

}  // namespace sparsewire::testing
