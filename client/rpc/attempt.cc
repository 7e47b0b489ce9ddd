// Runs one attempt of an RPC on gRPC's asynchronous API.
#include "client/rpc/attempt.h"

#include <google/protobuf/message_lite.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/generic/generic_stub.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "proto/codec/byte_buffer.h"

namespace sparsewire::internal {
namespace {

absl::Status ConvertStatus(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace

// At most one gRPC operation is pending, and only during WaitForCompletion().
struct Attempt::Rpc {
  grpc::GenericStub stub;
  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  grpc::ByteBuffer received;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream;
};

Attempt::Attempt(const std::shared_ptr<grpc::Channel>& channel, const wire::Address& server_address,
                 CallMonitor& monitor)
    : server_address_(server_address),
      monitor_(monitor),
      rpc_(new Rpc{grpc::GenericStub(channel)}) {
  rpc_->context.set_deadline(monitor.deadline());
  // gRPC enforces the deadline on a timer thread, so a short RPC could otherwise finish first.
  if (monitor.has_expired()) {
    Cancel(absl::DeadlineExceededError(absl::StrCat(
        "the call's timeout expired before the request to ", server_address.ToString())));
  }
}

// Destroying the context cancels an unfinished RPC.
Attempt::~Attempt() = default;

void Attempt::AddHeader(const char* key, const std::string& value) {
  rpc_->context.AddMetadata(key, value);
}

std::optional<std::string> Attempt::FindTrailer(const char* key) const {
  const auto& trailers = rpc_->context.GetServerTrailingMetadata();
  const auto trailer = trailers.find(key);
  if (trailer == trailers.end()) return std::nullopt;
  return std::string(trailer->second.data(), trailer->second.size());
}

bool Attempt::ParseReply(Message& message) {
  if (wire::ParseMessage(rpc_->received, message)) return true;
  Cancel(absl::DataLossError(
      absl::StrCat("cannot parse the server's reply as ", message.GetTypeName())));
  return false;
}

bool Attempt::WaitForCompletion() {
  void* tag = nullptr;
  bool ok = false;
  try {
    while (!is_cancelled()) {
      if (const absl::Status status = monitor_.RunCallbackIfDue(); !status.ok()) {
        Cancel(status);
      } else if (rpc_->queue.AsyncNext(&tag, &ok, monitor_.next_callback_time()) ==
                 grpc::CompletionQueue::GOT_EVENT) {
        return ok;
      }
    }
  } catch (...) {
    // The progress callback threw. The pending operation uses buffers that stack unwinding would
    // free, so cancel it and wait for its completion.
    rpc_->context.TryCancel();
    rpc_->queue.Next(&tag, &ok);
    throw;
  }
  rpc_->queue.Next(&tag, &ok);
  return false;
}

void Attempt::Cancel(const absl::Status& status) {
  cancel_status_.Update(status);
  rpc_->context.TryCancel();
}

absl::Status Attempt::CallUnary(const char* method, const Message& request, Message& reply) {
  const std::string path = wire::GetMethodPath(method);
  const grpc::ByteBuffer bytes = wire::ToBytes(request);
  const auto call = rpc_->stub.PrepareUnaryCall(&rpc_->context, path, bytes, &rpc_->queue);
  call->StartCall();
  grpc::Status status;
  call->Finish(&rpc_->received, &status, this);
  if (WaitForCompletion() && status.ok()) {
    traffic_ = {static_cast<int64_t>(bytes.Length()),
                static_cast<int64_t>(rpc_->received.Length())};
    ParseReply(reply);
  }
  return is_cancelled() ? cancel_status_ : ConvertStatus(status);
}

void Attempt::Start(const char* method) {
  // The headers are sent with the first message, so StartCall() produces no completion event.
  rpc_->context.set_initial_metadata_corked(true);
  rpc_->stream = rpc_->stub.PrepareCall(&rpc_->context, wire::GetMethodPath(method), &rpc_->queue);
  rpc_->stream->StartCall(nullptr);
}

bool Attempt::Write(const grpc::ByteBuffer& bytes, bool last) {
  if (last) {
    rpc_->stream->WriteLast(bytes, {}, this);
  } else {
    rpc_->stream->Write(bytes, this);
  }
  if (!WaitForCompletion()) return false;
  traffic_.sent_bytes += static_cast<int64_t>(bytes.Length());
  return true;
}

bool Attempt::Read(Message& message, absl::FunctionRef<bool(grpc::ByteBuffer& bytes)> try_consume) {
  rpc_->received.Clear();
  rpc_->stream->Read(&rpc_->received, this);
  if (!WaitForCompletion()) return false;
  traffic_.received_bytes += static_cast<int64_t>(rpc_->received.Length());
  message.Clear();
  return try_consume(rpc_->received) || ParseReply(message);
}

absl::Status Attempt::Finish() {
  grpc::Status status;
  rpc_->stream->Finish(&status, this);
  WaitForCompletion();
  return is_cancelled() ? cancel_status_ : ConvertStatus(status);
}

}  // namespace sparsewire::internal
