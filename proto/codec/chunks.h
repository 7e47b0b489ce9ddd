// Splits arrays into the chunks of a stream, and compresses the chunks on a thread pool.
#pragma once

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "proto/codec/array_spans.h"
#include "sparsewire/compression.h"
#include "sparsewire/executor.h"

namespace sparsewire::wire {

// `runs` holds `arrays` in compressed form, or is empty if the chunk is to be sent uncompressed.
using ChunkWriter = absl::FunctionRef<absl::Status(const ArraySpans& arrays, std::string runs)>;

// Returns the number of threads that may compress the remaining chunks, or 0 to send the next chunk
// uncompressed.
using CompressionThreadsGetter = absl::FunctionRef<int()>;

// Calls `write_chunk` on the calling thread for consecutive chunks of `arrays`, and stops at its
// first error. Once one chunk is compressed, so are all later ones. Under Compression::kAuto,
// arrays that consist only of incompressible values are not compressed. CompressArrays() explains
// `previous_row_offset`.
absl::Status WriteChunks(ArraySpans arrays, int64_t previous_row_offset, Compression mode,
                         Executor& executor, CompressionThreadsGetter get_thread_count,
                         ChunkWriter write_chunk);

}  // namespace sparsewire::wire
