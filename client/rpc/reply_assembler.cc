// Decodes the messages of a reply into a matrix, a report and a handle.
#include "client/rpc/reply_assembler.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "proto/codec/byte_buffer.h"

namespace sparsewire::internal {
namespace {

constexpr const char* kResultName = "the result";

// Returns OK if `cause` is OK.
absl::Status MakeDataLossError(const absl::Status& cause) {
  if (cause.ok()) return cause;
  return absl::DataLossError(absl::StrCat("the server's reply is corrupt: ", cause.message()));
}

template <typename Matrix>
absl::StatusOr<Matrix> MapErrorToDataLoss(absl::StatusOr<Matrix> matrix) {
  RETURN_IF_ERROR(MakeDataLossError(matrix.status()));
  return matrix;
}

}  // namespace

absl::Status ReplyAssembler::Append(v1::Reply& message) {
  if (message.has_matrix()) {
    const v1::Matrix& matrix = message.matrix();
    if (!assembler_) {
      const absl::StatusOr<Shape> shape = wire::DecodeShape(matrix, kResultName);
      RETURN_IF_ERROR(MakeDataLossError(shape.status()));
      shape_ = *shape;
      assembler_.emplace(shape_, wire::HasOnlyValues(matrix), kResultName);
    }
    RETURN_IF_ERROR(MakeDataLossError(assembler_->Append(matrix)));
    if (matrix.has_handle()) *last_.mutable_matrix() = matrix;
  }
  if (message.has_report()) last_.mutable_report()->Swap(message.mutable_report());
  if (message.has_microbenchmarks()) {
    last_.mutable_microbenchmarks()->Swap(message.mutable_microbenchmarks());
  }
  if (message.has_plan()) last_.mutable_plan()->Swap(message.mutable_plan());
  if (message.has_size()) last_.mutable_size()->Swap(message.mutable_size());
  if (message.has_profile()) last_.mutable_profile()->Swap(message.mutable_profile());
  return absl::OkStatus();
}

void ReplyAssembler::SetServerAddress(const wire::Address& address) {
  if (last_.has_report()) last_.mutable_report()->set_server(address.ToString());
}

absl::Status ReplyAssembler::ReadAll(Attempt& attempt) {
  v1::Reply message;
  const auto append_serialized = [this](grpc::ByteBuffer& bytes) {
    return assembler_ && wire::AppendSerialized(bytes, v1::Reply::kMatrixFieldNumber, *assembler_);
  };
  while (attempt.Read(message, append_serialized)) {
    if (message.progress() > 0) attempt.monitor().set_progress(message.progress());
    if (const absl::Status status = Append(message); !status.ok()) {
      attempt.Cancel(status);
      break;
    }
    if (assembler_) assembler_->ValidateReceived();
  }
  return attempt.Finish();
}

absl::StatusOr<wire::MatrixAssembler> ReplyAssembler::TakeAssembler() {
  if (!assembler_) return MakeDataLossError(absl::NotFoundError("it has no matrix"));
  return *std::move(assembler_);
}

absl::StatusOr<CsrMatrix> ReplyAssembler::TakeMatrix() {
  ASSIGN_OR_RETURN(wire::MatrixAssembler assembler, TakeAssembler());
  return MapErrorToDataLoss(std::move(assembler).TakeMatrix());
}

absl::StatusOr<wire::ValidatedArrays> ReplyAssembler::TakeValidatedArrays() {
  ASSIGN_OR_RETURN(wire::MatrixAssembler assembler, TakeAssembler());
  return MapErrorToDataLoss(std::move(assembler).TakeValidatedArrays());
}

absl::StatusOr<CsrMatrix> ReplyAssembler::TakeValuesFor(const CsrMatrix& pattern) {
  ASSIGN_OR_RETURN(wire::MatrixAssembler assembler, TakeAssembler());
  return MapErrorToDataLoss(pattern.WithValues(std::move(assembler).TakeArrays().values));
}

absl::StatusOr<DenseMatrix> ReplyAssembler::TakeDense() {
  ASSIGN_OR_RETURN(wire::MatrixAssembler assembler, TakeAssembler());
  DenseMatrix matrix = std::move(assembler).TakeDenseMatrix();
  RETURN_IF_ERROR(MakeDataLossError(CheckView(matrix.view(), kResultName)));
  return matrix;
}

}  // namespace sparsewire::internal
