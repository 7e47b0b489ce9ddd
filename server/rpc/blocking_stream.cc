// Starts each operation of a call, and waits for it on the call's own completion queue.
#include "server/rpc/blocking_stream.h"

namespace sparsewire::server {

void BlockingStream::RequestCall(grpc::AsyncGenericService& service,
                                 grpc::ServerCompletionQueue& accept_queue, void* tag) {
  call_end_.is_pending = true;
  context_.AsyncNotifyWhenDone(&call_end_);
  service.RequestCall(&context_, &stream_, &queue_, &accept_queue, tag);
}

BlockingStream::ReadResult BlockingStream::Read(grpc::ByteBuffer& bytes, Deadline deadline) {
  if (!has_read_timed_out_) {
    read_.is_pending = true;
    stream_.Read(&received_message_, &read_);
  }
  has_read_timed_out_ = !WaitForOperation(read_, deadline);
  if (has_read_timed_out_) return ReadResult::kTimeout;
  bytes.Clear();
  bytes.Swap(&received_message_);
  return read_.has_succeeded ? ReadResult::kMessage : ReadResult::kEnd;
}

bool BlockingStream::Write(const grpc::ByteBuffer& bytes) {
  write_.is_pending = true;
  stream_.Write(bytes, &write_);
  WaitForOperation(write_);
  return write_.has_succeeded;
}

void BlockingStream::Finish(const grpc::Status& status, Seconds timeout) {
  write_.is_pending = true;
  if (status.ok() && last_message_.Valid()) {
    stream_.WriteAndFinish(last_message_, {}, status, &write_);
  } else {
    stream_.Finish(status, &write_);
  }
  const auto deadline = Deadline::clock::now() + std::chrono::ceil<Deadline::duration>(timeout);
  if (!WaitForOperation(write_, deadline)) context_.TryCancel();
  for (const Operation* operation : {&write_, &read_, &call_end_}) WaitForOperation(*operation);
}

bool BlockingStream::WaitForOperation(const Operation& operation, Deadline deadline) {
  void* tag = nullptr;
  bool has_succeeded = false;
  while (operation.is_pending &&
         queue_.AsyncNext(&tag, &has_succeeded, deadline) == grpc::CompletionQueue::GOT_EVENT) {
    *static_cast<Operation*>(tag) = {.is_pending = false, .has_succeeded = has_succeeded};
  }
  return !operation.is_pending;
}

}  // namespace sparsewire::server
