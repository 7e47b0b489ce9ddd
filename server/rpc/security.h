// The server's TLS credentials, and authentication by client certificate and bearer token.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "proto/transport/address.h"
#include "server/config.h"

namespace grpc {
class ServerContext;
class ServerCredentials;
}  // namespace grpc

namespace sparsewire::server {

class Security {
 public:
  // Reads the credential files in `config`. Rejects a non-loopback `address` without
  // authentication, unless `config.insecure` is set.
  static absl::StatusOr<Security> Load(const Config& config, const wire::Address& address);

  const std::shared_ptr<grpc::ServerCredentials>& credentials() const { return credentials_; }

  // Called for each RPC of the Sparsewire service. The health and reflection services expose no
  // data, and are not authenticated.
  absl::Status Authenticate(const grpc::ServerContext& context) const;

 private:
  std::shared_ptr<grpc::ServerCredentials> credentials_;
  bool requires_certificate_ = false;
  std::string token_;  // Empty if no token is required.
};

}  // namespace sparsewire::server
