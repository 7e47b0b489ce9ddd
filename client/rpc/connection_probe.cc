// Diagnoses a connection failure by repeating the TCP connection and the TLS handshake.
#include "client/rpc/connection_probe.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "core/base/status.h"
#include "proto/transport/socket.h"

namespace sparsewire::internal {
namespace {

constexpr std::chrono::seconds kProbeTimeout{2};

constexpr absl::string_view kHttp1Request = "HEAD / HTTP/1.0\r\n\r\n";
constexpr char kHttp1StatusLinePrefix[] = "HTTP/1.";

// A TCP connection whose waits end at the probe's timeout.
class ProbeSocket {
 public:
  ProbeSocket(const wire::SocketAddress& address, CallMonitor& monitor)
      : address_(address), socket_(address.storage.ss_family), monitor_(monitor) {}

  // Returns 0 or an errno value.
  absl::StatusOr<int> Connect() {
    if (connect(socket_.fd(), address_.data(), address_.size) == 0) return 0;
    int error = errno;
    if (error != EINPROGRESS) return error;
    ASSIGN_OR_RETURN(const bool is_ready, WaitForEvent(POLLOUT));
    if (!is_ready) return ETIMEDOUT;
    socklen_t size = sizeof(error);
    getsockopt(socket_.fd(), SOL_SOCKET, SO_ERROR, &error, &size);
    return error;
  }

  // Sends `request`, which must fit in the socket's buffer, and returns the next bytes received.
  // Returns "" on timeout or disconnection.
  absl::StatusOr<std::string> SendAndReceive(absl::string_view request) {
    send(socket_.fd(), request.data(), request.size(), MSG_NOSIGNAL);
    RETURN_IF_ERROR(WaitForEvent(POLLIN).status());
    std::array<char, 4096> buffer{};
    const ssize_t size = recv(socket_.fd(), buffer.data(), buffer.size(), 0);
    return std::string(buffer.data(), size > 0 ? size : 0);
  }

 private:
  absl::StatusOr<bool> WaitForEvent(short event) {
    pollfd descriptor{.fd = socket_.fd(), .events = event};
    return monitor_.WaitForDescriptors({&descriptor, 1}, end_time_);
  }

  const wire::SocketAddress address_;
  const wire::Socket socket_;
  CallMonitor& monitor_;
  const CallMonitor::TimePoint end_time_ = CallMonitor::Clock::now() + kProbeTimeout;
};

void LoadTrustedCertificates(const std::string& pem_text, SSL_CTX* context) {
  if (pem_text.empty()) SSL_CTX_set_default_verify_paths(context);
  const std::unique_ptr<BIO, decltype(&BIO_free)> source(
      BIO_new_mem_buf(pem_text.data(), static_cast<int>(pem_text.size())), BIO_free);
  while (X509* certificate = PEM_read_bio_X509(source.get(), nullptr, nullptr, nullptr)) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate);
    X509_free(certificate);
  }
}

ProbeResult ClassifyHandshakeFailure(const SSL* session) {
  switch (SSL_get_verify_result(session)) {
    case X509_V_OK:
      return ProbeResult::kTlsHandshakeFailed;
    case X509_V_ERR_CERT_NOT_YET_VALID:
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return ProbeResult::kCertificateDatesInvalid;
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
      return ProbeResult::kCertificateNameMismatch;
    default:
      return ProbeResult::kCertificateUntrusted;
  }
}

absl::StatusOr<ProbeResult> ProbeTls(const std::string& server_name,
                                     const std::string& ca_certificates, ProbeSocket& socket) {
  const absl::Cleanup clear_openssl_errors = [] { ERR_clear_error(); };
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_client_method()),
                                                                  SSL_CTX_free);
  const std::unique_ptr<SSL, decltype(&SSL_free)> session(SSL_new(context.get()), SSL_free);
  if (session == nullptr) return ProbeResult::kInconclusive;
  LoadTrustedCertificates(ca_certificates, context.get());
  SSL_set_verify(session.get(), SSL_VERIFY_PEER, nullptr);
  SSL_set1_host(session.get(), server_name.c_str());  // Also accepts an IP address.
  SSL_set_tlsext_host_name(session.get(), server_name.c_str());
  // OpenSSL's socket BIO could raise SIGPIPE in the host process, so it uses memory buffers.
  BIO* const input = BIO_new(BIO_s_mem());
  BIO* const output = BIO_new(BIO_s_mem());
  SSL_set_bio(session.get(), input, output);

  for (bool is_first_reply = true;; is_first_reply = false) {
    ERR_clear_error();
    const int result = SSL_connect(session.get());
    if (result == 1) return ProbeResult::kInconclusive;
    if (SSL_get_error(session.get(), result) != SSL_ERROR_WANT_READ) {
      return ClassifyHandshakeFailure(session.get());
    }
    std::string request(BIO_ctrl_pending(output), '\0');
    BIO_read(output, request.data(), static_cast<int>(request.size()));
    ASSIGN_OR_RETURN(const std::string reply, socket.SendAndReceive(request));
    if (reply.empty()) return ProbeResult::kInconclusive;
    if (is_first_reply && reply.starts_with(kHttp1StatusLinePrefix)) {
      return ProbeResult::kHttp1Server;
    }
    BIO_write(input, reply.data(), static_cast<int>(reply.size()));
  }
}

}  // namespace

absl::StatusOr<ProbeResult> ProbeConnection(const ServerAddress& address, const TlsSettings& tls,
                                            CallMonitor& monitor) {
  const auto socket_address = wire::SocketAddress::FromNumeric(address.numeric);
  if (!socket_address) return ProbeResult::kInconclusive;
  ProbeSocket socket(*socket_address, monitor);
  ASSIGN_OR_RETURN(const int error, socket.Connect());
  if (error == ECONNREFUSED) return ProbeResult::kConnectionRefused;
  if (error != 0) return ProbeResult::kInconclusive;
  if (tls.is_enabled) {
    return ProbeTls(tls.server_name.empty() ? address.named.host : tls.server_name,
                    tls.ca_certificates, socket);
  }
  ASSIGN_OR_RETURN(const std::string reply, socket.SendAndReceive(kHttp1Request));
  return reply.starts_with(kHttp1StatusLinePrefix) ? ProbeResult::kHttp1Server
                                                   : ProbeResult::kInconclusive;
}

}  // namespace sparsewire::internal
