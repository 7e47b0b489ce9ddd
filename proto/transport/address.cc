// Parses and formats HOST:PORT addresses.
#include "proto/transport/address.h"

#include <netdb.h>
#include <sys/socket.h>

#include <cstdint>
#include <limits>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "proto/transport/socket.h"

namespace sparsewire::wire {

std::string Address::ToString() const {
  return absl::StrContains(host, ':') ? absl::StrCat("[", host, "]:", port)
                                      : absl::StrCat(host, ":", port);
}

bool Address::IsLoopback() const { return host.starts_with("127.") || host == "::1"; }

absl::StatusOr<Address> ParseAddress(absl::string_view text) {
  const size_t colon = text.rfind(':');
  int port = 0;
  if (colon == 0 || colon == absl::string_view::npos ||
      !absl::SimpleAtoi(text.substr(colon + 1), &port) || port < 0 ||
      port > std::numeric_limits<uint16_t>::max()) {
    return InvalidArgument("\"", text, "\" is not HOST:PORT, such as 127.0.0.1:50051");
  }
  return Address{std::string(absl::StripSuffix(absl::StripPrefix(text.substr(0, colon), "["), "]")),
                 port};
}

absl::StatusOr<Address> ResolveListenAddress(absl::string_view text) {
  ASSIGN_OR_RETURN(const Address address, ParseAddress(text));
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* results = nullptr;
  if (const int error = getaddrinfo(address.host.c_str(), nullptr, &hints, &results); error != 0) {
    return InvalidArgument("cannot resolve \"", address.host, "\": ", gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> results_owner(results, freeaddrinfo);
  const addrinfo* selected = results;
  while (selected != nullptr && selected->ai_family != AF_INET) selected = selected->ai_next;
  if (selected == nullptr) selected = results;
  return Address{ToAddress(selected->ai_addr, selected->ai_addrlen).host, address.port};
}

}  // namespace sparsewire::wire
