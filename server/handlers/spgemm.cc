// The handlers of SpGEMM, SpGEMMStream, Estimate and Analyze.
#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "core/base/status.h"
#include "proto/codec/limits.h"
#include "proto/codec/messages.h"
#include "proto/codec/operands.h"
#include "server/handlers/handlers.h"
#include "server/handlers/old_clients.h"
#include "server/handlers/request_fields.h"
#include "server/handlers/request_scope.h"

namespace sparsewire::server {
namespace {

using wire::kSlotCount;
using wire::Slots;

// Declares the request's operands, and returns the index of each in `upload`. `planned` supplies
// the sparsity pattern of operands that have only values.
absl::StatusOr<Slots<size_t>> DeclareOperands(const v1::SpGEMMRequest& request, Upload& upload,
                                              const Slots<CsrMatrix>& planned = {}) {
  Slots<size_t> indices;
  for (size_t slot = 0; slot < kSlotCount; ++slot) {
    const wire::OperandField& operand = wire::kOperandFields[slot];
    if (!(request.*operand.has)()) continue;
    const std::optional<CsrMatrix>& pattern = planned[slot];
    ASSIGN_OR_RETURN(indices[slot],
                     upload.DeclareSparse(operand.field, operand.name, (request.*operand.get)(),
                                          pattern ? &*pattern : nullptr));
  }
  return indices;
}

// Returns `get(index)` for each operand that has an index, and its entry in `defaults` otherwise.
template <typename Matrix, typename Get>
BasicOperands<Matrix> GatherOperands(const Slots<size_t>& indices, Slots<Matrix> defaults,
                                     Get get) {
  for (size_t slot = 0; slot < kSlotCount; ++slot) {
    if (const std::optional<size_t>& index = indices[slot]) defaults[slot] = get(*index);
  }
  return wire::FromSlots(defaults);
}

bool ForcesKernel(const v1::SpGEMMOptions& options) {
  return options.backend() != v1::BACKEND_AUTO ||
         (!options.policy().empty() && options.policy() != "auto");
}

struct SpGEMMInput {
  Operands operands;
  SpGEMMOptions options;
  IndexOrder index_order;  // Of a result that is sent. Stored results and plans are sorted.
};

// Reserves memory for the request and receives its operands. The thread count is halved until the
// workspaces fit in the budget; the result does not depend on it.
absl::StatusOr<SpGEMMInput> ReceiveInput(const v1::SpGEMMRequest& request, RequestScope& scope) {
  if (!request.has_a()) return InvalidArgument("the request has no matrix A");
  ASSIGN_OR_RETURN(SpGEMMOptions options, wire::Decode(request.options()));
  options.threads = scope.GetThreadCount(options.threads);
  if (scope.is_old_client()) RemoveComparedTileWidth(options);
  Upload& upload = scope.upload();
  ASSIGN_OR_RETURN(const Slots<size_t> indices, DeclareOperands(request, upload));
  const auto shapes = GatherOperands<Shape>(indices, {}, [&](size_t i) { return upload.shape(i); });

  const int64_t reply_bytes = scope.reply().GetPeakBytes(
      wire::GetResultBytesBound(shapes, options, wire::kMaxUnaryResultBytes));
  int64_t working_bytes = 0;
  for (;; options.threads /= 2) {
    ASSIGN_OR_RETURN(working_bytes, WorkingBytes(shapes, options, scope.context()));
    if (options.threads <= 1 || scope.CanFit(working_bytes + reply_bytes)) break;
  }
  RETURN_IF_ERROR(scope.Admit(working_bytes + reply_bytes));
  return SpGEMMInput{
      GatherOperands<CsrMatrix>(indices, {}, [&](size_t i) { return upload.matrix(i); }),
      std::move(options), request.unsorted() ? IndexOrder::kUnsorted : IndexOrder::kSorted};
}

// Opens the result stream, or fails if the result is known to exceed the reply's size limit.
absl::StatusOr<std::unique_ptr<ProductStream>> OpenProductStream(const SpGEMMInput& input,
                                                                 RequestScope& scope) {
  const auto& [operands, options, index_order] = input;
  ASSIGN_OR_RETURN(auto stream,
                   ProductStream::Open(operands, options, scope.context(), index_order));
  // Counting the entries that remain after pruning costs as much as the SpGEMM, so ReplyWriter
  // enforces the limit while it sends them.
  if (options.Prunes() || scope.reply().CheckSize(stream->shape()).ok()) return stream;

  // The upper bound on the size exceeds the limit, so check the exact size.
  stream.reset();
  scope.ReleaseWorkingMemory();
  ASSIGN_OR_RETURN(const ProductSize size, Estimate(operands, options, scope.context()));
  RETURN_IF_ERROR(scope.reply().CheckSize(size.result));
  scope.ReleaseWorkingMemory();
  return ProductStream::Open(operands, options, scope.context(), index_order);
}

absl::StatusOr<Report> SendProduct(const SpGEMMInput& input, RequestScope& scope) {
  ASSIGN_OR_RETURN(const auto stream, OpenProductStream(input, scope));
  ReplyWriter& reply = scope.reply();
  RETURN_IF_ERROR(reply.AppendStream(*stream));
  Report report = scope.AttachReport(stream->report());
  RETURN_IF_ERROR(reply.Finish());
  return report;
}

absl::StatusOr<Report> StoreProduct(const Product& product, const std::string& owner,
                                    RequestScope& scope) {
  Report report = scope.AttachReport(product.report);
  RETURN_IF_ERROR(scope.StoreAndReply(product.matrix, owner));
  return report;
}

absl::StatusOr<Report> MultiplyOperands(const v1::SpGEMMRequest& request, RequestScope& scope) {
  ASSIGN_OR_RETURN(const SpGEMMInput input, ReceiveInput(request, scope));
  if (!request.store()) return SendProduct(input, scope);
  ASSIGN_OR_RETURN(const Product product, SpGEMM(input.operands, input.options, scope.context()));
  return StoreProduct(product, request.owner(), scope);
}

absl::StatusOr<Report> MultiplyWithPlan(const StoredPlan& stored, const v1::SpGEMMRequest& request,
                                        RequestScope& scope) {
  const Plan& plan = stored.plan;
  const Slots<CsrMatrix> planned = wire::ToSlots(stored.operands);
  Upload& upload = scope.upload();
  ReplyWriter& reply = scope.reply();
  ASSIGN_OR_RETURN(const Slots<size_t> indices, DeclareOperands(request, upload, planned));
  const int64_t value_bytes = plan.shape().nnz * BytesPerValue(plan.shape().type);
  RETURN_IF_ERROR(
      scope.Admit(plan.workspace_bytes() + value_bytes + reply.GetPeakBytes(value_bytes)));

  Context context = scope.context();
  context.admit = context.admit_spare = nullptr;  // Admit() has reserved all of it.
  const Operands operands =
      GatherOperands(indices, planned, [&](size_t i) { return upload.matrix(i); });
  ASSIGN_OR_RETURN(const Product product, plan.Multiply(operands, context));
  if (request.store()) return StoreProduct(product, request.owner(), scope);

  reply.Begin(plan.shape(), /*values_only=*/true);
  RETURN_IF_ERROR(reply.Append({.values = product.matrix.values()}));
  Report report = scope.AttachReport(product.report);
  RETURN_IF_ERROR(reply.Finish());
  return report;
}

}  // namespace

absl::Status HandleSpGEMM(ServerState& state, const v1::SpGEMMRequest& request, Call& call) {
  RETURN_IF_ERROR(CheckRequestFields(request, SpGEMMMethod::kMultiply));
  RequestScope scope(state, call, request.max_result_bytes());
  if (request.plan().empty()) {
    ASSIGN_OR_RETURN(Report report, MultiplyOperands(request, scope));
    call.RecordOperation({"spgemm", std::move(report), ForcesKernel(request.options())});
  } else {
    ASSIGN_OR_RETURN(const auto stored, state.store.FindPlan(request.plan()));
    ASSIGN_OR_RETURN(Report report, MultiplyWithPlan(*stored, request, scope));
    call.RecordOperation({"plan", std::move(report), stored->is_forced});
  }
  return absl::OkStatus();
}

absl::Status HandleEstimate(ServerState& state, const v1::SpGEMMRequest& request, Call& call) {
  RETURN_IF_ERROR(CheckRequestFields(request, SpGEMMMethod::kEstimate));
  RequestScope scope(state, call);
  ASSIGN_OR_RETURN(const SpGEMMInput input, ReceiveInput(request, scope));
  ASSIGN_OR_RETURN(const ProductSize size,
                   Estimate(input.operands, input.options, scope.context()));
  v1::ProductSize& message = *scope.reply().last().mutable_size();
  wire::EncodeShape(size.result, *message.mutable_result());
  message.set_products(size.products);
  message.set_bytes(size.result.bytes());
  return scope.reply().Finish();
}

absl::Status HandleAnalyze(ServerState& state, const v1::SpGEMMRequest& request, Call& call) {
  RETURN_IF_ERROR(CheckRequestFields(request, SpGEMMMethod::kAnalyze));
  RequestScope scope(state, call, request.max_result_bytes());
  ASSIGN_OR_RETURN(const SpGEMMInput input, ReceiveInput(request, scope));
  ASSIGN_OR_RETURN(const Plan plan, Plan::Analyze(input.operands, input.options, scope.context()));
  const CsrMatrix pattern = plan.pattern().Pattern();
  RETURN_IF_ERROR(scope.reply().CheckSize(plan.shape()));
  scope.reply().Begin(pattern.shape());
  RETURN_IF_ERROR(scope.reply().Append(wire::ArraySpans::FromMatrix(pattern)));
  scope.AttachReport(plan.report());
  return scope.StoreAndReply(
      {plan, input.operands, scope.upload().pins(), ForcesKernel(request.options())},
      request.owner());
}

}  // namespace sparsewire::server
