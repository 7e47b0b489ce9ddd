// The handlers of Store, Fetch, Describe, List and Release.
#include "core/base/status.h"
#include "proto/transport/metadata.h"
#include "server/handlers/handlers.h"
#include "server/handlers/request_fields.h"
#include "server/handlers/request_scope.h"

namespace sparsewire::server {
namespace {

// Returns a stored sparse or dense matrix.
absl::StatusOr<std::shared_ptr<const Store::Object>> FindRequestedMatrix(
    Store& store, const v1::HandleRequest& request) {
  RETURN_IF_ERROR(CheckRequestFields(request));
  ASSIGN_OR_RETURN(auto object, store.Find(request.handle()));
  if (!std::holds_alternative<StoredPlan>(*object)) return object;
  return InvalidArgument("the handle does not refer to a matrix");
}

// `object` must not be a plan.
v1::Matrix DescribeMatrix(const std::string& handle, const Store::Object& object) {
  v1::Matrix message;
  if (const auto* array = std::get_if<DenseArray>(&object)) {
    wire::EncodeStored(handle, array->shape(), message);
  } else {
    wire::EncodeStored(handle, std::get<CsrMatrix>(object).shape(), message);
  }
  return message;
}

}  // namespace

absl::Status HandleStore(ServerState& state, const v1::StoreRequest& request, Call& call) {
  RETURN_IF_ERROR(CheckRequestFields(request));
  if (!request.has_matrix() || request.matrix().has_handle()) {
    return InvalidArgument("the request has no matrix to store");
  }
  RequestScope scope(state, call);
  ASSIGN_OR_RETURN(const size_t index,
                   scope.upload().DeclareArray("matrix", "the matrix", request.matrix()));
  RETURN_IF_ERROR(scope.Admit(0));
  return scope.StoreAndReply(scope.upload().array(index), request.owner());
}

absl::Status HandleFetch(ServerState& state, const v1::HandleRequest& request, Call& call) {
  ASSIGN_OR_RETURN(const auto object, FindRequestedMatrix(state.store, request));
  const auto* dense = std::get_if<DenseArray>(object.get());
  const wire::ArraySpans arrays = dense != nullptr
                                      ? wire::ArraySpans{.values = dense->values()}
                                      : wire::ArraySpans::FromMatrix(std::get<CsrMatrix>(*object));
  RequestScope scope(state, call);
  ReplyWriter& reply = scope.reply();
  RETURN_IF_ERROR(scope.Admit(reply.GetPeakBytes(arrays.bytes())));
  if (dense != nullptr) {
    reply.BeginDense(dense->shape());
  } else {
    reply.Begin(std::get<CsrMatrix>(*object).shape());
  }
  RETURN_IF_ERROR(reply.Append(arrays));
  return reply.Finish();
}

absl::StatusOr<v1::Matrix> HandleDescribe(ServerState& state, const v1::HandleRequest& request) {
  ASSIGN_OR_RETURN(const auto object, FindRequestedMatrix(state.store, request));
  return DescribeMatrix(request.handle(), *object);
}

absl::StatusOr<v1::ListReply> HandleList(ServerState& state, const v1::ListRequest& request) {
  v1::ListReply reply;
  for (const auto& [handle, object] : state.store.List(request.owner())) {
    if (const auto* stored_plan = std::get_if<StoredPlan>(object.get())) {
      v1::StoredPlan& plan = *reply.add_plans();
      plan.set_handle(handle);
      wire::EncodeShape(stored_plan->plan.shape(), *plan.mutable_result());
      plan.set_type(plan.result().type());
    } else {
      const bool is_dense = std::holds_alternative<DenseArray>(*object);
      *(is_dense ? reply.add_arrays() : reply.add_matrices()) = DescribeMatrix(handle, *object);
    }
  }
  return reply;
}

absl::StatusOr<v1::ReleaseReply> HandleRelease(ServerState& state,
                                               const v1::HandleRequest& request) {
  if (request.request_ids_size() > wire::kMaxRequestIdCount) {
    return InvalidArgument("`request_ids` has ", request.request_ids_size(),
                           " elements, but the maximum is ", wire::kMaxRequestIdCount);
  }
  for (const std::string& request_id : request.request_ids()) {
    state.store.AbandonRequest(request_id);
  }
  if (request.request_ids().empty() || !request.handle().empty()) {
    RETURN_IF_ERROR(state.store.Release(request.handle()));
  }
  return v1::ReleaseReply();
}

}  // namespace sparsewire::server
