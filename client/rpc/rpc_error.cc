// Converts a failed attempt to an error with a reason, and decides whether it is retryable.
#include "client/rpc/rpc_error.h"

#include <grpcpp/channel.h>

#include <chrono>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/rpc/connection_probe.h"
#include "core/base/status.h"
#include "sparsewire/error_reason.h"

namespace sparsewire::internal {
namespace {

using enum absl::StatusCode;

// A channel's state may change slightly after the calls on its connection have failed.
constexpr std::chrono::milliseconds kStateChangeDelay{40};

struct Diagnosis {
  absl::StatusCode code;
  const char* reason;   // Null selects the name of `code`.
  const char* message;  // $0 stands for the server's address.
  bool is_retryable = false;
};

constexpr Diagnosis kConnectionLost{
    kUnavailable, error_reason::kConnectionLost,
    "the connection to $0 was lost: check that the server is still running", true};

Diagnosis DescribeProbeResult(ProbeResult result, bool uses_tls) {
  switch (result) {
    case ProbeResult::kInconclusive:
      return {kUnavailable, error_reason::kConnectionFailed,
              uses_tls ? "cannot connect to $0: check the address, that the server's CA signed "
                         "this client's certificate, and that the server's clock is within that "
                         "certificate's validity period"
                       : "cannot connect to $0: check the address, and if the server uses TLS, "
                         "give the client its CA file",
              true};
    case ProbeResult::kConnectionRefused:
      return {kUnavailable, error_reason::kConnectionRefused,
              "nothing listens at $0: start sparsewire-server there, with a --listen address that "
              "this machine can reach",
              true};
    case ProbeResult::kHttp1Server:
      return {kUnavailable, error_reason::kWrongProtocol,
              "$0 is a web server, perhaps the metrics port: connect to the --listen port"};
    case ProbeResult::kTlsHandshakeFailed:
      return {kUnauthenticated, error_reason::kTlsHandshakeFailed,
              "the TLS handshake with $0 failed: check that the server uses TLS"};
    case ProbeResult::kCertificateUntrusted:
      return {kUnauthenticated, error_reason::kCertificateUntrusted,
              "the TLS handshake with $0 failed because its certificate is not trusted: give the "
              "client the CA file that signed it"};
    case ProbeResult::kCertificateDatesInvalid:
      return {kUnauthenticated, error_reason::kCertificateDatesInvalid,
              "the TLS handshake with $0 failed because its certificate has expired or is not yet "
              "valid: check this machine's clock, or create a new certificate"};
    case ProbeResult::kCertificateNameMismatch:
      return {kUnauthenticated, error_reason::kCertificateNameMismatch,
              "the certificate of $0 is for another name: connect to an address that it lists, or "
              "create one for this address with deploy/make-certs"};
  }
  std::unreachable();
}

ClassifiedError ApplyDiagnosis(const Diagnosis& diagnosis, const FailedAttempt& failure) {
  const auto& [numeric, named] = failure.server->address();
  std::string server_name = named.ToString();
  if (numeric != named) absl::StrAppend(&server_name, " (", numeric.host, ")");
  std::string message = absl::StrReplaceAll(diagnosis.message, {{"$0", server_name}});
  if (!failure.status.message().empty()) {
    absl::StrAppend(&message, " (", failure.status.message(), ")");
  }
  absl::Status status(diagnosis.code, message);
  if (diagnosis.reason != nullptr) status = WithErrorReason(diagnosis.reason, status);
  return {status, diagnosis.is_retryable};
}

absl::StatusOr<ClassifiedError> ClassifyUnavailable(const FailedAttempt& failure,
                                                    const TlsSettings& tls, CallMonitor& monitor) {
  if (failure.server->IsUnreachable() && !failure.has_received_message) {
    ASSIGN_OR_RETURN(const ProbeResult result,
                     ProbeConnection(failure.server->address(), tls, monitor));
    return ApplyDiagnosis(DescribeProbeResult(result, tls.is_enabled), failure);
  }
  if (failure.server->channel()->WaitForStateChange(
          GRPC_CHANNEL_READY, CallMonitor::Clock::now() + kStateChangeDelay)) {
    return ApplyDiagnosis(kConnectionLost, failure);
  }
  // The connection is intact, so a version 0.1 server or a proxy sent the error.
  return ClassifiedError{failure.status, true};
}

}  // namespace

bool ShouldFailOver(const FailedAttempt& failure, bool is_pinned_call) {
  const absl::StatusCode code = failure.status.code();
  if (failure.has_reason_trailer) {
    const std::string reason = GetErrorReason(failure.status);
    return reason == error_reason::kStarting || reason == error_reason::kShuttingDown ||
           reason == error_reason::kHandleFromOtherServer ||
           (code == kUnavailable && !is_pinned_call);
  }
  if (!is_pinned_call) return code == kUnavailable || code == kCancelled || code == kUnknown;
  return code == kNotFound || (code == kUnavailable && failure.server->IsUnreachable());
}

absl::StatusOr<ClassifiedError> ClassifyRpcError(const FailedAttempt& failure,
                                                 const TlsSettings& tls, CallMonitor& monitor) {
  const absl::Status& status = failure.status;
  if (failure.has_reason_trailer) return ClassifiedError{status, absl::IsUnavailable(status)};
  switch (status.code()) {
    case kUnavailable:
      return ClassifyUnavailable(failure, tls, monitor);
    case kUnknown:  // gRPC's code for a stream that ended without a status.
      return ApplyDiagnosis(kConnectionLost, failure);
    case kResourceExhausted:
      // A server of release 0.1 returns this code if a burst of calls has used up its threads.
      return ClassifiedError{status, !failure.has_received_message};
    case kDeadlineExceeded:
      return ApplyDiagnosis(
          {kDeadlineExceeded, nullptr, "$0 did not finish within the call's timeout"}, failure);
    case kCancelled:
      // gRPC cancels the calls that arrive while the server closes its connections.
      return ApplyDiagnosis(
          {kCancelled, error_reason::kCancelledByServer,
           "$0 cancelled the call: it shut down, or this client exceeded its --stall-timeout",
           true},
          failure);
    case kUnimplemented:
      return ApplyDiagnosis({kUnimplemented, error_reason::kWrongProtocol,
                             "$0 is not a sparsewire server, or its version lacks this feature"},
                            failure);
    default:
      return ClassifiedError{status};
  }
}

}  // namespace sparsewire::internal
