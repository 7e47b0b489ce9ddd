// Lossless compression of matrix arrays: delta coding of indices, a byte shuffle, then LZ4.
// The comment on `Matrix.compressed` in sparsewire.proto defines the format.
#pragma once

#include <google/protobuf/io/coded_stream.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "proto/codec/array_spans.h"

namespace sparsewire::wire {

// The byte planes of an f64 run of this length fit the 128 KiB of L2 cache that a K1 core has.
inline constexpr int64_t kMaxRunLength = 16384;

inline constexpr int kMaxElementBytes = 16;

// An upper bound on the temporary memory of CompressArrays() and of DecodeRun().
inline constexpr int64_t kCompressionWorkspaceBytes = (kMaxElementBytes + 1) * kMaxRunLength;

// Returns the compressed runs of `arrays`. The results for consecutive parts of a matrix can be
// concatenated. `previous_row_offset` precedes arrays.row_offsets, or is 0 at the matrix's start.
std::string CompressArrays(const ArraySpans& arrays, int64_t previous_row_offset = 0);

// Returns whether a sample of `values` shrinks enough to amortize the time of compressing it.
bool IsCompressible(const Values& values);

// A run that has been parsed but not decoded. It refers to the input of its RunReader.
struct Run {
  ArrayKind array = kValues;
  int length = 0;  // In [1, kMaxRunLength].
  int element_bytes = 0;
  uint64_t first_index = 0;
  std::array<std::string_view, kMaxElementBytes> planes;
};

// Splits untrusted input into runs.
class RunReader {
 public:
  // `runs` must outlive the reader and its results. `value_bytes` is the size of one value.
  RunReader(std::string_view runs, int64_t value_bytes);

  bool is_done() const { return input_.BytesUntilLimit() == 0; }

  // Returns INVALID_ARGUMENT for an invalid header or a truncated run.
  absl::StatusOr<Run> ReadRun();

 private:
  std::string_view runs_;
  int64_t value_bytes_;
  google::protobuf::io::CodedInputStream input_;
};

// Writes the elements of `run` to `destination`, which is aligned for them. Returns
// INVALID_ARGUMENT for a corrupt plane. CompressArrays() explains `previous_row_offset`.
absl::Status DecodeRun(const Run& run, int64_t previous_row_offset, void* destination);

}  // namespace sparsewire::wire
