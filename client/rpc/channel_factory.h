// Loads a client's credentials, and creates its gRPC channel to each server.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "client/rpc/resolver.h"
#include "sparsewire/client.h"

namespace grpc {
class Channel;
class ChannelCredentials;
}  // namespace grpc

namespace sparsewire::internal {

struct TlsSettings {
  bool is_enabled = false;
  std::string ca_certificates;  // PEM text. Empty selects the system's CAs.
  std::string server_name;      // Empty selects the host of the target.
};

class ChannelFactory {
 public:
  // Reads the credential files in `options`.
  static absl::StatusOr<ChannelFactory> Create(const ClientOptions& options);

  // The channel connects at its first use.
  std::shared_ptr<grpc::Channel> CreateChannel(const ServerAddress& address) const;

  const TlsSettings& tls() const { return tls_; }

 private:
  TlsSettings tls_;
  std::shared_ptr<grpc::ChannelCredentials> credentials_;
};

}  // namespace sparsewire::internal
