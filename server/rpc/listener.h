// The listening socket of the RPC port, and the thread that accepts its connections.
//
// gRPC 1.51's own listener stops accepting permanently once accept() fails with EMFILE
// (grpc/grpc#20418), so the server accepts connections itself and passes them to gRPC.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <thread>

#include "absl/status/statusor.h"
#include "proto/transport/address.h"
#include "proto/transport/socket.h"

namespace sparsewire::server {

class Listener {
 public:
  // Takes ownership of the non-blocking socket `connection_fd`.
  using ConnectionHandler = std::function<void(int listener_fd, int connection_fd)>;

  // Binds the numeric `address`. A wildcard address accepts both IPv4 and IPv6.
  static absl::StatusOr<std::unique_ptr<Listener>> Bind(const wire::Address& address);

  Listener(wire::Socket socket, wire::Address address);
  ~Listener() { Stop(); }

  // The address with the port that was bound.
  const wire::Address& address() const { return address_; }

  // Calls `handler` on a new thread for each connection, until Stop().
  void Start(ConnectionHandler handler);
  void Stop();

 private:
  void AcceptConnections(const std::stop_token& stop, const ConnectionHandler& handler) const;

  wire::Socket socket_;
  wire::Address address_;
  std::jthread thread_;
};

}  // namespace sparsewire::server
