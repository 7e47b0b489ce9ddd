// Reassembles a matrix from the arrays of a sequence of untrusted `Matrix` messages.
#pragma once

#include <google/protobuf/io/zero_copy_stream.h>

#include <array>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "core/matrix/validate.h"
#include "proto/codec/matrix.h"
#include "sparsewire/executor.h"

namespace sparsewire::wire {

struct ValidatedArrays {
  CsrArrays arrays;
  RowOrder order = RowOrder::kCanonical;
};

class MatrixAssembler {
 public:
  // `shape.nnz` may be an upper bound: memory is committed only as elements arrive. Errors call the
  // matrix `name`.
  MatrixAssembler(const Shape& shape, bool values_only, std::string name);

  // Decodes the runs of each compressed message on up to `thread_count` threads of `executor`.
  void SetThreads(Executor& executor, int thread_count);

  // Appends the arrays of `message`, then its compressed runs. Returns INVALID_ARGUMENT for
  // elements beyond the declared shape, values of another type and corrupt runs.
  absl::Status Append(const v1::Matrix& message);

  // Append() for a request message after the first. The message must have a chunk with elements,
  // and nothing else.
  absl::Status AppendChunk(const v1::LaterRequest& request);

  // The fast path of Append(), with one copy instead of two. It reads the `size` serialized bytes
  // of a message that has only packed arrays, in its Matrix field number `field`. Returns false and
  // appends nothing for any other message, and for one that Append() would reject.
  bool AppendSerialized(google::protobuf::io::ZeroCopyInputStream& bytes, int size, int field);

  // Validates the elements received so far, while they are in the cache. TakeMatrix() validates the
  // rest, and reports the errors.
  void ValidateReceived();

  bool is_complete() const { return received_ == declared_; }

  // Returns INVALID_ARGUMENT, naming the array, if one is shorter than declared.
  absl::Status CheckComplete() const;

  // Returns the received arrays without validation.
  CsrArrays TakeArrays() &&;

  // Validates the arrays, and leaves the entries of each row in the order received.
  absl::StatusOr<ValidatedArrays> TakeValidatedArrays() &&;

  // Validates and canonicalizes as CsrMatrix::Adopt() does. Sorting rows reserves memory and polls
  // for cancellation through `context`.
  absl::StatusOr<CsrMatrix> TakeMatrix(const Context& context = {}) &&;

  // Returns the values as a dense matrix, without validation.
  DenseMatrix TakeDenseMatrix() &&;

 private:
  using Lengths = std::array<int64_t, 3>;  // Indexed by ArrayKind.

  int64_t GetElementBytes(ArrayKind array) const;
  void* GetElementAddress(ArrayKind array, int64_t index);

  // Adds `count` to lengths[array], and returns the address of the first added element. Fails if
  // the array would exceed its declared length.
  absl::StatusOr<void*> ExtendArray(ArrayKind array, int64_t count, Lengths& lengths);

  absl::Status AppendCompressed(const std::string& runs);

  std::string name_;
  Shape shape_;
  Lengths declared_;
  Lengths received_{};
  CsrArrays arrays_;
  CsrValidator validator_;
  Executor* executor_ = nullptr;
  int thread_count_ = 1;
};

}  // namespace sparsewire::wire
