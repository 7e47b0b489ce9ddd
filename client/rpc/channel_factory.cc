// Builds channel credentials and gRPC channels from ClientOptions.
#include "client/rpc/channel_factory.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <mutex>
#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/base/status.h"
#include "core/runtime/import_table.h"
#include "proto/codec/limits.h"
#include "proto/transport/credentials.h"

namespace sparsewire::internal {
namespace {

constexpr int kInitialReconnectBackoffMilliseconds = 100;

// Less than the total backoff of the default attempts, so that one of them reaches a restarted
// server.
constexpr int kMaxReconnectBackoffMilliseconds = 1000;

constexpr int kConnectTimeoutMilliseconds = 10'000;

bool UsesTls(const ClientOptions& options) {
  return options.tls || !options.tls_ca_file.empty() || !options.tls_cert_file.empty() ||
         !options.tls_key_file.empty() || !options.tls_server_name.empty() ||
         !options.token_file.empty();
}

int GeneratePingJitter() {
  thread_local std::minstd_rand generator;
  return static_cast<int>(generator());
}

// gRPC's bandwidth probe calls rand(), which would change the host program's random sequence. A
// gRPC that is not a shared library cannot be redirected, and works all the same.
void RedirectGrpcRandomNumbers() {
  const ImportRedirect redirect{"rand", reinterpret_cast<void*>(&GeneratePingJitter)};
  RedirectImports("grpc_init", {&redirect, 1}).IgnoreError();
}

}  // namespace

absl::StatusOr<ChannelFactory> ChannelFactory::Create(const ClientOptions& options) {
  static std::once_flag redirect_flag;
  std::call_once(redirect_flag, RedirectGrpcRandomNumbers);
  ChannelFactory factory;
  if (!UsesTls(options)) {
    factory.credentials_ = grpc::InsecureChannelCredentials();
    return factory;
  }
  factory.tls_ = {.is_enabled = true, .server_name = options.tls_server_name};
  ASSIGN_OR_RETURN(factory.tls_.ca_certificates, wire::ReadCertificates(options.tls_ca_file));
  ASSIGN_OR_RETURN(const wire::Identity identity,
                   wire::ReadIdentity(options.tls_cert_file, options.tls_key_file));
  factory.credentials_ = grpc::SslCredentials({.pem_root_certs = factory.tls_.ca_certificates,
                                               .pem_private_key = identity.key,
                                               .pem_cert_chain = identity.certificates});
  if (!options.token_file.empty()) {
    ASSIGN_OR_RETURN(const std::string token, wire::ReadToken(options.token_file));
    factory.credentials_ = grpc::CompositeChannelCredentials(factory.credentials_,
                                                             grpc::AccessTokenCredentials(token));
  }
  return factory;
}

std::shared_ptr<grpc::Channel> ChannelFactory::CreateChannel(const ServerAddress& address) const {
  grpc::ChannelArguments arguments;
  // The channel connects to a numeric address, but verifies the certificate against the name.
  if (tls_.server_name.empty()) {
    arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, address.named.ToString());
  } else {
    arguments.SetSslTargetNameOverride(tls_.server_name);
  }
  // Connect directly, even if the environment sets an HTTP proxy.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // gRPC's own retries would buffer a copy of each upload, and are skipped for large ones.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // Without the bandwidth probe, gRPC 1.51 limits the connection's window to 64 KiB beyond the
  // message that is being read, so each message would take a round trip.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 1);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, kInitialReconnectBackoffMilliseconds);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, kMaxReconnectBackoffMilliseconds);
  // Despite its name, this argument is the timeout of one connection attempt.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMilliseconds);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, wire::kKeepaliveMilliseconds);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, wire::kKeepaliveMilliseconds);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // The target is a URI, so the % before an IPv6 zone is escaped.
  const std::string target =
      absl::StrCat(absl::StrContains(address.numeric.host, ':') ? "ipv6:" : "ipv4:",
                   absl::StrReplaceAll(address.numeric.ToString(), {{"%", "%25"}}));
  return grpc::CreateCustomChannel(target, credentials_, arguments);
}

}  // namespace sparsewire::internal
