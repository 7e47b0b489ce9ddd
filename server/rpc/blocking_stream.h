// The server's side of one call, with blocking operations on gRPC's asynchronous API.
//
// Unlike gRPC's synchronous API, it transfers raw bytes, can read with a deadline, and sends the
// last message and the status in one operation.
#pragma once

#include <grpcpp/completion_queue.h>
#include <grpcpp/generic/async_generic_service.h>

#include <chrono>
#include <cstdint>

#include "server/clock.h"

namespace sparsewire::server {

// Not thread-safe, except for context().TryCancel(). An accepted call must end with Finish().
class BlockingStream {
 public:
  using Deadline = std::chrono::system_clock::time_point;

  // kEnd means that the client has closed its side of the stream, or that the call is cancelled.
  enum class ReadResult : uint8_t { kMessage, kEnd, kTimeout };

  // No other stream may use `queue` until Finish() has returned.
  explicit BlockingStream(grpc::CompletionQueue& queue) : queue_(queue) {}
  BlockingStream(const BlockingStream&) = delete;
  BlockingStream& operator=(const BlockingStream&) = delete;

  // Posts `tag` to `accept_queue` when a call of any method has been bound to this stream.
  void RequestCall(grpc::AsyncGenericService& service, grpc::ServerCompletionQueue& accept_queue,
                   void* tag);

  grpc::GenericServerContext& context() { return context_; }

  // Moves the next message to `bytes`. After kTimeout, the next Read() waits for the same message.
  ReadResult Read(grpc::ByteBuffer& bytes, Deadline deadline = Deadline::max());

  // Returns false if the call is cancelled.
  bool Write(const grpc::ByteBuffer& bytes);

  // Makes Finish() send `bytes` together with an OK status.
  void DeferLastMessage(const grpc::ByteBuffer& bytes) { last_message_ = bytes; }

  // Returns whether the call is cancelled by `deadline`. A past deadline only polls.
  bool WaitForCancellation(Deadline deadline) { return WaitForOperation(call_end_, deadline); }

  // Sends `status`, and waits for all pending operations. Cancels the call if its client does not
  // accept the deferred message and the status within `timeout`.
  void Finish(const grpc::Status& status, Seconds timeout);

 private:
  // Its address is the operation's tag in `queue_`.
  struct Operation {
    bool is_pending = false;
    bool has_succeeded = false;
  };

  // Returns false if `operation` is still pending at `deadline`.
  bool WaitForOperation(const Operation& operation, Deadline deadline = Deadline::max());

  grpc::CompletionQueue& queue_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  grpc::ByteBuffer received_message_;
  grpc::ByteBuffer last_message_;
  Operation read_;
  Operation write_;
  Operation call_end_;  // Before Finish(), only a cancellation completes it.
  bool has_read_timed_out_ = false;
};

}  // namespace sparsewire::server
