// Loads the server's TLS credentials, and authenticates calls.
#include "server/rpc/security.h"

#include <grpc/grpc_security_constants.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_context.h>
#include <openssl/crypto.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "proto/transport/credentials.h"
#include "sparsewire/error_reason.h"

namespace sparsewire::server {
namespace {

constexpr absl::string_view kBearerPrefix = "Bearer ";

absl::Status CheckSecurityFlags(const Config& config, const wire::Address& address) {
  if (config.tls_cert.empty() != config.tls_key.empty()) {
    return InvalidArgument("--tls-cert and --tls-key must be given together");
  }
  const bool has_authentication = !config.token_file.empty() || !config.tls_client_ca.empty();
  if (has_authentication && config.tls_cert.empty()) {
    return InvalidArgument(
        "--token-file and --tls-client-ca need TLS: give --tls-cert and --tls-key, which "
        "deploy/make-certs creates");
  }
  if (!has_authentication && !address.IsLoopback() && !config.insecure) {
    return InvalidArgument("anyone who can reach ", address.ToString(),
                           " could use this server: give --token-file or --tls-client-ca "
                           "(deploy/make-certs creates the "
                           "files), or --insecure on a network that you trust");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> LoadCredentials(const Config& config) {
  ASSIGN_OR_RETURN(const wire::Identity identity,
                   wire::ReadIdentity(config.tls_cert, config.tls_key));
  if (config.tls_cert.empty()) return grpc::InsecureServerCredentials();
  // The handshake verifies a client certificate but does not require one, so that health checks
  // work without it. Authenticate() requires it.
  grpc::SslServerCredentialsOptions options(config.tls_client_ca.empty()
                                                ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                                : GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_key_cert_pairs = {{identity.key, identity.certificates}};
  ASSIGN_OR_RETURN(options.pem_root_certs, wire::ReadCertificates(config.tls_client_ca));
  return grpc::SslServerCredentials(options);
}

absl::Status CheckToken(const grpc::ServerContext& context, const std::string& token) {
  const auto header = context.client_metadata().find("authorization");
  if (header == context.client_metadata().end()) {
    return WithErrorReason(
        error_reason::kTokenMissing,
        absl::UnauthenticatedError("the server needs a token: give the client its token file"));
  }
  const absl::string_view header_value(header->second.data(), header->second.size());
  if (header_value.size() == kBearerPrefix.size() + token.size() &&
      absl::StartsWithIgnoreCase(header_value, kBearerPrefix) &&
      CRYPTO_memcmp(header_value.data() + kBearerPrefix.size(), token.data(), token.size()) == 0) {
    return absl::OkStatus();
  }
  return WithErrorReason(
      error_reason::kTokenInvalid,
      absl::UnauthenticatedError("the token is not the one in the server's --token-file"));
}

}  // namespace

absl::StatusOr<Security> Security::Load(const Config& config, const wire::Address& address) {
  RETURN_IF_ERROR(CheckSecurityFlags(config, address));
  Security security;
  ASSIGN_OR_RETURN(security.credentials_, LoadCredentials(config));
  security.requires_certificate_ = !config.tls_client_ca.empty();
  if (!config.token_file.empty()) {
    ASSIGN_OR_RETURN(security.token_, wire::ReadToken(config.token_file));
  }
  return security;
}

absl::Status Security::Authenticate(const grpc::ServerContext& context) const {
  if (requires_certificate_ &&
      context.auth_context()->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME).empty()) {
    return WithErrorReason(
        error_reason::kClientCertificateMissing,
        absl::UnauthenticatedError(
            "the server needs a client certificate: give the client one signed by the server's "
            "--tls-client-ca, and its key"));
  }
  return token_.empty() ? absl::OkStatus() : CheckToken(context, token_);
}

}  // namespace sparsewire::server
