// Implements the client's calls whose operands may be dense: SpMM, array operations and Store().
#include <concepts>
#include <string>
#include <type_traits>
#include <utility>

#include "client/rpc/lease.h"
#include "client/rpc/request_writer.h"
#include "core/base/status.h"
#include "proto/codec/limits.h"
#include "proto/codec/messages.h"
#include "sparsewire/client.h"

namespace sparsewire {

using internal::Connection;
using internal::Lease;
using internal::MakeOldServerError;
using internal::ReplyAssembler;
using internal::RequestWriter;
using internal::Route;

namespace {

// These add an operand, which errors call `name`, to the request's field `message`.
absl::Status AddOperand(const CsrMatrix& matrix, const char* /*name*/, v1::Matrix& message,
                        RequestWriter& request) {
  request.AddMatrix(message, matrix);
  return absl::OkStatus();
}

absl::Status AddOperand(const DenseView& view, const char* name, v1::Matrix& message,
                        RequestWriter& request) {
  RETURN_IF_ERROR(CheckView(view, name));
  wire::EncodeDenseShape(view.shape(), message);
  request.AddArrays(message, {.values = view.values});
  return absl::OkStatus();
}

template <std::derived_from<RemoteObject> Stored>
absl::Status AddOperand(const Stored& stored, const char* /*name*/, v1::Matrix& message,
                        RequestWriter& /*request*/) {
  wire::EncodeStored(stored.handle(), stored.shape(), message);
  return absl::OkStatus();
}

template <typename... Alternatives>
absl::Status AddOperand(const std::variant<Alternatives...>& operand, const char* name,
                        v1::Matrix& message, RequestWriter& request) {
  return std::visit([&](const auto& value) { return AddOperand(value, name, message, request); },
                    operand);
}

// Adds x or y to `first`, in the field that `add_matrix` or `add_scalar` creates.
absl::Status AddArrayOperand(const ArrayOperand& operand, const char* name,
                             v1::Matrix* (v1::ArrayRequest::*add_matrix)(),
                             v1::Scalar* (v1::ArrayRequest::*add_scalar)(), v1::ArrayRequest& first,
                             RequestWriter& request) {
  const auto add = [&]<typename T>(const T& value) {
    if constexpr (std::is_same_v<T, Scalar>) {
      wire::Encode(value, *(first.*add_scalar)());
      return absl::OkStatus();
    } else if constexpr (std::is_same_v<T, DenseArray>) {
      return AddOperand(value.view(), name, *(first.*add_matrix)(), request);
    } else {
      return AddOperand(value, name, *(first.*add_matrix)(), request);
    }
  };
  return std::visit(add, operand);
}

StoredArray OwnStoredArray(const std::shared_ptr<Connection>& connection,
                           const ReplyAssembler& reply) {
  const Shape& shape = reply.shape();
  return {Lease::Own(connection, reply.last().matrix().handle()),
          {shape.rows, shape.cols, shape.type}};
}

// The unary RPC has lower latency, but limits the result size and reports no progress.
internal::Method SelectSpMMMethod(const SpMMOperands& operands, const SpMMOptions& options,
                                  bool stores_result) {
  constexpr double kMaxUnaryProducts = 1e7;  // Tens of milliseconds on a board.
  const Shape a = GetShape(operands.a);
  const int64_t vectors = std::visit([](const auto& x) { return x.shape().cols; }, operands.x);
  const double result_values = static_cast<double>(options.layout.transpose_a ? a.cols : a.rows) *
                               static_cast<double>(vectors);
  const double products = static_cast<double>(a.nnz) * static_cast<double>(vectors) *
                          static_cast<double>(options.run.iterations);
  const bool is_small = (stores_result || result_values * sizeof(double) <= wire::kChunkBytes) &&
                        products <= kMaxUnaryProducts;
  return {"SpMM", is_small ? "SpMMUnary" : nullptr, /*is_unary_extension=*/true};
}

// Returns the part of `request` that a server of release 0.1 lacks, or null. Such a server rejects
// complex values, so conjugate_a has no effect there.
const char* FindNewSpMMFeature(const v1::SpMMRequest& request, const SpMMOptions& options) {
  if (request.store() || request.x().has_handle()) return "stored dense arrays";
  if (request.has_addend()) return "the option addend in SpMM";
  if (options.layout.semiring != Semiring::kPlusTimes) return "the option semiring in SpMM";
  if (options.run.ScalesProduct()) return "the option alpha in SpMM";
  return options.run.beta != 1 || options.run.beta_imag != 0 ? "the option beta in SpMM" : nullptr;
}

absl::StatusOr<ReplyAssembler> SendSpMM(Connection& connection, const SpMMOperands& operands,
                                        const SpMMOptions& options, bool stores_result,
                                        const CallOptions& call) {
  v1::SpMMRequest first;
  RequestWriter request(first);
  wire::Encode(options.layout, *first.mutable_layout());
  wire::Encode(options.run, *first.mutable_run());
  RETURN_IF_ERROR(AddOperand(operands.a, "A", *first.mutable_a(), request));
  RETURN_IF_ERROR(AddOperand(operands.x, "X", *first.mutable_x(), request));
  if (operands.addend) {
    RETURN_IF_ERROR(AddOperand(*operands.addend, "the addend", *first.mutable_addend(), request));
  }
  const bool has_stored_operand =
      first.a().has_handle() || first.x().has_handle() || first.addend().has_handle();
  Route route = has_stored_operand ? Route::kPinned : Route::kAny;
  if (stores_result) {
    first.set_store(true);
    first.set_owner(connection.options().owner);
    route = Route::kStore;
  } else {
    first.set_max_result_bytes(connection.options().max_result_bytes);
  }
  auto reply =
      request.Send(connection, SelectSpMMMethod(operands, options, stores_result), route, call);
  const char* new_feature = request.is_old_server() ? FindNewSpMMFeature(first, options) : nullptr;
  if (new_feature != nullptr) return MakeOldServerError(new_feature);
  return reply;
}

absl::StatusOr<ArrayOperand> SendArrayOperation(const std::shared_ptr<Connection>& connection,
                                                ArrayOperation operation, const ArrayOperand& x,
                                                const std::optional<ArrayOperand>& y,
                                                const ArrayOptions& options,
                                                const CallOptions& call) {
  using Request = v1::ArrayRequest;
  const bool returns_scalar = ReturnsScalar(operation, options);
  Request first;
  RequestWriter request(first);
  first.set_operation(wire::Encode(operation));
  wire::Encode(options, *first.mutable_options());
  if (!returns_scalar) first.set_owner(connection->options().owner);
  RETURN_IF_ERROR(
      AddArrayOperand(x, "x", &Request::mutable_x, &Request::mutable_x_scalar, first, request));
  if (y) {
    RETURN_IF_ERROR(
        AddArrayOperand(*y, "y", &Request::mutable_y, &Request::mutable_y_scalar, first, request));
  }
  auto reply = request.Send(*connection, {"ApplyArrayOperation", "ApplyArrayOperationUnary"},
                            returns_scalar ? Route::kPinned : Route::kStore, call);
  if (absl::IsUnimplemented(reply.status())) return MakeOldServerError("array operations");
  RETURN_IF_ERROR(reply.status());
  if (returns_scalar) {
    ASSIGN_OR_RETURN(DenseMatrix scalar, reply->TakeDense());
    return DenseArray(std::move(scalar));
  }
  const v1::Matrix& result = reply->last().matrix();
  if (result.stored_dense()) return OwnStoredArray(connection, *reply);
  return StoredMatrix(Lease::Own(connection, result.handle()), reply->shape());
}

}  // namespace

absl::StatusOr<DenseProduct> Client::SpMM(const Operand& a, const DenseView& x,
                                          const SpMMOptions& options,
                                          const CallOptions& call) const {
  return SpMM(SpMMOperands{a, x}, options, call);
}

absl::StatusOr<DenseProduct> Client::SpMM(const SpMMOperands& operands, const SpMMOptions& options,
                                          const CallOptions& call) const {
  ASSIGN_OR_RETURN(ReplyAssembler reply,
                   SendSpMM(*connection_, operands, options, /*stores_result=*/false, call));
  ASSIGN_OR_RETURN(DenseMatrix y, reply.TakeDense());
  ASSIGN_OR_RETURN(SpMMReport report, wire::DecodeSpMMReport(reply.last().report()));
  return DenseProduct{std::move(y), std::move(report)};
}

absl::StatusOr<StoredDenseProduct> Client::SpMMAndStore(const SpMMOperands& operands,
                                                        const SpMMOptions& options,
                                                        const CallOptions& call) const {
  ASSIGN_OR_RETURN(const ReplyAssembler reply,
                   SendSpMM(*connection_, operands, options, /*stores_result=*/true, call));
  StoredArray y = OwnStoredArray(connection_, reply);
  ASSIGN_OR_RETURN(SpMMReport report, wire::DecodeSpMMReport(reply.last().report()));
  return StoredDenseProduct{std::move(y), std::move(report)};
}

absl::StatusOr<ArrayOperand> Client::ApplyArrayOperation(ArrayOperation operation,
                                                         const ArrayOperand& x,
                                                         const std::optional<ArrayOperand>& y,
                                                         const ArrayOptions& options,
                                                         const CallOptions& call) const {
  return SendArrayOperation(connection_, operation, x, y, options, call);
}

absl::StatusOr<StoredMatrix> StoredMatrix::Transposed(const CallOptions& call) const {
  ASSIGN_OR_RETURN(ArrayOperand transpose,
                   SendArrayOperation(connection(), ArrayOperation::kSliceRows, *this, std::nullopt,
                                      {.transpose_x = true}, call));
  return std::get<StoredMatrix>(std::move(transpose));
}

absl::StatusOr<StoredArray> Client::Store(const DenseView& array, const CallOptions& call) const {
  v1::StoreRequest first;
  RequestWriter request(first);
  first.set_owner(connection_->options().owner);
  RETURN_IF_ERROR(AddOperand(array, "the array", *first.mutable_matrix(), request));
  const auto reply = request.Send(*connection_, {"Store"}, Route::kStore, call);
  if (request.is_old_server()) return MakeOldServerError("stored dense arrays");
  RETURN_IF_ERROR(reply.status());
  return OwnStoredArray(connection_, *reply);
}

}  // namespace sparsewire
