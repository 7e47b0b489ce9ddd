// Implements RequestWriter: inline arrays for small requests, and chunks for large ones.
#include "client/rpc/request_writer.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/runtime/phase_timer.h"
#include "proto/codec/byte_buffer.h"
#include "proto/codec/chunks.h"
#include "proto/codec/limits.h"

namespace sparsewire::internal {
namespace {

// Each thread compresses several times faster than a gigabit link transfers.
constexpr int kMaxCompressionThreads = 4;

grpc::ByteBuffer SerializeChunk(const wire::ArraySpans& arrays, std::string runs) {
  if (runs.empty()) return wire::ToBytes(arrays, wire::kChunkField);
  return wire::RunsToBytes(std::move(runs), wire::kChunkField);
}

}  // namespace

void RequestWriter::AddArrays(v1::Matrix& header, const wire::ArraySpans& arrays) {
  matrices_.push_back({&header, header, arrays});
  bytes_ += arrays.bytes();
}

void RequestWriter::AddMatrix(v1::Matrix& header, const CsrMatrix& matrix) {
  wire::EncodeShape(matrix.shape(), header);
  AddArrays(header, wire::ArraySpans::FromMatrix(matrix));
}

absl::StatusOr<ReplyAssembler> RequestWriter::Send(Connection& connection, const Method& method,
                                                   Route route, const CallOptions& call) {
  ReplyAssembler reply;
  const absl::Status status = connection.Call(route, call, [&](Attempt& attempt) {
    absl::Status attempt_status = RunAttempt(attempt, method, reply = {});
    reply.SetServerAddress(attempt.server_address());
    is_old_server_ = IsReplyOfOldServer(attempt, attempt_status);
    return attempt_status;
  });
  if (is_old_server_) RETURN_IF_ERROR(CheckTypesOfOldServer());
  RETURN_IF_ERROR(status);
  return reply;
}

absl::Status RequestWriter::CheckTypesOfOldServer() const {
  for (const PendingMatrix& matrix : matrices_) {
    if (matrix.declaration.type() <= v1::VALUE_TYPE_PATTERN) continue;
    return absl::FailedPreconditionError(
        absl::StrCat("the server does not support the type ", Name(matrix.arrays.values.type),
                     "; upgrade the server, or convert the operand, as --dtype f64 does"));
  }
  return absl::OkStatus();
}

absl::Status RequestWriter::RunAttempt(Attempt& attempt, const Method& method,
                                       ReplyAssembler& reply) {
  const bool is_one_message = bytes_ <= wire::kChunkBytes;
  const bool is_unary = is_one_message && method.unary != nullptr &&
                        (attempt.has_extensions() || !method.is_unary_extension);
  if (is_one_message) AddArraysToFirstMessage(attempt.compression());
  if (is_unary) {
    v1::Reply message;
    RETURN_IF_ERROR(attempt.CallUnary(method.unary, first_message_, message));
    return reply.Append(message);
  }
  attempt.Start(method.streaming);
  if (attempt.Write(wire::ToBytes(first_message_), /*last=*/is_one_message) && !is_one_message) {
    WriteChunks(attempt);
  }
  return reply.ReadAll(attempt);
}

void RequestWriter::AddArraysToFirstMessage(const wire::CompressionPolicy& policy) {
  for (const PendingMatrix& matrix : matrices_) {
    *matrix.header = matrix.declaration;  // Removes the arrays of an earlier attempt.
    const auto append = [&](const wire::ArraySpans& chunk, const std::string& runs) {
      if (runs.empty()) {
        wire::AppendArrays(chunk, *matrix.header);
      } else {
        matrix.header->mutable_compressed()->append(runs);
      }
      return absl::OkStatus();
    };
    const auto get_thread_count = [&] { return policy.ShouldCompress(bytes_) ? 1 : 0; };
    wire::WriteChunks(matrix.arrays, /*previous_row_offset=*/0, policy.mode(), GetDefaultExecutor(),
                      get_thread_count, append)
        .IgnoreError();
  }
}

// Returns early if the server ends the RPC; reading the reply then gives its status.
void RequestWriter::WriteChunks(Attempt& attempt) {
  wire::CompressionPolicy& policy = attempt.compression();
  Executor& executor = GetDefaultExecutor();
  const auto get_thread_count = [&] {
    return policy.ShouldCompress(bytes_) ? std::min(executor.concurrency(), kMaxCompressionThreads)
                                         : 0;
  };
  int64_t remaining_bytes = bytes_;
  const auto write = [&](const wire::ArraySpans& chunk, std::string runs) {
    remaining_bytes -= chunk.bytes();
    const grpc::ByteBuffer bytes = SerializeChunk(chunk, std::move(runs));
    double seconds = 0;
    {
      const PhaseTimer timer(seconds);
      if (!attempt.Write(bytes, /*last=*/remaining_bytes == 0)) return absl::CancelledError();
    }
    policy.RecordWrite(static_cast<int64_t>(bytes.Length()), seconds);
    return absl::OkStatus();
  };
  for (const PendingMatrix& matrix : matrices_) {
    if (!wire::WriteChunks(matrix.arrays, /*previous_row_offset=*/0, policy.mode(), executor,
                           get_thread_count, write)
             .ok()) {
      return;
    }
  }
}

}  // namespace sparsewire::internal
