// One attempt of an RPC. Its methods block like gRPC's synchronous API, but run
// CallOptions::on_progress on the calling thread while they wait.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "client/rpc/call_monitor.h"
#include "proto/codec/compression_policy.h"
#include "proto/transport/address.h"
#include "sparsewire/client.h"

namespace google::protobuf {
class MessageLite;
}  // namespace google::protobuf

namespace grpc {
class ByteBuffer;
class Channel;
}  // namespace grpc

namespace sparsewire::internal {

// Call either CallUnary(), or Start(), Write(), Read() and Finish() in that order. The destructor
// cancels an unfinished RPC.
class Attempt {
 public:
  using Message = google::protobuf::MessageLite;

  // `server_address` is the numeric address of `channel`, and must outlive the attempt.
  Attempt(const std::shared_ptr<grpc::Channel>& channel, const wire::Address& server_address,
          CallMonitor& monitor);
  ~Attempt();

  // Must be called before the RPC starts.
  void AddHeader(const char* key, const std::string& value);

  // Whether the request may use the extensions that Negotiation describes, and if so, how it is
  // compressed.
  void EnableExtensions(const wire::CompressionPolicy& policy) {
    has_extensions_ = true;
    compression_ = policy;
  }
  bool has_extensions() const { return has_extensions_; }
  wire::CompressionPolicy& compression() { return compression_; }

  // Must be called after the RPC has ended.
  std::optional<std::string> FindTrailer(const char* key) const;

  absl::Status CallUnary(const char* method, const Message& request, Message& reply);

  void Start(const char* method);

  // Write() and Read() return false once the RPC has ended; Finish() then returns its status.
  bool Write(const grpc::ByteBuffer& bytes, bool last);

  // `try_consume` receives the serialized message first. If it returns true, parsing is skipped and
  // `message` is left empty.
  bool Read(Message& message, absl::FunctionRef<bool(grpc::ByteBuffer& bytes)> try_consume);

  absl::Status Finish();

  // Cancels the RPC, and makes Finish() return `status`.
  void Cancel(const absl::Status& status);
  bool is_cancelled() const { return !cancel_status_.ok(); }

  const wire::Address& server_address() const { return server_address_; }
  CallMonitor& monitor() { return monitor_; }
  const Traffic& traffic() const { return traffic_; }

 private:
  struct Rpc;

  // Waits for the pending gRPC operation, and returns whether it succeeded.
  bool WaitForCompletion();
  bool ParseReply(Message& message);

  const wire::Address& server_address_;
  CallMonitor& monitor_;
  std::unique_ptr<Rpc> rpc_;
  absl::Status cancel_status_;
  Traffic traffic_;
  bool has_extensions_ = false;
  wire::CompressionPolicy compression_;
};

}  // namespace sparsewire::internal
