// The arguments that define an SpGEMM, shared by the commands multiply and compare.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/flags/files.h"
#include "client/cli/flags/flags.h"
#include "client/cli/flags/server_flags.h"
#include "sparsewire/client.h"

namespace sparsewire::cli {

// Headings in --help: flags that define the result, and flags that select how it is computed.
inline constexpr const char* kOperationGroup = "Operation";
inline constexpr const char* kExecutionGroup = "Execution";

struct SpGEMMRequest {
  RemoteOperands operands;
  SpGEMMOptions options;
  bool reuse_plan = false;  // Run the symbolic phase once, and time only the numeric phase.
};

// Declares the operands, --dtype, --reuse-plan and a flag for each field of SpGEMMOptions.
class ProductFlags {
 public:
  // `omitted_fields` names the fields of SpGEMMOptions that the command sets itself.
  ProductFlags(const Flags& flags, MatrixFiles& files, ServerFlags& server_flags,
               std::vector<std::string> omitted_fields = {});

  // Reads each operand file once, and looks up the stored operands.
  absl::StatusOr<SpGEMMRequest> LoadRequest();

  const SpGEMMOptions& options() const { return options_; }
  bool reuse_plan() const { return reuse_plan_; }

  // Without --dtype, reads integer and pattern files as f64, which every kernel supports.
  void PreferF64() { prefers_f64_ = true; }

 private:
  absl::StatusOr<Operand> LoadOperand(const std::string& argument, bool as_pattern);
  absl::StatusOr<Operand> FindStoredOperand(const std::string& argument, bool as_pattern);

  // Returns nullopt if `argument` is empty.
  absl::StatusOr<std::optional<Operand>> LoadOptionalOperand(const std::string& argument,
                                                             bool as_pattern);

  // Returns whether any operand uses the values of the file `path`, and not only its pattern.
  bool UsesValues(const std::string& path) const;

  MatrixFiles& files_;
  ServerFlags& server_flags_;
  TypeFlag type_flag_;
  std::string a_, b_, third_, mask_, addend_;  // Each is a path, an @HANDLE or empty.
  bool pattern_a_ = false;
  bool pattern_b_ = false;
  bool reuse_plan_ = false;
  bool prefers_f64_ = false;
  SpGEMMOptions options_;
  std::map<std::string, CsrMatrix> matrices_by_path_;
};

}  // namespace sparsewire::cli
