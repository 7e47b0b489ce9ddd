// The handlers of SpMM and TimeSpMM, which multiply a sparse matrix by dense vectors.
#include <memory>
#include <optional>
#include <utility>

#include "core/base/status.h"
#include "proto/codec/messages.h"
#include "server/handlers/handlers.h"
#include "server/handlers/request_fields.h"
#include "server/handlers/request_scope.h"
#include "sparsewire/measurement.h"

namespace sparsewire::server {
namespace {

struct PreparedPlan {
  Pin pin;  // Keeps the plan's memory reserved if the plan is a cached layout.
  SpMMPlan plan;
  bool is_cached = false;
  bool layout_exceeds_budget = false;  // A stays in CSR format for lack of memory.
};

// Prepares a plan. If no option forces a layout and its memory is not available, A stays in CSR
// format. Either way, A is transposed, reordered and converted only once.
absl::StatusOr<PreparedPlan> PreparePlan(const CsrMatrix& matrix, bool is_stored,
                                         const DenseShape& x, const SpMMOptions& options,
                                         RequestScope& scope) {
  const bool is_layout_optional =
      !options.layout.ForcesLayout() && options.layout.backend != Backend::kCuda;
  // A layout is about as large as A. Checking that size first keeps every call from starting to
  // build a layout that cannot fit.
  const bool may_fit = !is_stored || scope.CanFit(matrix.shape().bytes());
  SpMMLayoutOptions initial_options = options.layout;
  if (is_layout_optional) initial_options.policy = "csr";
  ASSIGN_OR_RETURN(const SpMMPlan plan,
                   SpMMPlan::Prepare(matrix, x, initial_options, scope.context()));
  if (!is_layout_optional) return PreparedPlan{.plan = plan};
  if (may_fit) {
    const int64_t expected_use_count = is_stored ? kMaxIterations : options.run.iterations;
    const auto reselected = plan.ReselectKernel(scope.context(), expected_use_count);
    if (reselected.ok()) return PreparedPlan{.plan = *reselected};
    if (!absl::IsResourceExhausted(reselected.status())) return reselected.status();
    // The partial layout has been freed, so only the CSR plan's memory must stay reserved.
    scope.ReleaseWorkingMemory();
    RETURN_IF_ERROR(scope.context().admit(plan.bytes()));
  }
  return PreparedPlan{.plan = plan, .layout_exceeds_budget = true};
}

// Returns the cached layout of a stored A, or prepares a plan and caches it if A is stored.
absl::StatusOr<PreparedPlan> FindOrPreparePlan(Store& store, const v1::Matrix& a,
                                               const CsrMatrix& matrix, const DenseShape& x,
                                               const SpMMOptions& options, RequestScope& scope) {
  if (const auto cached = store.FindLayout(a.handle(), x, options.layout)) {
    return PreparedPlan{cached, cached->plan, /*is_cached=*/true};
  }
  ASSIGN_OR_RETURN(PreparedPlan prepared, PreparePlan(matrix, a.has_handle(), x, options, scope));
  if (!a.has_handle() || prepared.layout_exceeds_budget) return prepared;
  const SpMMPlan& plan = prepared.plan;

  absl::StatusOr<Reservation> memory =
      scope.ConvertWorkingMemoryToStored(plan.bytes() + Store::kEntryBytes);
  // If the store is full, the call continues in the memory for small calls, without caching.
  if (absl::IsResourceExhausted(memory.status())) return PreparedPlan{.plan = plan};
  RETURN_IF_ERROR(memory.status());
  const auto layout =
      std::make_shared<const CachedLayout>(CachedLayout{*std::move(memory), options.layout, plan});
  store.AddLayout(a.handle(), layout);
  return PreparedPlan{layout, plan};
}

template <typename Request>
absl::StatusOr<SpMMOptions> DecodeSpMMOptions(const Request& request, const RequestScope& scope) {
  SpMMOptions options;
  ASSIGN_OR_RETURN(options.layout, wire::Decode(request.layout()));
  ASSIGN_OR_RETURN(options.run, wire::Decode(request.run()));
  options.run.threads = scope.GetThreadCount(options.run.threads);
  return options;
}

// Adds `report` to the last message, and returns the record of the operation.
OperationRecord AttachSpMMReport(SpMMReport report, const SpMMLayoutOptions& layout,
                                 const PreparedPlan& prepared, RequestScope& scope) {
  if (prepared.layout_exceeds_budget) report.reason = "no memory for a layout";
  report = scope.AttachReport(std::move(report));
  OperationRecord operation{"spmm", static_cast<const Report&>(report),
                            layout.ForcesLayout() || layout.backend != Backend::kAuto};
  if (!prepared.is_cached) operation.prepare_seconds = report.prepare_seconds;
  return operation;
}

}  // namespace

absl::Status HandleSpMM(ServerState& state, const v1::SpMMRequest& request, Call& call) {
  RETURN_IF_ERROR(CheckRequestFields(request));
  if (!request.has_a()) return InvalidArgument("the request has no matrix A");
  RequestScope scope(state, call, request.max_result_bytes());
  Upload& upload = scope.upload();
  ReplyWriter& reply = scope.reply();
  ASSIGN_OR_RETURN(const SpMMOptions options, DecodeSpMMOptions(request, scope));
  ASSIGN_OR_RETURN(const size_t a, upload.DeclareSparse("a", "A", request.a()));
  ASSIGN_OR_RETURN(const size_t x, upload.DeclareDense("x", "X", request.x()));
  std::optional<size_t> addend;
  if (request.has_addend()) {
    ASSIGN_OR_RETURN(addend, upload.DeclareDense("addend", "the addend", request.addend()));
  }
  ASSIGN_OR_RETURN(const DenseShape shape,
                   GetSpMMResultShape(
                       upload.shape(a), upload.dense_shape(x), options,
                       addend.transform([&](size_t index) { return upload.dense_shape(index); })));
  if (!request.store()) RETURN_IF_ERROR(reply.CheckDenseSize(shape));
  RETURN_IF_ERROR(
      scope.Admit(shape.bytes() + (request.store() ? 0 : reply.GetPeakBytes(shape.bytes()))));

  ASSIGN_OR_RETURN(const PreparedPlan prepared,
                   FindOrPreparePlan(state.store, request.a(), upload.matrix(a),
                                     upload.dense_shape(x), options, scope));
  DenseMatrix y(shape);
  ASSIGN_OR_RETURN(
      SpMMReport report,
      prepared.plan.Multiply(upload.dense(x), y.mutable_view(), options.run, scope.context(),
                             addend.transform([&](size_t index) { return upload.dense(index); })));
  if (!request.store()) {
    reply.BeginDense(shape);
    RETURN_IF_ERROR(reply.Append({.values = y.values.view()}));
  }
  OperationRecord operation = AttachSpMMReport(std::move(report), options.layout, prepared, scope);
  RETURN_IF_ERROR(request.store() ? scope.StoreAndReply(DenseArray(std::move(y)), request.owner())
                                  : reply.Finish());
  call.RecordOperation(std::move(operation));
  return absl::OkStatus();
}

absl::Status HandleTimeSpMM(ServerState& state, const v1::TimeSpMMRequest& request, Call& call) {
  RETURN_IF_ERROR(CheckRequestFields(request));
  ASSIGN_OR_RETURN(const auto matrix, state.store.FindMatrix(request.handle()));
  RequestScope scope(state, call);
  ASSIGN_OR_RETURN(const SpMMOptions options, DecodeSpMMOptions(request, scope));
  DenseShape x{request.x_rows(), request.x_cols()};
  if (request.x_type() != v1::VALUE_TYPE_UNSPECIFIED) {
    ASSIGN_OR_RETURN(x.type, wire::Decode(request.x_type()));
  }
  RETURN_IF_ERROR(GetSpMMResultShape(matrix->shape(), x, options).status());
  RETURN_IF_ERROR(scope.Admit(0));
  v1::Matrix a;
  a.set_handle(request.handle());
  ASSIGN_OR_RETURN(const PreparedPlan prepared,
                   FindOrPreparePlan(state.store, a, *matrix, x, options, scope));
  ASSIGN_OR_RETURN(SpMMReport report, TimeSpMM(prepared.plan, options.run, scope.context()));
  OperationRecord operation = AttachSpMMReport(std::move(report), options.layout, prepared, scope);
  RETURN_IF_ERROR(scope.reply().Finish());
  call.RecordOperation(std::move(operation));
  return absl::OkStatus();
}

}  // namespace sparsewire::server
