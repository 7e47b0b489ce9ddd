// Machine-readable reasons of errors, for programs that need more detail than the status code.
// docs/troubleshooting.md lists each reason with its code.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "absl/strings/string_view.h"

namespace sparsewire {

// Reasons are strings, so that a client can report one that only a newer server defines.
namespace error_reason {

// Sent by the server.
inline constexpr char kStarting[] = "STARTING";
inline constexpr char kShuttingDown[] = "SHUTTING_DOWN";
inline constexpr char kTooManyCalls[] = "TOO_MANY_CALLS";
inline constexpr char kQueueFull[] = "QUEUE_FULL";
inline constexpr char kQueueTimeout[] = "QUEUE_TIMEOUT";
inline constexpr char kMemoryContention[] = "MEMORY_CONTENTION";
inline constexpr char kMemoryLimitExceeded[] = "MEMORY_LIMIT_EXCEEDED";
inline constexpr char kStoreFull[] = "STORE_FULL";
inline constexpr char kOutOfMemory[] = "OUT_OF_MEMORY";
inline constexpr char kRequestTooLarge[] = "REQUEST_TOO_LARGE";
inline constexpr char kResultTooLarge[] = "RESULT_TOO_LARGE";
inline constexpr char kHandleReleased[] = "HANDLE_RELEASED";
inline constexpr char kHandleFromOtherServer[] = "HANDLE_FROM_OTHER_SERVER";
inline constexpr char kTuningInProgress[] = "TUNING_IN_PROGRESS";
inline constexpr char kTokenMissing[] = "TOKEN_MISSING";
inline constexpr char kTokenInvalid[] = "TOKEN_INVALID";
inline constexpr char kClientCertificateMissing[] = "CLIENT_CERTIFICATE_MISSING";

// Returned by Backend::kCuda, in process or on a server.
inline constexpr char kDeviceUnavailable[] = "DEVICE_UNAVAILABLE";
inline constexpr char kDeviceFailed[] = "DEVICE_FAILED";

// Determined by the client.
inline constexpr char kNameNotResolved[] = "NAME_NOT_RESOLVED";
inline constexpr char kConnectionRefused[] = "CONNECTION_REFUSED";
inline constexpr char kConnectionFailed[] = "CONNECTION_FAILED";
inline constexpr char kConnectionLost[] = "CONNECTION_LOST";
inline constexpr char kWrongProtocol[] = "WRONG_PROTOCOL";
inline constexpr char kTlsHandshakeFailed[] = "TLS_HANDSHAKE_FAILED";
inline constexpr char kCertificateUntrusted[] = "CERTIFICATE_UNTRUSTED";
inline constexpr char kCertificateDatesInvalid[] = "CERTIFICATE_DATES_INVALID";
inline constexpr char kCertificateNameMismatch[] = "CERTIFICATE_NAME_MISMATCH";
inline constexpr char kCancelledByServer[] = "CANCELLED_BY_SERVER";
inline constexpr char kClientClosed[] = "CLIENT_CLOSED";

}  // namespace error_reason

// The key of the absl::Status payload, and of the gRPC trailer, that holds the reason.
inline constexpr char kErrorReasonKey[] = "sparsewire-reason";

// Returns one of the reasons above. An error without one returns the name of its status code, such
// as "INVALID_ARGUMENT".
inline std::string GetErrorReason(const absl::Status& status) {
  const auto reason = status.GetPayload(kErrorReasonKey);
  return reason ? std::string(*reason) : absl::StatusCodeToString(status.code());
}

// Returns `error` with its reason set to `reason`.
inline absl::Status WithErrorReason(absl::string_view reason, absl::Status error) {
  if (reason != GetErrorReason(error)) error.SetPayload(kErrorReasonKey, absl::Cord(reason));
  return error;
}

// Returns `error` with another message, and with its code, reason and other payloads.
inline absl::Status WithErrorMessage(const absl::Status& error, absl::string_view message) {
  absl::Status result(error.code(), message);
  error.ForEachPayload(
      [&](absl::string_view key, const absl::Cord& value) { result.SetPayload(key, value); });
  return result;
}

}  // namespace sparsewire
