// Writes Matrix Market text. Worker threads format chunks, and the calling thread writes them.
#include "core/formats/matrix_market/writer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/formats/matrix_market/numbers.h"
#include "core/formats/progress.h"
#include "core/matrix/type_rules.h"
#include "core/runtime/ordered_work.h"

namespace sparsewire::formats {
namespace {

// The text of a chunk stays in the L2 cache of a RISC-V board until it is written.
constexpr int64_t kEntriesPerChunk = 8192;

constexpr int kMaxIndexBytes = 10;
template <typename T>
constexpr int kMaxEntryLineBytes =
    2 * (kMaxIndexBytes + 1) + (kIsComplex<T> ? 2 : 1) * (kMaxNumberBytes + 1);

const char* GetFieldName(ValueType type) {
  if (type == ValueType::kPattern) return "pattern";
  if (IsComplexType(type)) return "complex";
  return IsIntegerType(type) ? "integer" : "real";
}

// Writes a space before each number.
template <typename T>
char* FormatEntryValue(T value, char* output) {
  if constexpr (kIsComplex<T>) {
    return FormatEntryValue(value.imag(), FormatEntryValue(value.real(), output));
  } else if constexpr (std::is_same_v<T, Boolean>) {
    return FormatEntryValue(value != 0 ? 1 : 0, output);
  } else {
    *output = ' ';
    return FormatNumber(value, output + 1);
  }
}

char* FormatIndex(int64_t index, char* output) {
  return std::to_chars(output, output + kMaxIndexBytes, static_cast<uint32_t>(index + 1)).ptr;
}

// Formats the entries in [begin, end), one per line. `values` is empty for a pattern.
template <typename T>
Buffer<char> FormatEntries(const CsrView& matrix, std::span<const T> values, int64_t begin,
                           int64_t end) {
  const std::span<const int64_t> offsets = matrix.row_offsets;
  const std::span<const int32_t> columns = matrix.columns;
  Buffer<char> text((end - begin) * kMaxEntryLineBytes<T>);
  char* output = text.data();
  int64_t row = std::ranges::upper_bound(offsets, begin) - offsets.begin() - 1;
  for (int64_t i = begin; i < end;) {
    while (offsets[row + 1] == i) ++row;
    // The row index and a space. Copying all 16 bytes compiles to two moves instead of a call.
    std::array<char, 16> prefix;
    prefix.fill(' ');
    const auto prefix_size = FormatIndex(row, prefix.data()) + 1 - prefix.data();
    for (const int64_t row_end = std::min(offsets[row + 1], end); i < row_end; ++i) {
      std::memcpy(output, prefix.data(), prefix.size());
      output = FormatIndex(columns[i], output + prefix_size);
      if (!values.empty()) output = FormatEntryValue(values[i], output);
      *output++ = '\n';
    }
  }
  text.resize(output - text.data());
  return text;
}

Buffer<char> FormatChunk(const CsrView& matrix, int64_t chunk_index) {
  const int64_t begin = chunk_index * kEntriesPerChunk;
  const int64_t end = std::min(begin + kEntriesPerChunk, matrix.shape().nnz);
  return WithType(matrix.values.type, [&]<typename T>(T) {
    return FormatEntries(matrix, matrix.values.as<T>(), begin, end);
  });
}

}  // namespace

absl::Status WriteMatrixMarketText(const CsrView& matrix, const FileOptions& options,
                                   absl::FunctionRef<absl::Status(absl::string_view)> write) {
  RETURN_IF_ERROR(write(absl::StrCat("%%MatrixMarket matrix coordinate ",
                                     GetFieldName(matrix.values.type), " general\n", matrix.rows,
                                     " ", matrix.cols, " ", matrix.shape().nnz, "\n")));
  const int64_t chunk_count = (matrix.shape().nnz + kEntriesPerChunk - 1) / kEntriesPerChunk;
  const int thread_count = options.executor != nullptr ? options.executor->concurrency() : 1;
  std::vector<Buffer<char>> texts(OrderedWork::GetWindowSize(thread_count));
  OrderedWork work(options.executor, thread_count, std::ssize(texts),
                   [&](int64_t chunk_index, int) {
                     texts[chunk_index % texts.size()] = FormatChunk(matrix, chunk_index);
                   });
  FileProgress progress(options);
  for (int64_t written_count = 0; written_count < chunk_count; ++written_count) {
    work.WaitForNextItem(chunk_count);
    const Buffer<char> text = std::move(texts[written_count % texts.size()]);
    RETURN_IF_ERROR(write(absl::string_view(text.data(), text.size())));
    RETURN_IF_ERROR(progress.Report(written_count + 1, chunk_count));
  }
  return absl::OkStatus();
}

}  // namespace sparsewire::formats
