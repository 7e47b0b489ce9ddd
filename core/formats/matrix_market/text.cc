// Line and token splitting for the Matrix Market reader.
#include "core/formats/matrix_market/text.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/formats/messages.h"

namespace sparsewire::formats {
namespace {

// A chunk and its parsed entries fit in the L2 cache of a RISC-V board.
constexpr int64_t kChunkBytes = 128 << 10;

// The format allows 1024 bytes. This limit bounds memory use for a file without line terminators.
constexpr size_t kMaxLineBytes = 1 << 20;

// Returns the byte length of the whitespace character at the start of `text`, or 0. This includes
// the no-break space, which text copied from a web page contains.
size_t GetWhitespaceLength(absl::string_view text) {
  if (absl::StartsWith(text, " ") || absl::StartsWith(text, "\t")) return 1;
  return absl::StartsWith(text, "\xc2\xa0") ? 2 : 0;
}

}  // namespace

absl::StatusOr<Chunk> ChunkReader::ReadChunk() {
  Chunk chunk;
  while (chunk.text.empty()) {
    if (partial_line_.size() > kMaxLineBytes) {
      return InvalidArgument("the line is longer than 1 MiB");
    }
    const int64_t carried_count = std::ssize(partial_line_);
    chunk.storage.resize(carried_count + kChunkBytes);
    char* read_begin = std::ranges::copy(partial_line_, chunk.storage.data()).out;
    ASSIGN_OR_RETURN(const int64_t read_count, source_({read_begin, chunk.storage.end()}));
    if (read_count == 0 && carried_count == 0) break;
    if (read_count == 0) *read_begin = '\n';  // Terminates the file's last line.
    const absl::string_view bytes(chunk.storage.data(),
                                  carried_count + std::max<int64_t>(read_count, 1));
    // A trailing CR may be the first half of a CRLF.
    const size_t search_length = bytes.size() - (bytes.back() == '\r' ? 1 : 0);
    chunk.text = bytes.substr(0, bytes.substr(0, search_length).find_last_of("\n\r") + 1);
    partial_line_.assign(bytes.begin() + chunk.text.size(), bytes.end());
  }
  return chunk;
}

absl::string_view ConsumeLine(absl::string_view& text) {
  const char* end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
  const absl::string_view line = text.substr(0, end - text.begin());
  text.remove_prefix(line.size());
  text.remove_prefix(absl::StartsWith(text, "\r\n") ? 2 : 1);
  return line;
}

void SplitTokens(absl::string_view line, std::vector<absl::string_view>& tokens) {
  tokens.clear();
  while (!line.empty() && line.front() != '%') {
    size_t length = 0;
    while (length < line.size() && GetWhitespaceLength(line.substr(length)) == 0) ++length;
    if (length > 0) tokens.push_back(line.substr(0, length));
    line.remove_prefix(length + GetWhitespaceLength(line.substr(length)));
  }
}

std::string QuoteTokens(std::span<const absl::string_view> tokens) {
  return QuoteText(
      absl::string_view(tokens.front().begin(), tokens.back().end() - tokens.front().begin()));
}

}  // namespace sparsewire::formats
