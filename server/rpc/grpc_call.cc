// Reads and writes a call's messages on a gRPC stream.
#include "server/rpc/grpc_call.h"

#include <chrono>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"
#include "core/runtime/phase_timer.h"
#include "proto/codec/byte_buffer.h"
#include "proto/codec/limits.h"
#include "proto/transport/metadata.h"
#include "sparsewire/error_reason.h"

namespace sparsewire::server {
namespace {

using ReadResult = BlockingStream::ReadResult;

// The last message of a small reply is sent in one operation with the status, after the call has
// released its memory and no longer counts towards --max-calls. A streamed reply of this size fits
// in HTTP/2's initial flow-control window, so it cannot stall.
constexpr int64_t kMaxDeferredStreamBytes = int64_t{60} << 10;

// The client of a unary call reads without delay, so this limit only bounds unreserved memory.
constexpr int64_t kMaxDeferredUnaryBytes = wire::kChunkBytes;

// gRPC reports a cancellation shortly after the read that it has ended.
constexpr std::chrono::milliseconds kCancellationDelay{50};

// Polling for cancellation makes a system call, which is a large fraction of a small call's time.
constexpr Seconds kPollInterval{0.002};

// The client's timer starts before the server's, so a cancellation that arrives this close to the
// deadline is reported as DEADLINE_EXCEEDED.
constexpr std::chrono::milliseconds kDeadlineSlack{20};

// How long a complete request waits for the client to close its side of the stream. A message that
// arrives later is still rejected, if it precedes the end of the reply.
constexpr std::chrono::seconds kRequestEndTimeout{1};

absl::Status MakeRequestTooLargeError(int64_t size, absl::string_view method) {
  const char* remedy = method == "SpGEMM"
                           ? "call SpGEMMStream, and send the arrays in `chunk` messages"
                           : "send the arrays in smaller `chunk` messages";
  return WithErrorReason(error_reason::kRequestTooLarge,
                         absl::ResourceExhaustedError(absl::StrCat(
                             "the request message has ", size, " bytes, but the maximum is ",
                             wire::kMaxRequestBytes, "; ", remedy)));
}

// Returns the value of the request header `key`, or an empty string.
absl::string_view GetHeader(const grpc::ServerContext& context, const char* key) {
  const auto header = context.client_metadata().find(key);
  if (header == context.client_metadata().end()) return {};
  return {header->second.data(), header->second.size()};
}

// Returns whether `bytes` is empty or has only an empty chunk, which a loop that splits arrays may
// send last.
bool IsEmptyMessage(grpc::ByteBuffer& bytes) {
  constexpr size_t kEmptyChunkBytes = 2;  // A tag and a length.
  v1::LaterRequest later;
  return bytes.Length() == 0 || (bytes.Length() == kEmptyChunkBytes &&
                                 wire::ParseMessage(bytes, later) && later.has_chunk());
}

}  // namespace

GrpcCall::GrpcCall(BlockingStream& stream, bool is_unary, ActiveCall& active_call,
                   CallRecord& record)
    : stream_(stream),
      context_(stream.context()),
      is_unary_(is_unary),
      active_call_(active_call),
      record_(record),
      next_poll_time_(Clock::now() + kPollInterval) {}

absl::StatusOr<RequestHeaders> GrpcCall::ParseHeaders() const {
  RequestHeaders headers;
  headers.request_id = std::string(GetHeader(context_, wire::kRequestIdKey));
  if (headers.request_id.size() > wire::kMaxRequestIdBytes) {
    return InvalidArgument("the header ", wire::kRequestIdKey, " exceeds ",
                           wire::kMaxRequestIdBytes, " bytes");
  }
  const absl::string_view memory_bytes = GetHeader(context_, wire::kMemoryBytesKey);
  if (!memory_bytes.empty() &&
      (!absl::SimpleAtoi(memory_bytes, &headers.memory_bytes) || headers.memory_bytes < 0)) {
    return InvalidArgument("the header ", wire::kMemoryBytesKey, " must be a non-negative integer");
  }
  return headers;
}

// Every client after release 0.1 sends this header.
bool GrpcCall::is_old_client() const { return GetHeader(context_, wire::kCompressionKey).empty(); }

absl::Status GrpcCall::NegotiateCompression(int listen_port) {
  const absl::string_view mode_name = GetHeader(context_, wire::kCompressionKey);
  if (mode_name.empty()) return absl::OkStatus();
  const bool is_local_link =
      GetHeader(context_, wire::kLoopbackPortKey) == std::to_string(listen_port);
  context_.AddTrailingMetadata(wire::kLinkKey,
                               is_local_link ? wire::kLocalLink : wire::kRemoteLink);
  ASSIGN_OR_RETURN(const Compression mode, ParseEnum<Compression>(mode_name));
  compression_ = {mode, is_local_link};
  return absl::OkStatus();
}

void GrpcCall::ReleaseListedHandles(Store& store) {
  const absl::string_view handles = GetHeader(context_, wire::kReleaseKey);
  if (handles.empty()) return;
  for (const absl::string_view handle : absl::StrSplit(handles, ',')) {
    store.Release(std::string(handle)).IgnoreError();
  }
  context_.AddTrailingMetadata(wire::kReleasedPrefixKey, store.handle_prefix());
}

absl::Status GrpcCall::CheckCancelled() {
  const TimePoint now = Clock::now();
  if (now < next_poll_time_) return absl::OkStatus();
  next_poll_time_ = now + kPollInterval;
  return stream_.WaitForCancellation(/*deadline=*/{}) ? GetCancellationStatus() : absl::OkStatus();
}

absl::StatusOr<bool> GrpcCall::Read(grpc::ByteBuffer& bytes) {
  bool has_message = false;
  RETURN_IF_ERROR(active_call_.RunTransfer([&] {
    has_message = stream_.Read(bytes) == ReadResult::kMessage;
    record_.received_bytes += static_cast<int64_t>(bytes.Length());
    return static_cast<int64_t>(bytes.Length());
  }));
  if (!has_message &&
      stream_.WaitForCancellation(std::chrono::system_clock::now() + kCancellationDelay)) {
    return GetCancellationStatus();
  }
  if (const auto size = static_cast<int64_t>(bytes.Length()); size > wire::kMaxRequestBytes) {
    return MakeRequestTooLargeError(size, record_.method);
  }
  return has_message;
}

absl::Status GrpcCall::ReadFirst(google::protobuf::MessageLite& request) {
  grpc::ByteBuffer bytes;
  ASSIGN_OR_RETURN(const bool has_message, Read(bytes));
  if (has_message && wire::ParseMessage(bytes, request)) return absl::OkStatus();
  return InvalidArgument("cannot parse the first message as ", request.GetTypeName(),
                         ": it is missing or malformed");
}

absl::StatusOr<bool> GrpcCall::ReadChunk(wire::MatrixAssembler& assembler) {
  grpc::ByteBuffer bytes;
  ASSIGN_OR_RETURN(const bool has_message, is_unary_ ? false : Read(bytes));
  if (!has_message || wire::AppendSerialized(bytes, wire::kChunkField, assembler)) {
    return has_message;
  }
  v1::LaterRequest later;
  if (!wire::ParseMessage(bytes, later)) {
    return InvalidArgument("cannot parse a later message of the request as ", later.GetTypeName());
  }
  bytes.Clear();
  RETURN_IF_ERROR(assembler.AppendChunk(later));
  return true;
}

absl::Status GrpcCall::ReadEnd() {
  is_request_end_pending_ = !is_unary_;
  return CheckRequestEnd(kRequestEndTimeout);
}

absl::Status GrpcCall::CheckRequestEnd(std::chrono::milliseconds timeout) {
  if (!is_request_end_pending_) return absl::OkStatus();
  const BlockingStream::Deadline deadline = std::chrono::system_clock::now() + timeout;
  do {
    grpc::ByteBuffer bytes;
    const ReadResult result = stream_.Read(bytes, deadline);
    is_request_end_pending_ = result != ReadResult::kEnd;
    if (result != ReadResult::kMessage) break;
    if (!IsEmptyMessage(bytes)) {
      return InvalidArgument(
          "the request has another message after all of its matrices are complete; "
          "every operand and option must be in the first message");
    }
  } while (std::chrono::system_clock::now() < deadline);
  return absl::OkStatus();
}

absl::Status GrpcCall::WriteBytes(const grpc::ByteBuffer& bytes, bool last) {
  if (last) RETURN_IF_ERROR(CheckRequestEnd(/*timeout=*/{}));
  const auto size = static_cast<int64_t>(bytes.Length());
  if (last &&
      record_.sent_bytes + size <= (is_unary_ ? kMaxDeferredUnaryBytes : kMaxDeferredStreamBytes)) {
    RETURN_IF_ERROR(CheckCancelled());  // A failure of the deferred write is not reported.
    stream_.DeferLastMessage(bytes);
    record_.sent_bytes += size;
    return absl::OkStatus();
  }
  bool written = false;
  double write_seconds = 0;
  RETURN_IF_ERROR(active_call_.RunTransfer([&] {
    const PhaseTimer timer(write_seconds);
    written = stream_.Write(bytes);
    return size;
  }));
  compression_.RecordWrite(size, write_seconds);
  if (!written) return GetCancellationStatus();
  record_.sent_bytes += size;
  return absl::OkStatus();
}

absl::Status GrpcCall::Write(const v1::Reply& reply, std::vector<std::string> runs, bool last) {
  return WriteBytes(wire::ToBytes(reply, v1::Reply::kMatrixFieldNumber, std::move(runs)), last);
}

absl::Status GrpcCall::WriteArrays(const wire::ArraySpans& arrays) {
  return WriteBytes(wire::ToBytes(arrays, v1::Reply::kMatrixFieldNumber), /*last=*/false);
}

void GrpcCall::RecordOperation(OperationRecord operation) {
  record_.operation = std::move(operation);
}

absl::Status GrpcCall::GetCancellationStatus() const {
  return std::chrono::system_clock::now() + kDeadlineSlack >= context_.deadline()
             ? absl::DeadlineExceededError("the call's deadline expired")
             : absl::CancelledError("the call was cancelled, or its client disconnected");
}

}  // namespace sparsewire::server
