// Opens and closes sockets, and converts numeric socket addresses.
#include "proto/transport/socket.h"

#include <netdb.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <string>

namespace sparsewire::wire {

std::optional<SocketAddress> SocketAddress::FromNumeric(const Address& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* parsed = nullptr;
  const std::string port = std::to_string(address.port);
  if (getaddrinfo(address.host.c_str(), port.c_str(), &hints, &parsed) != 0) return std::nullopt;
  SocketAddress result{.size = parsed->ai_addrlen};
  std::memcpy(&result.storage, parsed->ai_addr, parsed->ai_addrlen);
  freeaddrinfo(parsed);
  return result;
}

Address ToAddress(const sockaddr* address, socklen_t size) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), std::atoi(port.data())};
}

Socket::Socket(int family) : fd_(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {}

Socket::~Socket() {
  if (fd_ >= 0) close(fd_);
}

}  // namespace sparsewire::wire
