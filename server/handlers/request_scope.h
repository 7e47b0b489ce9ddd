// The resources and common steps of a call that transfers matrices: declare the operands, reserve
// memory, receive the operands, compute, then send or store the result.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "proto/codec/messages.h"
#include "server/handlers/old_clients.h"
#include "server/handlers/reply_writer.h"
#include "server/handlers/upload.h"
#include "server/rpc/call.h"
#include "server/state.h"
#include "sparsewire/event_counters.h"

namespace sparsewire::server {

// A handler declares its RequestScope before its matrices, so that they are destroyed before their
// memory reservation is released.
class RequestScope {
 public:
  RequestScope(ServerState& state, Call& call, int64_t max_result_bytes = 0);
  RequestScope(const RequestScope&) = delete;
  RequestScope& operator=(const RequestScope&) = delete;
  ~RequestScope() = default;

  Upload& upload() { return upload_; }
  ReplyWriter& reply() { return reply_; }
  bool is_old_client() const { return call_.is_old_client(); }

  // The Context for core. It stops the computation when the call is cancelled, and reserves
  // additional memory from the budget.
  const Context& context() const { return context_; }

  // Returns `requested` limited to --threads; 0 requests the maximum.
  int GetThreadCount(int requested) const;

  // Returns whether Admit(working_bytes) would succeed if no other call were running.
  bool CanFit(int64_t working_bytes) const;

  // Waits until the declared operands and `working_bytes` fit in the budget, then receives the
  // operands.
  absl::Status Admit(int64_t working_bytes);

  // Releases the memory that core has reserved since Admit(). Core must have freed it.
  void ReleaseWorkingMemory() { memory_.ShrinkTo(admitted_bytes_); }

  // Like ReleaseWorkingMemory(), but returns `bytes` of that memory as a reservation for a stored
  // object.
  absl::StatusOr<Reservation> ConvertWorkingMemoryToStored(int64_t bytes);

  // Adds the server's times and counters to `report`, encodes it in the last message, and returns
  // it.
  template <typename AnyReport>
  AnyReport AttachReport(AnyReport report) {
    CompleteReport(report);
    wire::Encode(report, *reply_.last().mutable_report());
    if (call_.is_old_client()) RemoveNewBackends(*reply_.last().mutable_report());
    return report;
  }

  // Stores the object, transfers this call's reservation to it, and replies with its handle.
  absl::Status StoreAndReply(const Array& matrix, const std::string& owner);  // Not a Scalar.
  absl::Status StoreAndReply(StoredPlan plan, const std::string& owner);

 private:
  absl::Status Grow(int64_t bytes);
  void CompleteReport(Report& report) const;
  absl::Status AddToStoreAndReply(Store::Object object, int64_t bytes, const std::string& owner,
                                  std::string& handle);

  ServerState& state_;
  Call& call_;
  const std::shared_ptr<ActiveProfile> active_profile_;
  EventCounters counters_;
  RequestHeaders headers_;  // Set by Admit().
  Reservation memory_;
  int64_t admitted_bytes_ = 0;
  Upload upload_;
  ReplyWriter reply_;
  Context context_;
  Report server_phases_;
};

}  // namespace sparsewire::server
