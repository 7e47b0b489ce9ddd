// An owned TCP socket, and conversions between Address and the kernel's socket addresses.
#pragma once

#include <sys/socket.h>

#include <optional>
#include <utility>

#include "proto/transport/address.h"

namespace sparsewire::wire {

struct SocketAddress {
  // Returns nullopt if `address.host` is not a numeric IPv4 or IPv6 address.
  static std::optional<SocketAddress> FromNumeric(const Address& address);

  sockaddr* data() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&storage); }

  sockaddr_storage storage{};
  socklen_t size = sizeof(storage);
};

// Returns the numeric form of an IPv4 or IPv6 socket address.
Address ToAddress(const sockaddr* address, socklen_t size);

class Socket {
 public:
  // Opens a non-blocking TCP socket. On failure, fd() is -1 and errno is set.
  explicit Socket(int family);
  Socket(Socket&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Socket& operator=(Socket&&) = delete;
  ~Socket();

  int fd() const { return fd_; }

 private:
  int fd_;
};

}  // namespace sparsewire::wire
