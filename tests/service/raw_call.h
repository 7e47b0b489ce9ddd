// RPCs through the generated stub, for requests and behaviour that the client library never
// produces.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "proto/transport/socket.h"
#include "sparsewire/v1/sparsewire.pb.h"

namespace sparsewire {

// Parses Protobuf's text format.
v1::SpGEMMRequest ParseRequest(const std::string& text);

// Calls the unary SpGEMM RPC.
absl::Status CallUnarySpGEMM(const std::string& address, const v1::SpGEMMRequest& request,
                             v1::Reply& reply);

// Calls TimeSpMM, and discards its replies.
absl::Status CallTimeSpMM(const std::string& address, const v1::TimeSpMMRequest& request);

// Sends the serialized `request` to the method at `path`, and stores its one serialized reply.
absl::Status CallMethodByPath(const std::string& address, const std::string& path,
                              const std::string& request, std::string& reply);

// A streaming call on its own connection. It reads nothing before Finish(), and the destructor
// cancels it.
class RawCall {
 public:
  enum class Method : uint8_t { kSpGEMMStream, kEstimate, kAnalyze };

  explicit RawCall(const std::string& address, Method method = Method::kSpGEMMStream);
  ~RawCall();

  bool Write(const v1::SpGEMMRequest& request);
  void WritesDone();

  // Reads the remaining replies, and returns the status. `last_reply` may be null.
  absl::Status Finish(v1::Reply* last_reply = nullptr);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Starts `count` TCP connections to the numeric `address`, and sends nothing on them.
std::vector<wire::Socket> OpenIdleConnections(const std::string& address, int count);

}  // namespace sparsewire
