// Reads Matrix Market text. The calling thread reads chunks, and worker threads parse them.
#include "core/formats/matrix_market/reader.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/formats/matrix_market/entries.h"
#include "core/formats/matrix_market/header.h"
#include "core/formats/matrix_market/text.h"
#include "core/formats/messages.h"
#include "core/formats/triplets.h"
#include "core/matrix/convert.h"
#include "core/runtime/ordered_work.h"

namespace sparsewire::formats {
namespace {

constexpr absl::string_view kByteOrderMark = "\xef\xbb\xbf";

// On x86-64 and riscv64, long double represents every 64-bit integer exactly.
bool IsExactInF64(int64_t integer) {
  return static_cast<double>(integer) == static_cast<long double>(integer);
}

// Reads one matrix. Memory use is proportional to the entries read, not to the declared count.
class MatrixMarketReader {
 public:
  MatrixMarketReader(ByteSource source, const ReadContext& context)
      : chunk_reader_(std::move(source)), context_(context) {}

  absl::StatusOr<CsrMatrix> Read() && {
    RETURN_IF_ERROR(AddLocation(ReadHeader()));
    RETURN_IF_ERROR(ReadBody());
    if (entries_.count < header_.entry_count) {
      return AddLocation(InvalidArgument("the file ends after ", entries_.count, " of its ",
                                         header_.entry_count, " declared entries"));
    }
    return AssembleMatrix(header_, std::move(entries_), context_.name);
  }

 private:
  struct ParsedChunk {
    Chunk chunk;
    Entries entries;
    absl::Status status;
  };

  // Prefixes an error with the file name and the number of the first line that is not yet consumed.
  absl::Status AddLocation(const absl::Status& status) const {
    return PrefixError(absl::StrCat(context_.name, ":", entries_.line_count + 1), status);
  }

  absl::StatusOr<absl::string_view> ReadHeaderLine(const char* expected) {
    if (header_chunk_.text.empty()) {
      RETURN_IF_ERROR(context_.progress.CheckCancelled());
      ASSIGN_OR_RETURN(header_chunk_, chunk_reader_.ReadChunk());
    }
    if (!header_chunk_.text.empty()) return ConsumeLine(header_chunk_.text);
    return InvalidArgument("the file ends before its ", expected);
  }

  absl::Status ReadHeader() {
    absl::string_view line;
    for (;; ++entries_.line_count) {
      ASSIGN_OR_RETURN(line, ReadHeaderLine("banner"));
      absl::ConsumePrefix(&line, kByteOrderMark);
      if (!absl::StripAsciiWhitespace(line).empty()) break;
    }
    ASSIGN_OR_RETURN(header_, ParseBanner(line));
    ASSIGN_OR_RETURN(type_, SelectValueType(context_.type, header_.field));
    entries_.values = ValueBuffer(type_, 0);
    std::vector<absl::string_view> tokens;
    while (tokens.empty()) {
      ++entries_.line_count;
      ASSIGN_OR_RETURN(line, ReadHeaderLine("size line"));
      SplitTokens(line, tokens);
    }
    RETURN_IF_ERROR(ParseSizeLine(tokens, context_.max_rows, header_));
    ++entries_.line_count;
    return absl::OkStatus();
  }

  absl::Status ReadBody() {
    const int thread_count = context_.executor != nullptr ? context_.executor->concurrency() : 1;
    const int window_size = OrderedWork::GetWindowSize(thread_count);
    std::vector<Chunk> chunks(window_size);
    std::vector<std::optional<ParsedChunk>> parsed(window_size);
    OrderedWork work(context_.executor, thread_count, window_size, [&](int64_t index, int) {
      parsed[index % window_size] =
          ParseChunk(std::move(chunks[index % window_size]), header_.entry_count, type_);
    });
    chunks[0] = std::move(header_chunk_);
    absl::StatusOr<Chunk> next_chunk = chunk_reader_.ReadChunk();
    for (int64_t appended_count = 0, read_count = 1;; ++appended_count) {
      for (; read_count < appended_count + window_size && next_chunk.ok() &&
             !next_chunk->text.empty();
           next_chunk = chunk_reader_.ReadChunk()) {
        chunks[read_count++ % window_size] = *std::move(next_chunk);
      }
      if (appended_count == read_count) break;
      work.WaitForNextItem(read_count);
      RETURN_IF_ERROR(AppendChunk(*std::move(parsed[appended_count % window_size])));
    }
    return AddLocation(next_chunk.status());
  }

  // Thread-safe.
  ParsedChunk ParseChunk(Chunk chunk, int64_t max_count, ValueType type) const {
    ParsedChunk parsed{std::move(chunk), Entries(type)};
    parsed.status = ParseEntries(parsed.chunk.text, header_, max_count, parsed.entries);
    return parsed;
  }

  // Some programs declare integers but write real numbers. If the caller requested no type, and
  // `parsed` has such a number, the type becomes f64, unless that would round an earlier integer.
  void SwitchToReals(ParsedChunk& parsed) {
    ParsedChunk reals = ParseChunk(std::move(parsed.chunk), header_.entry_count, ValueType::kF64);
    parsed.chunk = std::move(reals.chunk);
    const auto integers = entries_.values.view().as<int64_t>().first(entries_.count);
    if (!reals.entries.has_non_integer || !std::ranges::all_of(integers, IsExactInF64)) return;
    type_ = ValueType::kF64;
    ValueBuffer values(ValueType::kF64, entries_.rows.size());
    ConvertValues(entries_.values.view(), values.mutable_view().slice(0, entries_.count));
    entries_.values = std::move(values);
  }

  absl::Status AppendChunk(ParsedChunk parsed) {
    if (!parsed.status.ok() && !context_.type && type_ == ValueType::kI64) SwitchToReals(parsed);
    if (parsed.entries.values.view().type != type_) {
      parsed = ParseChunk(std::move(parsed.chunk), header_.entry_count, type_);
    }
    const int64_t remaining_count = header_.entry_count - entries_.count;
    if (!parsed.status.ok() || parsed.entries.count > remaining_count) {
      // Only now is the number of remaining entries known, so parse again to find the first error.
      parsed = ParseChunk(std::move(parsed.chunk), remaining_count, type_);
      entries_.line_count += parsed.entries.line_count;
      return AddLocation(parsed.status);
    }
    entries_.Append(parsed.entries);
    return context_.progress.Report(entries_.count, header_.entry_count);
  }

  ChunkReader chunk_reader_;
  const ReadContext& context_;
  Chunk header_chunk_;  // The chunk that contains the end of the header.
  Header header_;
  std::atomic<ValueType> type_ = ValueType::kPattern;
  Entries entries_{ValueType::kPattern};  // Its line_count includes the header's lines.
};

}  // namespace

absl::StatusOr<CsrMatrix> ReadMatrixMarketText(ByteSource source, const ReadContext& context) {
  return MatrixMarketReader(std::move(source), context).Read();
}

}  // namespace sparsewire::formats
