// Splits arrays into chunks, and compresses the chunks in parallel.
#include "proto/codec/chunks.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/runtime/ordered_work.h"
#include "proto/codec/compression.h"
#include "proto/codec/limits.h"

namespace sparsewire::wire {
namespace {

// The size of a chunk before compression. The receiver decodes its runs in parallel.
constexpr int64_t kCompressedChunkBytes = 2 * kChunkBytes;

struct Chunk {
  ArraySpans arrays;
  int64_t previous_row_offset;
};

// Removes the next chunk from `rest`. The last chunk may be up to 1.5 times `chunk_bytes`, so that
// no small message follows it.
Chunk TakeChunk(Chunk& rest, int64_t chunk_bytes) {
  const int64_t rest_bytes = rest.arrays.bytes();
  const int64_t max_bytes = rest_bytes < chunk_bytes * 3 / 2 ? rest_bytes : chunk_bytes;
  const Chunk chunk{rest.arrays.TakeFront(max_bytes), rest.previous_row_offset};
  if (!chunk.arrays.row_offsets.empty()) rest.previous_row_offset = chunk.arrays.row_offsets.back();
  return chunk;
}

absl::Status WriteCompressedChunks(Chunk rest, Executor& executor, int thread_count,
                                   ChunkWriter write_chunk) {
  std::vector<Chunk> chunks;
  while (rest.arrays.bytes() > 0) chunks.push_back(TakeChunk(rest, kCompressedChunkBytes));
  const int64_t chunk_count = std::ssize(chunks);
  thread_count = static_cast<int>(std::min<int64_t>(thread_count, chunk_count));
  std::vector<std::string> window(OrderedWork::GetWindowSize(thread_count));
  OrderedWork work(&executor, thread_count, std::ssize(window), [&](int64_t index, int /*thread*/) {
    window[index % window.size()] =
        CompressArrays(chunks[index].arrays, chunks[index].previous_row_offset);
  });
  for (int64_t index = 0; index < chunk_count; ++index) {
    work.WaitForNextItem(chunk_count);
    RETURN_IF_ERROR(write_chunk(chunks[index].arrays, std::move(window[index % window.size()])));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteChunks(ArraySpans arrays, int64_t previous_row_offset, Compression mode,
                         Executor& executor, CompressionThreadsGetter get_thread_count,
                         ChunkWriter write_chunk) {
  // Indices always shrink, so only values that are sent without them need a sample.
  const bool needs_sample =
      mode == Compression::kAuto && arrays.row_offsets.empty() && arrays.columns.empty();
  bool is_compressible = true;
  for (Chunk rest{arrays, previous_row_offset}; rest.arrays.bytes() > 0;) {
    if (const int thread_count = is_compressible ? get_thread_count() : 0; thread_count > 0) {
      is_compressible = !needs_sample || IsCompressible(rest.arrays.values);
      if (is_compressible) return WriteCompressedChunks(rest, executor, thread_count, write_chunk);
    }
    RETURN_IF_ERROR(write_chunk(TakeChunk(rest, kChunkBytes).arrays, /*runs=*/{}));
  }
  return absl::OkStatus();
}

}  // namespace sparsewire::wire
