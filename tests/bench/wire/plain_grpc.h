// The reference for RPC overhead: gRPC's generated code with default settings and empty handlers.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "sparsewire/client.h"

namespace sparsewire {

// Prints its port on a line, and serves until it is killed.
void ServePlainGrpc();

class PlainGrpcClient {
 public:
  explicit PlainGrpcClient(const std::string& address);
  ~PlainGrpcClient();

  void CallEmpty();

  // Sends traffic.sent_bytes, then receives traffic.received_bytes, in a unary call or a stream. A
  // stream's bytes are copied to `memory`, or discarded if it is null.
  void TransferBytes(const Traffic& traffic, std::byte* memory = nullptr);

 private:
  struct Stub;
  std::unique_ptr<Stub> stub_;
};

}  // namespace sparsewire
