// Joins the messages of a reply into a matrix, a report and a handle.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "client/rpc/attempt.h"
#include "proto/codec/matrix_assembler.h"

namespace sparsewire::internal {

// Every method returns DATA_LOSS for a reply that is malformed.
class ReplyAssembler {
 public:
  // Moves the report, plan, size and profile out of `message`.
  absl::Status Append(v1::Reply& message);

  // Appends every remaining message of a streaming RPC, and returns the status of the RPC.
  absl::Status ReadAll(Attempt& attempt);

  // Sets the `server` of the report, if the reply has one.
  void SetServerAddress(const wire::Address& address);

  // The reply's fields other than its shape and arrays.
  const v1::Reply& last() const { return last_; }

  const Shape& shape() const { return shape_; }

  // Each validates the arrays and returns them. Call at most one of these, once.
  absl::StatusOr<CsrMatrix> TakeMatrix();
  absl::StatusOr<wire::ValidatedArrays> TakeValidatedArrays();
  absl::StatusOr<CsrMatrix> TakeValuesFor(const CsrMatrix& pattern);
  absl::StatusOr<DenseMatrix> TakeDense();

 private:
  absl::StatusOr<wire::MatrixAssembler> TakeAssembler();

  Shape shape_;
  std::optional<wire::MatrixAssembler> assembler_;
  v1::Reply last_;
};

}  // namespace sparsewire::internal
