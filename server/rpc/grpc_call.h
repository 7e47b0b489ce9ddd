// Implements Call on a gRPC stream, with stall detection and byte counts.
#pragma once

#include <chrono>

#include "server/admission/active_calls.h"
#include "server/rpc/blocking_stream.h"
#include "server/rpc/call.h"
#include "server/store.h"

namespace sparsewire::server {

class GrpcCall final : public Call {
 public:
  GrpcCall(BlockingStream& stream, bool is_unary, ActiveCall& active_call, CallRecord& record);

  // Applies the client's compression headers, and adds the trailer that acknowledges them.
  absl::Status NegotiateCompression(int listen_port);

  // Releases the handles in the client's release header, and adds the trailer that confirms them.
  void ReleaseListedHandles(Store& store);

  // Reads and parses the first message of the request.
  absl::Status ReadFirst(google::protobuf::MessageLite& request);
  absl::Status WriteBytes(const grpc::ByteBuffer& bytes, bool last);

  absl::StatusOr<RequestHeaders> ParseHeaders() const override;
  bool is_old_client() const override;
  bool is_unary() const override { return is_unary_; }
  absl::Status CheckCancelled() override;
  absl::StatusOr<bool> ReadChunk(wire::MatrixAssembler& assembler) override;
  absl::Status ReadEnd() override;
  const wire::CompressionPolicy& compression() const override { return compression_; }
  absl::Status Write(const v1::Reply& reply, std::vector<std::string> runs, bool last) override;
  absl::Status WriteArrays(const wire::ArraySpans& arrays) override;
  void RecordOperation(OperationRecord operation) override;
  void RecordArrayOperation(const ArrayOperationRecord& operation) override {
    record_.array_operation = operation;
  }

 private:
  // Returns false at the end of the request.
  absl::StatusOr<bool> Read(grpc::ByteBuffer& bytes);

  // Waits up to `timeout` for the end of a complete request. Returns INVALID_ARGUMENT if a message
  // with content arrives instead, and otherwise OK, also on timeout.
  absl::Status CheckRequestEnd(std::chrono::milliseconds timeout);

  absl::Status GetCancellationStatus() const;

  BlockingStream& stream_;
  grpc::ServerContext& context_;
  const bool is_unary_;
  ActiveCall& active_call_;
  CallRecord& record_;
  TimePoint next_poll_time_;
  bool is_request_end_pending_ = false;
  wire::CompressionPolicy compression_;
};

}  // namespace sparsewire::server
