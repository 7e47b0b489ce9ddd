// Implements the steps that all calls with matrix operands share.
#include "server/handlers/request_scope.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include "core/base/status.h"
#include "core/runtime/phase_timer.h"

namespace sparsewire::server {
namespace {

// Reserved for each call's thread, stream and small allocations.
constexpr int64_t kCallOverheadBytes = int64_t{64} << 10;

// Reserves stored memory for a cached form of a matrix, if that is possible without waiting.
// Eviction may release it while a call uses the form, because WorkingBytes() covers the form too.
std::shared_ptr<const void> ReserveCachedForm(MemoryBudget& budget, int64_t form_bytes) {
  const int64_t bytes = form_bytes + Store::kEntryBytes;
  const auto memory = std::make_shared<Reservation>(budget);
  const bool is_reserved = memory->TryGrow(bytes).ok() &&
                           memory->ConvertToStored(bytes, [] { return absl::OkStatus(); }).ok();
  return is_reserved ? memory : nullptr;
}

}  // namespace

RequestScope::RequestScope(ServerState& state, Call& call, int64_t max_result_bytes)
    : state_(state),
      call_(call),
      active_profile_(state.active_profile.load()),
      memory_(state.budget),
      upload_(state.store, state.config.threads),
      reply_(call, max_result_bytes, state.config.threads,
             [this](int64_t bytes) { return memory_.TryGrow(bytes); }),
      context_{
          .profile = active_profile_->profile.get(),
          .sampler = &active_profile_->sampler,
          .counters = state.config.no_counters ? nullptr : &counters_,
          .on_progress =
              [this](double progress_fraction) { return reply_.ReportProgress(progress_fraction); },
          .admit = [this](int64_t bytes) { return Grow(bytes); },
          .admit_spare = [this](int64_t bytes) { return memory_.TryGrow(bytes); }} {}

int RequestScope::GetThreadCount(int requested) const {
  const int max_threads = state_.config.threads;
  return requested == 0 ? max_threads : std::min(requested, max_threads);
}

bool RequestScope::CanFit(int64_t working_bytes) const {
  return kCallOverheadBytes + upload_.peak_bytes() + working_bytes <=
         state_.budget.GetMaxReservableBytes();
}

absl::Status RequestScope::Admit(int64_t working_bytes) {
  ASSIGN_OR_RETURN(headers_, call_.ParseHeaders());
  if (headers_.memory_bytes > 0) memory_.SetMinimumBytes(headers_.memory_bytes);
  {
    const PhaseTimer timer(server_phases_.seconds(Phase::kQueue));
    admitted_bytes_ = kCallOverheadBytes + upload_.peak_bytes() + working_bytes;
    RETURN_IF_ERROR(Grow(admitted_bytes_));
  }
  return upload_.Receive(call_, memory_, server_phases_);
}

// SpMM layouts and cached forms can be rebuilt, so evict them and retry when the reservation
// returns RESOURCE_EXHAUSTED.
absl::Status RequestScope::Grow(int64_t bytes) {
  const auto poll = [this] { return call_.CheckCancelled(); };
  absl::Status status = memory_.Grow(bytes, poll);
  if (absl::IsResourceExhausted(status) && bytes <= state_.budget.call_limit() - memory_.bytes() &&
      state_.store.EvictCaches()) {
    return memory_.Grow(bytes, poll);
  }
  return status;
}

absl::StatusOr<Reservation> RequestScope::ConvertWorkingMemoryToStored(int64_t bytes) {
  const int64_t missing_bytes = admitted_bytes_ + bytes - memory_.bytes();
  if (missing_bytes > 0) RETURN_IF_ERROR(Grow(missing_bytes));
  memory_.ShrinkTo(admitted_bytes_ + bytes);
  return memory_.SplitOffStored(bytes);
}

void RequestScope::CompleteReport(Report& report) const {
  for (const Phase phase : {Phase::kQueue, Phase::kReceive, Phase::kValidate}) {
    report.seconds(phase) += server_phases_.seconds(phase);
  }
  report.seconds(Phase::kSend) += reply_.seconds();
  report.emulated = state_.config.emulated;
  report.server = state_.host_and_port;
  counters_.AddToReport(report);
}

absl::Status RequestScope::StoreAndReply(const Array& matrix, const std::string& owner) {
  v1::Matrix& message = *reply_.last().mutable_matrix();
  if (const auto* dense = std::get_if<DenseArray>(&matrix)) {
    wire::EncodeStored(/*handle=*/"", dense->shape(), message);
    return AddToStoreAndReply(*dense, dense->shape().bytes(), owner, *message.mutable_handle());
  }
  const auto& sparse = std::get<CsrMatrix>(matrix);
  wire::EncodeShape(sparse.shape(), message);
  return AddToStoreAndReply(
      sparse.Prepared(std::bind_front(ReserveCachedForm, std::ref(state_.budget))),
      sparse.shape().bytes(), owner, *message.mutable_handle());
}

absl::Status RequestScope::StoreAndReply(StoredPlan plan, const std::string& owner) {
  v1::StoredPlan& message = *reply_.last().mutable_plan();
  message.set_type(wire::Encode(plan.plan.shape().type));
  const int64_t bytes = plan.plan.bytes();
  return AddToStoreAndReply(std::move(plan), bytes, owner, *message.mutable_handle());
}

absl::Status RequestScope::AddToStoreAndReply(Store::Object object, int64_t bytes,
                                              const std::string& owner, std::string& handle) {
  RETURN_IF_ERROR(call_.CheckCancelled());
  const auto convert_to_stored = [&] {
    return memory_.ConvertToStored(bytes + Store::kEntryBytes,
                                   [this] { return call_.CheckCancelled(); });
  };
  absl::Status status = convert_to_stored();
  // A small call is admitted even if the store is full, so Grow() may not have evicted the caches.
  if (absl::IsResourceExhausted(status) && state_.store.EvictCaches()) status = convert_to_stored();
  RETURN_IF_ERROR(status);
  ASSIGN_OR_RETURN(
      handle, state_.store.Add(std::move(object), std::move(memory_), owner, headers_.request_id));
  absl::Status send_status = reply_.Finish();
  // Without the handle, the client can neither use nor release the object.
  if (!send_status.ok()) state_.store.Release(handle).IgnoreError();
  return send_status;
}

}  // namespace sparsewire::server
