// Builds and sends a SpGEMMRequest. Arrays that several operands share are sent once.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "client/rpc/request_writer.h"
#include "proto/codec/operands.h"
#include "sparsewire/client.h"

namespace sparsewire::internal {

// Returns whether `a` and `b` are the same stored matrix, or share their index arrays in memory.
bool SharesPattern(const Operand& a, const Operand& b);

// Returns whether they also share their values.
bool SharesPatternAndValues(const Operand& a, const Operand& b);

// Operands must be added in the order of their slots.
class ProductRequest {
 public:
  explicit ProductRequest(std::shared_ptr<Connection> connection);
  ProductRequest(const ProductRequest&) = delete;
  ProductRequest& operator=(const ProductRequest&) = delete;

  void SetProduct(const RemoteOperands& operands, const SpGEMMOptions& options);
  void SetPlan(const std::string& handle, const Shape& result);
  void AllowUnsortedRows() { request_.set_unsorted(true); }

  // With `values_only`, the server takes this local operand's pattern from the plan.
  void AddOperand(size_t slot, const Operand& operand, bool values_only = false);
  void AddValues(size_t slot, const Values& values);
  void AddAlias(size_t slot, size_t earlier_slot);

  absl::StatusOr<ReplyAssembler> Multiply(const CallOptions& call);
  absl::StatusOr<StoredProduct> MultiplyAndStore(const CallOptions& call);
  absl::StatusOr<ReplyAssembler> Estimate(const CallOptions& call);
  absl::StatusOr<ReplyAssembler> Analyze(const CallOptions& call);

 private:
  v1::Matrix& AddHeader(size_t slot);

  // Returns FAILED_PRECONDITION instead of a reply for which the server ignored an option.
  absl::StatusOr<ReplyAssembler> Send(const Method& method, Route route, const CallOptions& call);

  std::shared_ptr<Connection> connection_;
  v1::SpGEMMRequest request_;
  RequestWriter writer_{request_};
  wire::Slots<CsrMatrix> sent_matrices_;
  Route route_ = Route::kAny;
  int64_t stored_bytes_ = 0;  // Of the stored operands.
  int64_t result_bytes_bound_ = 0;
};

}  // namespace sparsewire::internal
