// Finds out why gRPC could not connect to a server.
//
// gRPC reports every connection and TLS failure as UNAVAILABLE, with the cause only in free text.
// The probe repeats the connection attempt, and reads the cause from errno and OpenSSL's
// verification result. It sends no credentials.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "client/rpc/call_monitor.h"
#include "client/rpc/channel_factory.h"
#include "client/rpc/resolver.h"

namespace sparsewire::internal {

enum class ProbeResult : uint8_t {
  kInconclusive,  // The probe succeeded, timed out or was disconnected.
  kConnectionRefused,
  kHttp1Server,
  kTlsHandshakeFailed,
  kCertificateUntrusted,
  kCertificateDatesInvalid,
  kCertificateNameMismatch,
};

// Returns a non-OK status only if the progress callback of `monitor` cancels the call.
absl::StatusOr<ProbeResult> ProbeConnection(const ServerAddress& address, const TlsSettings& tls,
                                            CallMonitor& monitor);

}  // namespace sparsewire::internal
