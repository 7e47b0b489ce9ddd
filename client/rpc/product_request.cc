// Encodes the operands and options of an SpGEMM as a request, and sends it.
#include "client/rpc/product_request.h"

#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/rpc/lease.h"
#include "core/base/status.h"
#include "proto/codec/limits.h"
#include "proto/codec/messages.h"

namespace sparsewire::internal {
namespace {

bool SharesIndexArrays(const CsrMatrix& a, const CsrMatrix& b) {
  return a.row_offsets().data() == b.row_offsets().data() &&
         a.columns().data() == b.columns().data() && a.rows() == b.rows() && a.cols() == b.cols();
}

bool SharesValues(const CsrMatrix& a, const CsrMatrix& b) {
  return a.type() == b.type() && a.values().data == b.values().data;
}

}  // namespace

bool SharesPattern(const Operand& a, const Operand& b) {
  if (a.index() != b.index()) return false;
  if (const auto* local = std::get_if<CsrMatrix>(&a)) {
    return SharesIndexArrays(*local, std::get<CsrMatrix>(b));
  }
  return std::get<StoredMatrix>(a).handle() == std::get<StoredMatrix>(b).handle();
}

bool SharesPatternAndValues(const Operand& a, const Operand& b) {
  const auto* local = std::get_if<CsrMatrix>(&a);
  return SharesPattern(a, b) && (local == nullptr || SharesValues(*local, std::get<CsrMatrix>(b)));
}

ProductRequest::ProductRequest(std::shared_ptr<Connection> connection)
    : connection_(std::move(connection)) {
  request_.set_max_result_bytes(connection_->options().max_result_bytes);
}

void ProductRequest::SetProduct(const RemoteOperands& operands, const SpGEMMOptions& options) {
  wire::Encode(options, *request_.mutable_options());
  const wire::Slots<Operand> slots = wire::ToSlots(operands);
  wire::Slots<Shape> shapes;
  for (size_t slot = 0; slot < wire::kSlotCount; ++slot) {
    if (!slots[slot]) continue;
    AddOperand(slot, *slots[slot]);
    shapes[slot] = GetShape(*slots[slot]);
  }
  result_bytes_bound_ =
      wire::GetResultBytesBound(wire::FromSlots(shapes), options, wire::kMaxUnaryResultBytes + 1);
}

void ProductRequest::SetPlan(const std::string& handle, const Shape& result) {
  request_.set_plan(handle);
  route_ = Route::kPinned;
  result_bytes_bound_ = result.bytes();
}

v1::Matrix& ProductRequest::AddHeader(size_t slot) {
  return *(request_.*wire::kOperandFields[slot].add)();
}

void ProductRequest::AddOperand(size_t slot, const Operand& operand, bool values_only) {
  if (const auto* stored = std::get_if<StoredMatrix>(&operand)) {
    AddHeader(slot).set_handle(stored->handle());
    route_ = Route::kPinned;
    stored_bytes_ += stored->shape().bytes();
    return;
  }
  const bool is_mask = slot == wire::kMaskSlot;
  const auto& given = std::get<CsrMatrix>(operand);
  const CsrMatrix matrix = is_mask ? given.Pattern() : given;
  // The plan has the pattern, and there are no values to send.
  if (values_only && matrix.type() == ValueType::kPattern) return;
  for (size_t earlier = 0; earlier < slot; ++earlier) {
    const std::optional<CsrMatrix>& sent = sent_matrices_[earlier];
    if (sent && SharesIndexArrays(*sent, matrix) && (is_mask || SharesValues(*sent, matrix))) {
      return AddAlias(slot, earlier);
    }
  }
  sent_matrices_[slot] = matrix;
  if (values_only) return AddValues(slot, matrix.values());
  writer_.AddMatrix(AddHeader(slot), matrix);
}

void ProductRequest::AddValues(size_t slot, const Values& values) {
  v1::Matrix& header = AddHeader(slot);
  wire::EncodeShape({.nnz = values.size, .type = values.type}, header);
  header.set_values_only(true);
  writer_.AddArrays(header, {.values = values});
}

void ProductRequest::AddAlias(size_t slot, size_t earlier_slot) {
  AddHeader(slot).set_same_as(wire::kOperandFields[earlier_slot].field);
}

absl::StatusOr<ReplyAssembler> ProductRequest::Send(const Method& method, Route route,
                                                    const CallOptions& call) {
  absl::StatusOr<ReplyAssembler> sent = writer_.Send(*connection_, method, route, call);
  // An old server's error has only the semiring's number.
  if (const v1::Semiring semiring = request_.options().semiring();
      writer_.is_old_server() && semiring > v1::SEMIRING_MIN_PLUS) {
    return MakeOldServerError(absl::StrCat("the semiring ", Name(static_cast<Semiring>(semiring))));
  }
  ASSIGN_OR_RETURN(ReplyAssembler reply, std::move(sent));
  if (!writer_.is_old_server()) return reply;
  std::vector<const google::protobuf::FieldDescriptor*> fields;  // In order of their numbers.
  v1::SpGEMMOptions::GetReflection()->ListFields(request_.options(), &fields);
  constexpr int kLastReleasedField = v1::SpGEMMOptions::kBaselineFieldNumber;
  if (fields.empty() || fields.back()->number() <= kLastReleasedField) return reply;
  for (const std::string& handle : {reply.last().matrix().handle(), reply.last().plan().handle()}) {
    if (!handle.empty()) connection_->Release(handle, call).IgnoreError();
  }
  return MakeOldServerError(absl::StrCat("the option ", fields.back()->name()));
}

absl::StatusOr<ReplyAssembler> ProductRequest::Multiply(const CallOptions& call) {
  // The unary RPC has lower latency, but limits the result size and reports no progress.
  const bool is_small = writer_.bytes() + stored_bytes_ <= wire::kChunkBytes &&
                        result_bytes_bound_ <= wire::kMaxUnaryResultBytes;
  return Send({"SpGEMMStream", is_small ? "SpGEMM" : nullptr}, route_, call);
}

absl::StatusOr<StoredProduct> ProductRequest::MultiplyAndStore(const CallOptions& call) {
  request_.set_store(true);
  request_.set_owner(connection_->options().owner);
  route_ = Route::kStore;
  ASSIGN_OR_RETURN(const ReplyAssembler reply, Multiply(call));
  StoredMatrix matrix(Lease::Own(connection_, reply.last().matrix().handle()), reply.shape());
  ASSIGN_OR_RETURN(Report report, wire::Decode(reply.last().report()));
  return StoredProduct{std::move(matrix), std::move(report)};
}

absl::StatusOr<ReplyAssembler> ProductRequest::Estimate(const CallOptions& call) {
  return Send({"Estimate"}, route_, call);
}

absl::StatusOr<ReplyAssembler> ProductRequest::Analyze(const CallOptions& call) {
  request_.set_owner(connection_->options().owner);
  return Send({"Analyze"}, Route::kStore, call);
}

}  // namespace sparsewire::internal
