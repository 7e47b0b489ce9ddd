// Implements Negotiation on the metadata of proto/transport/metadata.h.
#include "client/rpc/negotiation.h"

#include <optional>

#include "absl/strings/str_cat.h"
#include "proto/transport/metadata.h"

namespace sparsewire::internal {

bool IsReplyOfOldServer(const Attempt& attempt, const absl::Status& status) {
  return !attempt.is_cancelled() && (status.ok() || absl::IsInvalidArgument(status)) &&
         !attempt.FindTrailer(wire::kLinkKey);
}

absl::Status MakeOldServerError(absl::string_view feature) {
  return absl::FailedPreconditionError(
      absl::StrCat("the server does not support ", feature, "; upgrade the server"));
}

Negotiation::Negotiation(const wire::Address& address)
    : loopback_port_(address.IsLoopback() ? std::to_string(address.port) : ""),
      is_local_link_(address.IsLoopback()) {}

void Negotiation::PrepareAttempt(Attempt& attempt, Compression mode) const {
  attempt.AddHeader(wire::kCompressionKey, Name(mode));
  if (!loopback_port_.empty()) attempt.AddHeader(wire::kLoopbackPortKey, loopback_port_);
  if (has_extensions_) attempt.EnableExtensions({mode, is_local_link_});
}

bool Negotiation::RecordReply(const Attempt& attempt, const absl::Status& status) {
  if (attempt.is_cancelled()) return false;
  if (const std::optional<std::string> link = attempt.FindTrailer(wire::kLinkKey)) {
    is_local_link_ = *link == wire::kLocalLink;
    has_extensions_ = true;
    return false;
  }
  if (!IsReplyOfOldServer(attempt, status) && !absl::IsUnimplemented(status)) return false;
  has_extensions_ = false;
  return !status.ok() && attempt.has_extensions();
}

}  // namespace sparsewire::internal
