// The interface through which a handler reads its request and writes its reply, independent of
// gRPC.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/codec/compression_policy.h"
#include "proto/codec/matrix_assembler.h"
#include "server/telemetry/call_record.h"

namespace sparsewire::server {

// The optional request headers of proto/transport/metadata.h.
struct RequestHeaders {
  std::string request_id;
  int64_t memory_bytes = 0;
};

// Reads and writes block. They fail once the client has cancelled, disconnected or stalled, or the
// deadline has expired.
class Call {
 public:
  virtual ~Call() = default;

  virtual absl::StatusOr<RequestHeaders> ParseHeaders() const { return RequestHeaders(); }

  // Whether the client may be of release 0.1; see server/handlers/old_clients.h.
  virtual bool is_old_client() const { return false; }

  // Whether the reply must be one message.
  virtual bool is_unary() const = 0;

  // Returns CANCELLED or DEADLINE_EXCEEDED once the handler should stop.
  virtual absl::Status CheckCancelled() = 0;

  // Appends the next message's chunk to `assembler`. Returns false at the end of the request.
  virtual absl::StatusOr<bool> ReadChunk(wire::MatrixAssembler& assembler) = 0;

  // Waits for the end of the request. Returns INVALID_ARGUMENT if another message arrives instead.
  virtual absl::Status ReadEnd() = 0;

  // Decides whether the reply's arrays are compressed.
  virtual const wire::CompressionPolicy& compression() const = 0;

  // `runs` are the parts of the `compressed` bytes of the reply's matrix.
  virtual absl::Status Write(const v1::Reply& reply, std::vector<std::string> runs, bool last) = 0;

  // Writes a message that contains only `arrays`. It must not be the last message.
  virtual absl::Status WriteArrays(const wire::ArraySpans& arrays) = 0;

  // Attaches the completed operation to the log line and metrics of this call.
  virtual void RecordOperation(OperationRecord operation) = 0;
  virtual void RecordArrayOperation(const ArrayOperationRecord& operation) = 0;
};

}  // namespace sparsewire::server
