// The handler of ApplyArrayOperation: one elementwise operation, reduction or selection.
#include <optional>

#include "core/base/status.h"
#include "core/runtime/phase_timer.h"
#include "proto/codec/messages.h"
#include "server/handlers/handlers.h"
#include "server/handlers/request_fields.h"
#include "server/handlers/request_scope.h"
#include "sparsewire/array_operations.h"

namespace sparsewire::server {
namespace {

// Returns the index in `upload` of the operand `name`, or nullopt unless it is a matrix.
absl::StatusOr<std::optional<size_t>> DeclareIfPresent(const char* name, bool is_present,
                                                       const v1::Matrix& message, Upload& upload) {
  if (!is_present) return std::nullopt;
  return upload.DeclareArray(name, name, message);
}

absl::Status SendScalar(const DenseArray& scalar, ReplyWriter& reply) {
  reply.BeginDense(scalar.shape());
  RETURN_IF_ERROR(reply.Append({.values = scalar.values()}));
  return reply.Finish();
}

}  // namespace

absl::Status HandleArrayOperation(ServerState& state, const v1::ArrayRequest& request, Call& call) {
  RETURN_IF_ERROR(CheckRequestFields(request));
  if (!request.has_x() && !request.has_x_scalar()) {
    return InvalidArgument("the request has no operand x");
  }
  RequestScope scope(state, call);
  Upload& upload = scope.upload();
  ASSIGN_OR_RETURN(const ArrayOperation operation, wire::Decode(request.operation()));
  ASSIGN_OR_RETURN(ArrayOptions options, wire::Decode(request.options()));
  options.threads = scope.GetThreadCount(options.threads);
  ASSIGN_OR_RETURN(const auto x_index, DeclareIfPresent("x", request.has_x(), request.x(), upload));
  ASSIGN_OR_RETURN(const auto y_index, DeclareIfPresent("y", request.has_y(), request.y(), upload));
  RETURN_IF_ERROR(scope.Admit(0));

  const Array x = x_index ? upload.array(*x_index) : Array(wire::Decode(request.x_scalar()));
  std::optional<Array> y;
  if (y_index) y = upload.array(*y_index);
  if (request.has_y_scalar()) y = wire::Decode(request.y_scalar());
  ArrayOperationRecord record{operation};
  const absl::StatusOr<Array> result = [&] {
    const PhaseTimer timer(record.compute_seconds);
    return ApplyArrayOperation(operation, x, y, options, scope.context());
  }();
  RETURN_IF_ERROR(result.status());
  RETURN_IF_ERROR(ReturnsScalar(operation, options)
                      ? SendScalar(std::get<DenseArray>(*result), scope.reply())
                      : scope.StoreAndReply(*result, request.owner()));
  call.RecordArrayOperation(record);
  return absl::OkStatus();
}

}  // namespace sparsewire::server
