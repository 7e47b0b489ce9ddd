// The commands `upload`, `list`, `download` and `release`, which manage stored objects.
#include <string>
#include <vector>

#include "client/cli/command.h"
#include "client/cli/flags/files.h"
#include "client/cli/flags/server_flags.h"
#include "client/cli/output/printer.h"
#include "core/base/status.h"
#include "core/formats/messages.h"

namespace sparsewire::cli {
namespace {

class UploadCommand : public ReportingCommand {
 public:
  explicit UploadCommand(const Flags& flags)
      : ReportingCommand(flags), files_(flags), type_flag_(flags), server_flags_(flags) {
    server_flags_.address_flag().SetRequired();
    flags.AddString("A", path_, "FILE", "A matrix file, or - for standard input").SetRequired();
  }

  absl::Status Run() override {
    RETURN_IF_ERROR(server_flags_.LoadOwnerSecret());
    ASSIGN_OR_RETURN(const Client client, server_flags_.GetClient());
    ASSIGN_OR_RETURN(const CsrMatrix matrix, files_.ReadMatrix(path_, type_flag_.given_type()));
    ASSIGN_OR_RETURN(
        const StoredMatrix stored,
        client.Store(matrix, server_flags_.MakeCallOptions(Progress("uploading").MakeCallback())));
    const std::string text = formats::EscapeTerminalControls(FormatHandleArgument(stored)) + "\n";
    RETURN_IF_ERROR(printer_.PrintReport(ToJson(stored, stored.shape()), text));
    stored.Detach();
    return absl::OkStatus();
  }

 private:
  MatrixFiles files_;
  TypeFlag type_flag_;
  ServerFlags server_flags_;
  std::string path_;
};

class ListCommand : public ReportingCommand {
 public:
  explicit ListCommand(const Flags& flags) : ReportingCommand(flags), server_flags_(flags) {
    server_flags_.address_flag().SetRequired();
  }

  absl::Status Run() override {
    RETURN_IF_ERROR(server_flags_.LoadOwnerSecret());
    ASSIGN_OR_RETURN(const Client client, server_flags_.GetClient());
    ASSIGN_OR_RETURN(const auto matrices, client.List(server_flags_.MakeCallOptions()));
    ASSIGN_OR_RETURN(const auto plans, client.ListPlans(server_flags_.MakeCallOptions()));
    ASSIGN_OR_RETURN(const auto arrays, client.ListArrays(server_flags_.MakeCallOptions()));
    Json report = {{"matrices", Json::array()}};
    for (const StoredMatrix& matrix : matrices) {
      report["matrices"].push_back(ToJson(matrix, matrix.shape()));
    }
    for (const StoredArray& array : arrays) {
      const DenseShape& shape = array.shape();
      report["arrays"].push_back(ToJson(array, {shape.rows, shape.cols, shape.size(), shape.type}));
    }
    for (const ListedPlan& plan : plans) report["plans"].push_back(ToJson(plan, plan.shape()));
    return printer_.PrintReport(report);
  }

 private:
  ServerFlags server_flags_;
};

class DownloadCommand : public Command {
 public:
  explicit DownloadCommand(const Flags& flags) : files_(flags), server_flags_(flags) {
    server_flags_.address_flag().SetRequired();
    flags.AddString("A", handle_, "@HANDLE", "A stored matrix").SetRequired();
    flags.AddString("-o,--output", output_path_, "FILE", "The output file; - is standard output");
  }

  absl::Status Run() override {
    RETURN_IF_ERROR(CheckMatrixOutputPath(output_path_));
    ASSIGN_OR_RETURN(const StoredMatrix stored, server_flags_.FindMatrix(handle_));
    ASSIGN_OR_RETURN(
        const CsrMatrix matrix,
        stored.Fetch(server_flags_.MakeCallOptions(Progress("downloading").MakeCallback())));
    return files_.WriteMatrix(matrix.view(), output_path_);
  }

 private:
  MatrixFiles files_;
  ServerFlags server_flags_;
  std::string handle_;
  std::string output_path_ = "-";
};

class ReleaseCommand : public Command {
 public:
  explicit ReleaseCommand(const Flags& flags) : server_flags_(flags) {
    server_flags_.address_flag().SetRequired();
    flags.AddStringList("A", handles_, "@HANDLE", "Stored matrices, arrays or plans").SetRequired();
  }

  // After a handle that is not found, continues with the others and then returns that error.
  absl::Status Run() override {
    ASSIGN_OR_RETURN(const Client client, server_flags_.GetClient());
    absl::Status first_error;
    for (const std::string& handle : handles_) {
      const absl::Status status =
          client.Release(ParseHandleArgument(handle), server_flags_.MakeCallOptions());
      if (!absl::IsNotFound(status)) RETURN_IF_ERROR(status);
      first_error.Update(status);
    }
    return first_error;
  }

 private:
  ServerFlags server_flags_;
  std::vector<std::string> handles_;
};

const CommandRegistration<UploadCommand> kUpload(
    "upload", "Store a matrix on a server, and print its handle");
const CommandRegistration<ListCommand> kList("list", "List your stored objects on a server");
const CommandRegistration<DownloadCommand> kDownload("download", "Write a stored matrix to a file");
const CommandRegistration<ReleaseCommand> kRelease("release", "Free stored objects on a server");

}  // namespace
}  // namespace sparsewire::cli
