// Checks a request's first message for fields that its RPC does not use.
#include "server/handlers/request_fields.h"

#include <google/protobuf/unknown_field_set.h>

#include "core/base/status.h"
#include "proto/codec/matrix.h"

namespace sparsewire::server {
namespace {

// An option from a newer version of the .proto could change the result. Unknown fields outside the
// options messages are accepted, so that later versions can add hints.
absl::Status CheckNoUnknownOptions(const google::protobuf::Message& options, const char* field) {
  const auto& unknown_fields = options.GetReflection()->GetUnknownFields(options);
  if (unknown_fields.empty()) return absl::OkStatus();
  return InvalidArgument("`", field, "` has the field number ", unknown_fields.field(0).number(),
                         ", which this server does not support; upgrade the server");
}

template <typename Request>
absl::Status CheckSpMMOptions(const Request& request) {
  RETURN_IF_ERROR(CheckNoUnknownOptions(request.layout(), "layout"));
  return CheckNoUnknownOptions(request.run(), "run");
}

template <typename Request>
absl::Status CheckNoChunk(const Request& request) {
  if (!request.has_chunk()) return absl::OkStatus();
  return InvalidArgument("`chunk` is valid only in the later messages of a stream, not the first");
}

absl::Status CheckMaxResultBytes(int64_t max_result_bytes) {
  if (max_result_bytes >= 0) return absl::OkStatus();
  return InvalidArgument("max_result_bytes is ", max_result_bytes, ", but must not be negative");
}

}  // namespace

absl::Status CheckRequestFields(const v1::SpGEMMRequest& request, SpGEMMMethod method) {
  RETURN_IF_ERROR(CheckNoChunk(request));
  RETURN_IF_ERROR(CheckMaxResultBytes(request.max_result_bytes()));
  RETURN_IF_ERROR(CheckNoUnknownOptions(request.options(), "options"));
  if (method != SpGEMMMethod::kMultiply && (request.store() || !request.plan().empty())) {
    return InvalidArgument("only SpGEMM and SpGEMMStream accept the field `",
                           request.store() ? "store" : "plan", "`");
  }
  if (!request.plan().empty() && request.has_options()) {
    return InvalidArgument(
        "`options` cannot be combined with `plan`: a plan uses the options that it was analyzed "
        "with");
  }
  return absl::OkStatus();
}

absl::Status CheckRequestFields(const v1::SpMMRequest& request) {
  RETURN_IF_ERROR(CheckNoChunk(request));
  RETURN_IF_ERROR(CheckMaxResultBytes(request.max_result_bytes()));
  return CheckSpMMOptions(request);
}

absl::Status CheckRequestFields(const v1::ArrayRequest& request) {
  RETURN_IF_ERROR(CheckNoChunk(request));
  return CheckNoUnknownOptions(request.options(), "options");
}

absl::Status CheckRequestFields(const v1::TimeSpMMRequest& request) {
  return CheckSpMMOptions(request);
}

absl::Status CheckRequestFields(const v1::StoreRequest& request) { return CheckNoChunk(request); }

absl::Status CheckRequestFields(const v1::HandleRequest& request) {
  if (request.request_ids().empty()) return absl::OkStatus();
  return InvalidArgument("only Release accepts the field `request_ids`");
}

absl::Status CheckReferencedShape(const v1::Matrix& message, const Shape& actual,
                                  const char* name) {
  if (!message.has_handle() && !message.has_same_as() && !message.values_only()) {
    return absl::OkStatus();
  }
  v1::Matrix expected;
  wire::EncodeShape(actual, expected);
  // A field that is not set reads as 0.
  const auto check_field = [&](const char* field, int64_t given, int64_t referenced) {
    if (given == 0 || given == referenced) return absl::OkStatus();
    return InvalidArgument(name, ": `", field, "` is ", given,
                           ", but the matrix that it refers to has ", referenced);
  };
  RETURN_IF_ERROR(check_field("rows", message.rows(), expected.rows()));
  RETURN_IF_ERROR(check_field("cols", message.cols(), expected.cols()));
  // Upload compares the count and type of new values with those of the plan.
  if (message.values_only()) return absl::OkStatus();
  RETURN_IF_ERROR(check_field("nnz", message.nnz(), expected.nnz()));
  return check_field("type", message.type(), expected.type());
}

}  // namespace sparsewire::server
