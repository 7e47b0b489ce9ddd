// The flags that connect a command to a server, and the @HANDLE syntax of stored matrices.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/cli/flags/flags.h"
#include "client/cli/interrupts.h"
#include "client/cli/output/progress.h"
#include "sparsewire/client.h"

namespace sparsewire::cli {

// Declares --server, --timeout and the TLS and token flags, and owns the command's Client.
class ServerFlags {
 public:
  explicit ServerFlags(const Flags& flags);
  ServerFlags(const ServerFlags&) = delete;
  ServerFlags& operator=(const ServerFlags&) = delete;

  const Flag& address_flag() const { return address_flag_; }

  // Sets ClientOptions::owner to this user's persistent secret for the address, and creates the
  // secret on first use. Commands that store or list objects call this before GetClient().
  absl::Status LoadOwnerSecret();

  // For commands that store only temporary objects. The secret only lets `list` show the objects of
  // a killed command, so a failure to store it is ignored.
  void LoadOwnerSecretIfPossible();

  // Creates the client on the first call.
  absl::StatusOr<Client> GetClient();

  // Returns options with the timeout of --timeout, under which an interrupt cancels the call.
  CallOptions MakeCallOptions(ProgressCallback on_progress = nullptr);

  // Looks up the stored matrix that an @HANDLE argument refers to.
  absl::StatusOr<StoredMatrix> FindMatrix(const std::string& argument);

 protected:
  void UseSingleServer() { options_.single_server = true; }

 private:
  std::string address_;
  ClientOptions options_;
  double timeout_seconds_ = 0;
  Flag address_flag_;
  // Set from the first RPC on, when the server may hold objects that an interrupt must release.
  std::optional<InterruptCleanupScope> cleanup_scope_;
  std::optional<Client> client_;
};

// Returns whether a matrix argument is an @HANDLE and not a file path.
bool IsHandleArgument(const std::string& argument);

// Returns the handle in `argument`, whose leading @ is optional.
std::string ParseHandleArgument(const std::string& argument);

// Returns the @HANDLE argument that refers to `object`.
std::string FormatHandleArgument(const RemoteObject& object);

// Returns the error for flags that request another type than `matrix` is stored with.
absl::Status MakeStoredTypeError(const StoredMatrix& matrix, ValueType requested_type);

}  // namespace sparsewire::cli
