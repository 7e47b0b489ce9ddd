// Writes a result and progress updates to a call, as messages of bounded size.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "server/clock.h"
#include "server/rpc/call.h"
#include "sparsewire/spgemm.h"

namespace sparsewire::server {

// Call Begin() or BeginDense(), then Append() for the arrays in order, then Finish().
class ReplyWriter {
 public:
  // Reserves memory from the budget if that needs no wait.
  using MemoryReserver = std::function<absl::Status(int64_t bytes)>;

  // `max_result_bytes` is the client's limit, or 0 for none. Compression uses up to `max_threads`
  // threads if `try_reserve` grants their buffers, and otherwise only the calling thread.
  ReplyWriter(Call& call, int64_t max_result_bytes, int max_threads, MemoryReserver try_reserve);

  // Returns the memory to reserve for sending a result of `result_bytes`.
  int64_t GetPeakBytes(int64_t result_bytes) const;

  // Return RESOURCE_EXHAUSTED if the result exceeds the client's limit or a unary reply.
  absl::Status CheckSize(const Shape& shape) const;
  absl::Status CheckDenseSize(const DenseShape& shape) const;

  // Checks for cancellation, and periodically sends `progress_fraction` to a streaming client.
  absl::Status ReportProgress(double progress_fraction);

  // `shape.nnz` may be an upper bound.
  void Begin(const Shape& shape, bool values_only = false);
  void BeginDense(const DenseShape& shape);

  // Appends to the result's arrays, and writes each message that becomes full.
  absl::Status Append(const wire::ArraySpans& arrays);

  // Calls Begin(), then appends every row block of `stream`. The writer must outlive `stream`.
  absl::Status AppendStream(ProductStream& stream);

  // The message that Finish() writes, to which the handler adds its report or handle.
  v1::Reply& last() { return pending_; }
  absl::Status Finish();

  // The time that Append() spent encoding and waiting for the stream.
  double seconds() const { return seconds_; }

 private:
  absl::Status MakeTooLargeError(const std::string& size, bool is_dense) const;
  absl::Status CountResultBytes(const wire::ArraySpans& arrays);

  // Returns 0 while the reply is not compressed.
  int GetCompressionThreadCount();

  absl::Status AppendChunk(const wire::ArraySpans& arrays, std::string runs);
  absl::Status Flush();

  Call& call_;
  const int64_t max_message_bytes_;
  const int64_t max_result_bytes_;
  const int max_threads_;
  const MemoryReserver try_reserve_;

  int64_t declared_bytes_ = 0;  // An upper bound on the size of the result's arrays.
  int64_t appended_bytes_ = 0;
  int64_t appended_entries_ = 0;
  int compression_thread_count_ = 0;
  std::atomic<bool> has_compression_memory_ = false;  // Read by the threads that compute blocks.

  v1::Reply pending_;
  std::vector<std::string> pending_runs_;  // They follow the arrays of `pending_`.
  bool is_shape_pending_ = false;
  int64_t pending_wire_bytes_ = 0;
  int64_t pending_decoded_bytes_ = 0;

  TimePoint next_progress_time_;
  double seconds_ = 0;
};

}  // namespace sparsewire::server
