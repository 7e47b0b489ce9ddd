// Splits a result into reply messages, and sends progress updates.
#include "server/handlers/reply_writer.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/format_bytes.h"
#include "core/base/status.h"
#include "core/runtime/ordered_work.h"
#include "core/runtime/phase_timer.h"
#include "proto/codec/chunks.h"
#include "proto/codec/compression.h"
#include "proto/codec/limits.h"
#include "sparsewire/error_reason.h"

namespace sparsewire::server {
namespace {

// Frequent enough for a progress bar.
constexpr Seconds kProgressInterval{0.1};

// Each of a message's three arrays may grow to the message size, and gRPC holds one more copy.
constexpr int64_t kMessageCopyCount = 4;

// A compressed message is sent once it has this size. A larger one would delay the link at the
// start of a reply, and the client's decoding at the end.
constexpr int64_t kCompressedMessageBytes = int64_t{64} << 10;

// The largest row block that is compressed as a whole. Only a single long row exceeds it.
constexpr int64_t kMaxCompressedBlockBytes = int64_t{2} << 20;

int64_t GetResultLimit(const Call& call, int64_t requested_limit) {
  const int64_t call_limit =
      call.is_unary() ? wire::kMaxUnaryResultBytes : std::numeric_limits<int64_t>::max();
  return requested_limit > 0 ? std::min(requested_limit, call_limit) : call_limit;
}

}  // namespace

ReplyWriter::ReplyWriter(Call& call, int64_t max_result_bytes, int max_threads,
                         MemoryReserver try_reserve)
    : call_(call),
      max_message_bytes_(call.is_unary() ? wire::kMaxUnaryResultBytes : wire::kChunkBytes),
      max_result_bytes_(GetResultLimit(call, max_result_bytes)),
      max_threads_(max_threads),
      try_reserve_(std::move(try_reserve)),
      next_progress_time_(Clock::now() + kProgressInterval) {}

int64_t ReplyWriter::GetPeakBytes(int64_t result_bytes) const {
  // The last chunk of a stream may be 1.5 times the message size.
  const int64_t message_bytes = std::min(result_bytes, max_message_bytes_);
  return kMessageCopyCount * message_bytes + (call_.is_unary() ? 0 : message_bytes / 2);
}

absl::Status ReplyWriter::CheckSize(const Shape& shape) const {
  if (shape.bytes() <= max_result_bytes_) return absl::OkStatus();
  return MakeTooLargeError(absl::StrCat(shape.nnz, " entries in ", FormatExactBytes(shape.bytes())),
                           /*is_dense=*/false);
}

absl::Status ReplyWriter::CheckDenseSize(const DenseShape& shape) const {
  if (shape.bytes() <= max_result_bytes_) return absl::OkStatus();
  return MakeTooLargeError(FormatExactBytes(shape.bytes()), /*is_dense=*/true);
}

absl::Status ReplyWriter::MakeTooLargeError(const std::string& size, bool is_dense) const {
  const bool exceeds_message = call_.is_unary() && max_result_bytes_ == max_message_bytes_;
  const char* remedy = is_dense ? "send fewer vectors in each call"
                                : "reduce it with a mask, a threshold or top-k, or split A by rows";
  if (exceeds_message) remedy = is_dense ? "call SpMM" : "call SpGEMMStream";
  return WithErrorReason(error_reason::kResultTooLarge,
                         absl::ResourceExhaustedError(absl::StrCat(
                             "the result has ", size, ", but ",
                             exceeds_message ? "one message holds " : "the client accepts ",
                             FormatExactBytes(max_result_bytes_), "; ", remedy)));
}

absl::Status ReplyWriter::ReportProgress(double progress_fraction) {
  RETURN_IF_ERROR(call_.CheckCancelled());
  if (call_.is_unary() || Clock::now() < next_progress_time_) return absl::OkStatus();
  // This counts as compute time, so it must not flush arrays, which could block on the link.
  v1::Reply message;
  message.set_progress(progress_fraction);
  RETURN_IF_ERROR(call_.Write(message, /*runs=*/{}, /*last=*/false));
  next_progress_time_ = Clock::now() + kProgressInterval;
  return absl::OkStatus();
}

void ReplyWriter::Begin(const Shape& shape, bool values_only) {
  wire::EncodeShape(shape, *pending_.mutable_matrix());
  if (values_only) pending_.mutable_matrix()->set_values_only(true);
  is_shape_pending_ = true;
  declared_bytes_ = values_only ? shape.nnz * BytesPerValue(shape.type) : shape.bytes();
}

void ReplyWriter::BeginDense(const DenseShape& shape) {
  wire::EncodeDenseShape(shape, *pending_.mutable_matrix());
  is_shape_pending_ = true;
  declared_bytes_ = shape.bytes();
}

int ReplyWriter::GetCompressionThreadCount() {
  if (compression_thread_count_ == 0 && call_.compression().ShouldCompress(declared_bytes_)) {
    // A window of compressed blocks, and the blocks of the pending message.
    const int64_t block_count = OrderedWork::GetWindowSize(max_threads_) + 2;
    const int64_t bytes = std::min(2 * declared_bytes_, block_count * kMaxCompressedBlockBytes) +
                          max_threads_ * wire::kCompressionWorkspaceBytes;
    has_compression_memory_ = try_reserve_(bytes).ok();
    compression_thread_count_ = has_compression_memory_ ? max_threads_ : 1;
  }
  return compression_thread_count_;
}

absl::Status ReplyWriter::CountResultBytes(const wire::ArraySpans& arrays) {
  appended_bytes_ += arrays.bytes();
  appended_entries_ += std::max<int64_t>(std::ssize(arrays.columns), arrays.values.size);
  if (appended_bytes_ <= max_result_bytes_) return absl::OkStatus();
  return MakeTooLargeError(absl::StrCat("at least ", FormatExactBytes(appended_bytes_)),
                           /*is_dense=*/false);
}

absl::Status ReplyWriter::Append(const wire::ArraySpans& arrays) {
  const PhaseTimer timer(seconds_);
  const int64_t previous_row_offset = appended_entries_;
  RETURN_IF_ERROR(CountResultBytes(arrays));
  return wire::WriteChunks(
      arrays, previous_row_offset, call_.compression().mode(), GetDefaultExecutor(),
      [this] { return GetCompressionThreadCount(); },
      [this](const wire::ArraySpans& chunk, std::string runs) {
        return AppendChunk(chunk, std::move(runs));
      });
}

absl::Status ReplyWriter::AppendStream(ProductStream& stream) {
  static constexpr int64_t kFirstRowOffset[] = {0};
  Begin(stream.shape());
  RETURN_IF_ERROR(Append({.row_offsets = kFirstRowOffset}));
  // Each block is compressed by the thread that computed it, while it is in that core's cache.
  stream.SetBlockEncoder([this](const RowBlock& block) {
    const wire::ArraySpans arrays{block.row_ends, block.columns, block.values};
    const bool should_compress =
        has_compression_memory_ && arrays.bytes() <= kMaxCompressedBlockBytes;
    return should_compress ? wire::CompressArrays(arrays) : std::string();
  });
  while (true) {
    ASSIGN_OR_RETURN(std::optional<RowBlock> block, stream.Next());
    if (!block) return absl::OkStatus();
    const wire::ArraySpans arrays{block->row_ends, block->columns, block->values};
    if (block->encoded.empty()) {
      RETURN_IF_ERROR(Append(arrays));
      continue;
    }
    const PhaseTimer timer(seconds_);
    RETURN_IF_ERROR(CountResultBytes(arrays));
    RETURN_IF_ERROR(AppendChunk(arrays, std::move(block->encoded)));
  }
}

absl::Status ReplyWriter::AppendChunk(const wire::ArraySpans& arrays, std::string runs) {
  const bool is_compressed = !runs.empty();
  // Small chunks are coalesced into the pending message. A large uncompressed chunk is serialized
  // directly, which saves a copy, unless the whole result may fit in the first message.
  const bool fits_first_message = is_shape_pending_ && appended_bytes_ <= max_message_bytes_;
  if (!is_compressed && !fits_first_message && arrays.bytes() >= max_message_bytes_ / 2) {
    RETURN_IF_ERROR(Flush());
    return call_.WriteArrays(arrays);
  }
  const int64_t max_decoded_bytes =
      is_compressed ? wire::kMaxDecodedMessageBytes : max_message_bytes_;
  if (pending_decoded_bytes_ + arrays.bytes() > max_decoded_bytes) RETURN_IF_ERROR(Flush());
  pending_decoded_bytes_ += arrays.bytes();
  pending_wire_bytes_ += is_compressed ? std::ssize(runs) : arrays.bytes();
  if (is_compressed) {
    pending_runs_.push_back(std::move(runs));
  } else {
    wire::AppendArrays(arrays, *pending_.mutable_matrix());
  }
  const bool is_full = is_compressed && pending_wire_bytes_ >= kCompressedMessageBytes;
  return is_full && !call_.is_unary() ? Flush() : absl::OkStatus();
}

absl::Status ReplyWriter::Flush() {
  if (!pending_.has_matrix() && pending_runs_.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(call_.Write(pending_, std::exchange(pending_runs_, {}), /*last=*/false));
  pending_.Clear();
  is_shape_pending_ = false;
  pending_wire_bytes_ = pending_decoded_bytes_ = 0;
  return absl::OkStatus();
}

absl::Status ReplyWriter::Finish() {
  if (is_shape_pending_) pending_.mutable_matrix()->set_nnz(appended_entries_);
  if (!call_.is_unary()) pending_.set_progress(1);
  return call_.Write(pending_, std::move(pending_runs_), /*last=*/true);
}

}  // namespace sparsewire::server
