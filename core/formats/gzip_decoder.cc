// The gzip state machine over zlib's inflate().
#include "core/formats/gzip_decoder.h"

#include <cstring>
#include <new>
#include <utility>

#include "core/base/status.h"

namespace sparsewire::formats {
namespace {

constexpr int64_t kBlockBytes = 128 << 10;

// Adding 16 to the window size makes inflate() expect a gzip header and verify the trailer.
constexpr int kGzipWindowBits = MAX_WBITS + 16;

constexpr absl::string_view kGzipMagic = "\x1f\x8b";

}  // namespace

GzipDecoder::GzipDecoder(ByteSource source)
    : source_(std::move(source)), input_storage_(kBlockBytes), output_(kBlockBytes) {
  if (inflateInit2(&stream_, kGzipWindowBits) != Z_OK) throw std::bad_alloc();
}

GzipDecoder::~GzipDecoder() { inflateEnd(&stream_); }

absl::StatusOr<std::span<const char>> GzipDecoder::ReadBlock() {
  std::span<const char> block;
  while (block.empty()) {
    RETURN_IF_ERROR(FillInput(kGzipMagic.size()));
    if (state_ == State::kStart || state_ == State::kAfterMember) {
      const bool has_magic = input_.size() >= kGzipMagic.size() &&
                             absl::string_view(input_.data(), kGzipMagic.size()) == kGzipMagic;
      if (!has_magic && state_ == State::kAfterMember) break;
      state_ = has_magic ? State::kInsideMember : State::kPassThrough;
      inflateReset(&stream_);
    }
    if (state_ == State::kPassThrough) return std::span<const char>(std::exchange(input_, {}));
    ASSIGN_OR_RETURN(block, InflateInput());
  }
  return block;
}

absl::Status GzipDecoder::FillInput(size_t min_size) {
  while (input_.size() < min_size && !is_source_at_end_) {
    char* const begin = input_storage_.data();
    if (!input_.empty()) std::memmove(begin, input_.data(), input_.size());
    input_ = {begin, input_.size()};
    ASSIGN_OR_RETURN(const int64_t count, source_({begin + input_.size(), input_storage_.end()}));
    input_ = {begin, input_.size() + count};
    is_source_at_end_ = count == 0;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::span<const char>> GzipDecoder::InflateInput() {
  stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
  stream_.avail_in = input_.size();
  stream_.next_out = reinterpret_cast<Bytef*>(output_.data());
  stream_.avail_out = output_.size();
  const int result = inflate(&stream_, Z_NO_FLUSH);
  if (result == Z_MEM_ERROR) throw std::bad_alloc();
  // This includes Z_BUF_ERROR, which means that the input ended inside a member.
  if (result != Z_OK && result != Z_STREAM_END) return absl::DataLossError(kCorruptDataMessage);
  if (result == Z_STREAM_END) state_ = State::kAfterMember;
  input_ = input_.last(stream_.avail_in);
  return std::span<const char>(output_.data(), output_.size() - stream_.avail_out);
}

}  // namespace sparsewire::formats
