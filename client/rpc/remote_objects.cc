// Implements the client objects that refer to stored matrices, arrays and plans.
#include <array>
#include <utility>

#include "client/rpc/lease.h"
#include "client/rpc/product_request.h"
#include "core/base/status.h"
#include "proto/codec/messages.h"
#include "sparsewire/client.h"

namespace sparsewire {

using internal::Lease;
using internal::ProductRequest;
using internal::ReplyAssembler;

namespace {

absl::StatusOr<ReplyAssembler> SendFetch(internal::Connection& connection,
                                         const std::string& handle, const CallOptions& call) {
  v1::HandleRequest request;
  request.set_handle(handle);
  return internal::RequestWriter(request).Send(connection, {"Fetch"}, internal::Route::kPinned,
                                               call);
}

}  // namespace

const std::string& RemoteObject::handle() const { return lease_->handle(); }
absl::Status RemoteObject::Release(const CallOptions& call) const {
  return connection()->Release(handle(), call);
}
void RemoteObject::Detach() const { lease_->Detach(); }

const std::shared_ptr<internal::Connection>& RemoteObject::connection() const {
  return lease_->connection();
}

absl::StatusOr<CsrMatrix> StoredMatrix::Fetch(const CallOptions& call) const {
  ASSIGN_OR_RETURN(ReplyAssembler reply, SendFetch(*connection(), handle(), call));
  return reply.TakeMatrix();
}

absl::StatusOr<DenseMatrix> StoredArray::Fetch(const CallOptions& call) const {
  ASSIGN_OR_RETURN(ReplyAssembler reply, SendFetch(*connection(), handle(), call));
  ASSIGN_OR_RETURN(DenseMatrix matrix, reply.TakeDense());
  matrix.rows = shape_.rows;  // This may be a view in another shape.
  matrix.cols = shape_.cols;
  RETURN_IF_ERROR(CheckView(matrix.view(), "the fetched array"));
  return matrix;
}

absl::StatusOr<StoredArray> StoredArray::Reshape(int64_t rows, int64_t cols) const {
  RETURN_IF_ERROR(CheckView({rows, cols, {shape_.type, nullptr, shape_.size()}}, "the new shape"));
  StoredArray view = *this;
  view.shape_ = {rows, cols, shape_.type};
  return view;
}

struct RemotePlan::State {
  // Adds the operands that differ from the analyzed ones, which the server has stored.
  void AddOperands(const RemoteOperands& operands, ProductRequest& request) const {
    const wire::Slots<Operand> given = wire::ToSlots(operands);
    for (size_t slot = 0; slot < wire::kSlotCount; ++slot) {
      if (!given[slot] ||
          (analyzed[slot] && internal::SharesPatternAndValues(*given[slot], *analyzed[slot]))) {
        continue;
      }
      request.AddOperand(slot, *given[slot], HasAnalyzedPattern(slot, *given[slot]));
    }
  }

  // Returns whether sending only the values suffices. Otherwise the whole operand is sent, and the
  // server compares the sparsity patterns.
  bool HasAnalyzedPattern(size_t slot, const Operand& operand) const {
    const auto* local = std::get_if<CsrMatrix>(&operand);
    const auto* analyzed_matrix =
        analyzed[slot] ? std::get_if<CsrMatrix>(&*analyzed[slot]) : nullptr;
    return local != nullptr && analyzed_matrix != nullptr &&
           HaveSamePattern(*local, *analyzed_matrix) &&
           (local->type() == analyzed_matrix->type() || slot == wire::kMaskSlot);
  }

  // Adds each non-empty value array. One that repeats an earlier operand is sent as an alias.
  void AddValues(const OperandValues& values, ProductRequest& request) const {
    const std::array<Values, wire::kSlotCount> given = {values.a, values.b, values.third, Values(),
                                                        values.addend};
    const auto is_same_operand = [&](size_t i, size_t j) {
      return given[i].data == given[j].data && given[i].size == given[j].size &&
             given[i].type == given[j].type && analyzed[i] && analyzed[j] &&
             internal::SharesPattern(*analyzed[i], *analyzed[j]);
    };
    for (size_t slot = 0; slot < wire::kSlotCount; ++slot) {
      if (given[slot].type == ValueType::kPattern) continue;
      size_t first_equal_slot = 0;
      while (first_equal_slot < slot && !is_same_operand(first_equal_slot, slot)) {
        ++first_equal_slot;
      }
      if (first_equal_slot < slot) {
        request.AddAlias(slot, first_equal_slot);
      } else {
        request.AddValues(slot, given[slot]);
      }
    }
  }

  absl::StatusOr<Product> Multiply(ProductRequest& request, const CallOptions& call) const {
    ASSIGN_OR_RETURN(ReplyAssembler reply, request.Multiply(call));
    ASSIGN_OR_RETURN(CsrMatrix matrix, reply.TakeValuesFor(pattern));
    ASSIGN_OR_RETURN(Report multiply_report, wire::Decode(reply.last().report()));
    return Product{std::move(matrix), std::move(multiply_report)};
  }

  wire::Slots<Operand> analyzed;
  CsrMatrix pattern;
  ValueType type = ValueType::kF64;
  Report report;
};

absl::StatusOr<RemotePlan> Client::Analyze(const RemoteOperands& operands,
                                           const SpGEMMOptions& options,
                                           const CallOptions& call) const {
  ProductRequest request(connection_);
  request.SetProduct(operands, options);
  ASSIGN_OR_RETURN(ReplyAssembler reply, request.Analyze(call));
  auto lease = Lease::Own(connection_, reply.last().plan().handle());
  auto state = std::make_shared<RemotePlan::State>();
  state->analyzed = wire::ToSlots(operands);
  ASSIGN_OR_RETURN(state->pattern, reply.TakeMatrix());
  ASSIGN_OR_RETURN(state->type, wire::Decode(reply.last().plan().type()));
  ASSIGN_OR_RETURN(state->report, wire::Decode(reply.last().report()));
  return RemotePlan(std::move(lease), std::move(state));
}

const CsrMatrix& RemotePlan::pattern() const { return state_->pattern; }
const Report& RemotePlan::report() const { return state_->report; }

Shape RemotePlan::shape() const {
  return {pattern().rows(), pattern().cols(), pattern().nnz(), state_->type};
}

absl::StatusOr<Product> RemotePlan::Multiply(const OperandValues& values,
                                             const CallOptions& call) const {
  ProductRequest request(connection());
  request.SetPlan(handle(), shape());
  state_->AddValues(values, request);
  return state_->Multiply(request, call);
}

absl::StatusOr<Product> RemotePlan::Multiply(const RemoteOperands& operands,
                                             const CallOptions& call) const {
  ProductRequest request(connection());
  request.SetPlan(handle(), shape());
  state_->AddOperands(operands, request);
  return state_->Multiply(request, call);
}

absl::StatusOr<StoredProduct> RemotePlan::MultiplyAndStore(const RemoteOperands& operands,
                                                           const CallOptions& call) const {
  ProductRequest request(connection());
  request.SetPlan(handle(), shape());
  state_->AddOperands(operands, request);
  return request.MultiplyAndStore(call);
}

}  // namespace sparsewire
