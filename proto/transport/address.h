// Parses and formats HOST:PORT addresses, for the server's listeners and the client's targets.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace sparsewire::wire {

struct Address {
  // Returns "HOST:PORT", or "[HOST]:PORT" for an IPv6 host.
  std::string ToString() const;

  // For these, `host` must be numeric.
  bool IsLoopback() const;
  bool IsWildcard() const { return host == "0.0.0.0" || host == "::"; }

  bool operator==(const Address&) const = default;

  std::string host;  // Without brackets.
  int port = 0;
};

// Parses "HOST:PORT" or "[HOST]:PORT", with a port from 0 to 65535.
absl::StatusOr<Address> ParseAddress(absl::string_view text);

// Parses `text` and makes its host numeric, so that the address which the server checks is the one
// that it binds. A name resolves to its first IPv4 address, or to its first address if it has none.
absl::StatusOr<Address> ResolveListenAddress(absl::string_view text);

}  // namespace sparsewire::wire
