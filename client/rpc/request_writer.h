// Sends a request with the arrays of its matrices, and receives the reply.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "client/rpc/connection.h"
#include "client/rpc/reply_assembler.h"
#include "proto/codec/compression_policy.h"

namespace sparsewire::internal {

struct Method {
  const char* streaming = nullptr;
  const char* unary = nullptr;      // If set, used when the request fits in one message.
  bool is_unary_extension = false;  // Whether `unary` needs Attempt::has_extensions().
};

// The arrays go in the first message if they all fit, and otherwise follow it in chunks.
class RequestWriter {
 public:
  // `first_message` must outlive the writer.
  explicit RequestWriter(const google::protobuf::MessageLite& first_message)
      : first_message_(first_message) {}

  // `header` is a field of the first message that declares the shape. Matrices must be added in the
  // order of their field numbers, and `arrays` must stay valid until Send() returns.
  void AddArrays(v1::Matrix& header, const wire::ArraySpans& arrays);

  // Sets the shape of `header`, then calls AddArrays().
  void AddMatrix(v1::Matrix& header, const CsrMatrix& matrix);

  // The uncompressed size of all added arrays.
  int64_t bytes() const { return bytes_; }

  absl::StatusOr<ReplyAssembler> Send(Connection& connection, const Method& method, Route route,
                                      const CallOptions& call);

  // IsReplyOfOldServer() for the last attempt of Send().
  bool is_old_server() const { return is_old_server_; }

 private:
  struct PendingMatrix {
    v1::Matrix* header;
    v1::Matrix declaration;  // `header` without arrays.
    wire::ArraySpans arrays;
  };

  absl::Status CheckTypesOfOldServer() const;
  absl::Status RunAttempt(Attempt& attempt, const Method& method, ReplyAssembler& reply);
  void AddArraysToFirstMessage(const wire::CompressionPolicy& policy);
  void WriteChunks(Attempt& attempt);

  const google::protobuf::MessageLite& first_message_;
  std::vector<PendingMatrix> matrices_;
  int64_t bytes_ = 0;
  bool is_old_server_ = false;
};

}  // namespace sparsewire::internal
