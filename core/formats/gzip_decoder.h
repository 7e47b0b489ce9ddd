// Decompresses gzip streams with zlib. libarchive's gzip filter does not verify the CRC, so it
// would decode a corrupt file to wrong numbers.
#pragma once

#include <zlib.h>

#include <span>

#include "absl/status/statusor.h"
#include "core/formats/byte_source.h"
#include "sparsewire/buffer.h"

namespace sparsewire::formats {

inline constexpr char kCorruptDataMessage[] = "the compressed data is corrupt or truncated";

// Passes a stream through unchanged unless it starts with gzip's magic number. Like the gzip
// program, it decodes concatenated gzip members and ignores any other bytes that follow them.
class GzipDecoder {
 public:
  explicit GzipDecoder(ByteSource source);
  GzipDecoder(const GzipDecoder&) = delete;
  GzipDecoder& operator=(const GzipDecoder&) = delete;
  ~GzipDecoder();

  // Returns the next decoded bytes, which are valid until the next call. Empty at the end.
  absl::StatusOr<std::span<const char>> ReadBlock();

 private:
  enum class State { kStart, kPassThrough, kInsideMember, kAfterMember };

  // Reads until `input_` has at least `min_size` bytes, or the source ends.
  absl::Status FillInput(size_t min_size);
  absl::StatusOr<std::span<const char>> InflateInput();

  ByteSource source_;
  bool is_source_at_end_ = false;
  State state_ = State::kStart;
  Buffer<char> input_storage_;
  std::span<char> input_;  // The unconsumed part of `input_storage_`.
  Buffer<char> output_;
  z_stream stream_{};
};

}  // namespace sparsewire::formats
