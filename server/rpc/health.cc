// Implements the client of --check-health and the notification of systemd.
#include "server/rpc/health.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/security/tls_certificate_provider.h>
#include <grpcpp/security/tls_credentials_options.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <memory>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "proto/transport/address.h"
#include "proto/transport/credentials.h"

namespace sparsewire::server {
namespace {

using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;

constexpr std::chrono::seconds kTimeout{5};

// The health check does not verify the server's certificate: it sends no secret, and connects to a
// local address that the certificate need not list. gRPC nevertheless requires a root certificate.
absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> MakeProbeCredentials(
    const Config& config) {
  namespace tls = grpc::experimental;
  if (config.tls_cert.empty()) return grpc::InsecureChannelCredentials();
  ASSIGN_OR_RETURN(const std::string root, wire::ReadCertificates(config.tls_cert));
  tls::TlsChannelCredentialsOptions options;
  options.set_certificate_provider(std::make_shared<tls::StaticDataCertificateProvider>(root));
  options.watch_root_certs();
  options.set_verify_server_certs(false);
  options.set_certificate_verifier(std::make_shared<tls::NoOpCertificateVerifier>());
  options.set_check_call_host(false);
  return tls::TlsCredentials(options);
}

}  // namespace

// This is the protocol of sd_notify(), which the image has no library for.
void NotifySystemdReady() {
  constexpr absl::string_view kMessage = "READY=1";
  const absl::string_view path = absl::NullSafeStringView(std::getenv("NOTIFY_SOCKET"));
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof(address.sun_path)) return;
  path.copy(address.sun_path, path.size());
  if (path[0] == '@') address.sun_path[0] = '\0';  // The abstract namespace.
  const int descriptor = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (descriptor < 0) return;
  sendto(descriptor, kMessage.data(), kMessage.size(), 0, reinterpret_cast<sockaddr*>(&address),
         offsetof(sockaddr_un, sun_path) + path.size());
  close(descriptor);
}

absl::Status CheckHealth(const Config& config) {
  ASSIGN_OR_RETURN(wire::Address listen, wire::ResolveListenAddress(config.listen));
  ASSIGN_OR_RETURN(const auto credentials, MakeProbeCredentials(config));
  // A wildcard listener accepts both IPv4 and IPv6.
  if (listen.IsWildcard()) listen.host = "127.0.0.1";
  const std::string address = listen.ToString();
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const auto stub =
      grpc::health::v1::Health::NewStub(grpc::CreateCustomChannel(address, credentials, arguments));

  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kTimeout);
  HealthCheckResponse response;
  const grpc::Status status = stub->Check(&context, HealthCheckRequest(), &response);
  if (!status.ok()) {
    return absl::UnavailableError(
        absl::StrCat("no answer from ", address, ": ", status.error_message()));
  }
  if (response.status() == HealthCheckResponse::SERVING) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat(address, " is ", HealthCheckResponse::ServingStatus_Name(response.status())));
}

}  // namespace sparsewire::server
