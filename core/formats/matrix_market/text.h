// Splits a byte stream into chunks of complete lines, and lines into tokens.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/formats/byte_source.h"
#include "sparsewire/buffer.h"

namespace sparsewire::formats {

// Complete lines, each terminated by LF, CRLF or CR.
struct Chunk {
  Buffer<char> storage;
  absl::string_view text;  // The unparsed part of `storage`: empty, or ending in a terminator.
};

class ChunkReader {
 public:
  explicit ChunkReader(ByteSource source) : source_(std::move(source)) {}

  // Returns the next chunk. Its text is empty at the end of the stream.
  absl::StatusOr<Chunk> ReadChunk();

 private:
  ByteSource source_;
  std::string partial_line_;
};

// Removes the first line from a chunk's text, and returns it without its terminator.
absl::string_view ConsumeLine(absl::string_view& text);

// Sets `tokens` to the whitespace-separated tokens of `line` that precede any % comment.
void SplitTokens(absl::string_view line, std::vector<absl::string_view>& tokens);

// Applies QuoteText() to the part of a line from the first of `tokens` to the last.
std::string QuoteTokens(std::span<const absl::string_view> tokens);

}  // namespace sparsewire::formats
