// Implements ServerFlags, including the storage of owner secrets.
#include "client/cli/flags/server_flags.h"

#include <cstdlib>
#include <filesystem>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "proto/transport/credentials.h"
#include "sparsewire/client_fields.h"

namespace sparsewire::cli {
namespace {

namespace fs = std::filesystem;

// Follows the XDG Base Directory Specification, which ignores relative paths.
absl::StatusOr<fs::path> GetStateDirectory() {
  const char* state_home = std::getenv("XDG_STATE_HOME");
  if (state_home != nullptr && *state_home == '/') return fs::path(state_home) / "sparsewire";
  const char* home = std::getenv("HOME");
  if (home != nullptr && *home == '/') return fs::path(home) / ".local/state/sparsewire";
  return absl::FailedPreconditionError(
      "cannot store the owner secret: neither XDG_STATE_HOME nor HOME is an absolute path");
}

// Each address has its own secret, so that one server cannot list the objects on another. The
// secret is stored as the target of a symbolic link in a private directory. Creating a link is
// atomic and never replaces one, so concurrent first runs agree on the secret.
absl::StatusOr<std::string> GetOrCreateOwnerSecret(const std::string& address) {
  ASSIGN_OR_RETURN(const fs::path directory, GetStateDirectory());
  std::string secret = wire::GenerateSecret();
  const fs::path link = directory / absl::StrCat("owner-", absl::WebSafeBase64Escape(address));
  std::error_code error;
  fs::create_directories(directory, error);
  if (!error) fs::permissions(directory, fs::perms::owner_all, error);
  if (!error) fs::create_symlink(secret, link, error);
  if (!error || error == std::errc::file_exists) secret = fs::read_symlink(link, error);
  if (!error) return secret;
  return absl::ErrnoToStatus(error.value(),
                             "cannot store the owner secret in " + directory.string());
}

}  // namespace

ServerFlags::ServerFlags(const Flags& flags) {
  const Flags group = flags.WithGroup("Server");
  address_flag_ = group.AddString("--server", address_, "HOST:PORT", "The server's address");
  group.AddNumber("--timeout", timeout_seconds_, "The timeout of each call, in seconds")
      .SetMinimum(0)
      .RequireFlag(address_flag_);
  for (const Flag& flag :
       group.AddFields(options_, {"owner", "max_attempts", "max_result_bytes", "single_server"})) {
    flag.RequireFlag(address_flag_);
  }
}

absl::Status ServerFlags::LoadOwnerSecret() {
  ASSIGN_OR_RETURN(options_.owner, GetOrCreateOwnerSecret(address_));
  return absl::OkStatus();
}

void ServerFlags::LoadOwnerSecretIfPossible() {
  if (address_flag_.is_given()) LoadOwnerSecret().IgnoreError();
}

absl::StatusOr<Client> ServerFlags::GetClient() {
  if (!address_flag_.is_given()) return InvalidArgument("an @HANDLE argument requires --server");
  if (!client_) {
    ASSIGN_OR_RETURN(client_, Client::Connect(address_, options_));
  }
  return *client_;
}

CallOptions ServerFlags::MakeCallOptions(ProgressCallback on_progress) {
  if (client_ && !cleanup_scope_) cleanup_scope_.emplace();
  if (!on_progress) on_progress = [](double /*progress_fraction*/) { return CheckInterrupted(); };
  return {timeout_seconds_, std::move(on_progress)};
}

absl::StatusOr<StoredMatrix> ServerFlags::FindMatrix(const std::string& argument) {
  ASSIGN_OR_RETURN(const Client client, GetClient());
  return client.Find(ParseHandleArgument(argument), MakeCallOptions());
}

bool IsHandleArgument(const std::string& argument) { return argument.starts_with('@'); }

std::string ParseHandleArgument(const std::string& argument) {
  return argument.substr(IsHandleArgument(argument) ? 1 : 0);
}

std::string FormatHandleArgument(const RemoteObject& object) { return "@" + object.handle(); }

absl::Status MakeStoredTypeError(const StoredMatrix& matrix, ValueType requested_type) {
  return InvalidArgument(FormatHandleArgument(matrix), " is stored as ", Name(matrix.shape().type),
                         "; upload it again with --dtype ", Name(requested_type));
}

}  // namespace sparsewire::cli
