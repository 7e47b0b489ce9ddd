// Fuzzes the server's handlers and the wire decoder with arbitrary requests.
//
// An input is one byte that selects the RPC, then messages that each have a length byte as a
// prefix. Every accepted request must give a valid canonical matrix, and every call must release
// its memory.
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "core/base/status.h"
#include "proto/codec/compression.h"
#include "proto/codec/matrix_assembler.h"
#include "server/handlers/handlers.h"

namespace sparsewire::server {
namespace {

// Small, so that every request finishes quickly.
constexpr int64_t kMemoryLimit = int64_t{8} << 20;

// A request may ask for a billion iterations; the call is cancelled after this many polls.
constexpr int kMaxPolls = 1000;

void CheckInvariant(bool condition) {
  if (!condition) std::abort();
}

class FuzzedCall : public Call {
 public:
  FuzzedCall(std::span<const uint8_t> input, bool unary)
      : input_(input),
        unary_(unary),
        compression_(input.size() % 2 == 0 ? Compression::kOn : Compression::kOff,
                     /*is_local_link=*/true) {}

  bool ReadMessage(google::protobuf::MessageLite& request) {
    if (input_.empty()) return false;
    const auto message = input_.subspan(1, std::min<size_t>(input_[0], input_.size() - 1));
    input_ = input_.subspan(1 + message.size());
    return request.ParseFromArray(message.data(), static_cast<int>(message.size()));
  }

  bool is_unary() const override { return unary_; }
  absl::Status CheckCancelled() override {
    return ++polls_ < kMaxPolls ? absl::OkStatus() : absl::CancelledError();
  }
  void RecordOperation(OperationRecord /*computation*/) override {}
  void RecordArrayOperation(const ArrayOperationRecord& /*operation*/) override {}

  absl::StatusOr<bool> ReadChunk(wire::MatrixAssembler& assembler) override {
    v1::LaterRequest later;
    if (!ReadMessage(later)) return false;
    RETURN_IF_ERROR(assembler.AppendChunk(later));
    return true;
  }

  absl::Status ReadEnd() override { return absl::OkStatus(); }
  const wire::CompressionPolicy& compression() const override { return compression_; }

  absl::Status WriteArrays(const wire::ArraySpans& arrays) override {
    std::vector<uint8_t> bytes;
    wire::SerializeArrays(arrays, v1::Reply::kMatrixFieldNumber, [&](size_t size) {
      bytes.resize(size);
      return bytes.data();
    });
    v1::Reply reply;
    CheckInvariant(reply.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())));
    return Write(reply, /*runs=*/{}, /*last=*/false);
  }

  absl::Status Write(const v1::Reply& reply, std::vector<std::string> runs, bool last) override {
    CheckInvariant(last || !unary_);
    if (reply.has_plan()) plan_ = reply.plan().handle();
    if (!reply.has_matrix() && runs.empty()) return absl::OkStatus();
    v1::Matrix matrix = reply.matrix();
    for (const std::string& part : runs) matrix.mutable_compressed()->append(part);
    if (matrix.has_handle()) handle_ = matrix.handle();
    if (!result_) {
      has_pattern_ = !matrix.has_handle() && !wire::HasOnlyValues(matrix);
      result_.emplace(wire::DecodeShape(matrix, "C").value(), wire::HasOnlyValues(matrix), "C");
    }
    CheckInvariant(result_->Append(matrix).ok());
    return absl::OkStatus();
  }

  // Checks the reply of a successful call.
  void CheckResult() {
    if (!has_pattern_)
      return CheckInvariant(!result_ || !handle_.empty() || result_->is_complete());
    const CsrArrays arrays = std::move(*result_).TakeArrays();
    // Only canonical arrays are borrowed.
    CheckInvariant(CsrMatrix::Borrow(arrays.view()).value().columns().data() ==
                   arrays.columns.data());
  }

  const std::string& plan() const { return plan_; }
  const std::string& handle() const { return handle_; }
  std::span<const uint8_t> rest() const { return input_; }

 private:
  std::span<const uint8_t> input_;
  bool unary_;
  wire::CompressionPolicy compression_;
  int polls_ = 0;
  std::optional<wire::MatrixAssembler> result_;
  bool has_pattern_ = false;
  std::string plan_;
  std::string handle_;
};

// AppendSerialized() may accept only messages that Append() accepts, and must give the same arrays.
void CompareDecoders(ValueType type, std::span<const uint8_t> input) {
  const Shape shape{.rows = 8, .cols = 8, .nnz = 16, .type = type};
  const auto size = static_cast<int>(input.size());
  wire::MatrixAssembler direct(shape, /*values_only=*/false, "C");
  google::protobuf::io::ArrayInputStream pieces(input.data(), size, /*block_size=*/5);
  if (!direct.AppendSerialized(pieces, size, v1::Reply::kMatrixFieldNumber)) return;

  wire::MatrixAssembler parsed(shape, /*values_only=*/false, "C");
  v1::Reply reply;
  CheckInvariant(reply.ParseFromArray(input.data(), size) && parsed.Append(reply.matrix()).ok());
  const CsrArrays x = std::move(direct).TakeArrays();
  const CsrArrays y = std::move(parsed).TakeArrays();
  const auto get_bytes = [](const Values& values) {
    return std::span(static_cast<const std::byte*>(values.data), values.bytes());
  };
  CheckInvariant(std::ranges::equal(x.row_offsets, y.row_offsets) &&
                 std::ranges::equal(x.columns, y.columns) &&
                 std::ranges::equal(get_bytes(x.values.view()), get_bytes(y.values.view())));
}

// Decodes `input` as compressed runs, and checks that `input` survives a round trip as values.
void FuzzCompression(ValueType type, std::span<const uint8_t> input) {
  constexpr int64_t kSize = 2 * wire::kMaxRunLength;
  v1::Matrix message;
  message.set_compressed(input.data(), input.size());
  wire::MatrixAssembler assembler({kSize, kSize, kSize, type}, /*values_only=*/false, "A");
  if (assembler.Append(message).ok()) std::move(assembler).TakeMatrix().IgnoreError();
  if (type == ValueType::kPattern) return;

  ValueBuffer aligned(type, std::ssize(input) / BytesPerValue(type));
  const Values values = aligned.view();
  std::copy_n(input.data(), values.bytes(), static_cast<uint8_t*>(aligned.mutable_view().data));
  message.set_compressed(wire::CompressArrays({.values = values}));
  wire::MatrixAssembler decoder({.nnz = values.size, .type = type}, /*values_only=*/true, "X");
  CheckInvariant(decoder.Append(message).ok() && decoder.is_complete());
  const CsrArrays decoded = std::move(decoder).TakeArrays();
  CheckInvariant(std::equal(input.begin(), input.begin() + values.bytes(),
                            static_cast<const uint8_t*>(decoded.values.view().data)));
}

// `adjust` completes the first message.
template <typename Request>
void RunHandler(ServerState& state, absl::Status (*handler)(ServerState&, const Request&, Call&),
                FuzzedCall& call,
                const std::function<void(std::type_identity_t<Request>&)>& adjust = {}) {
  Request request;
  if (!call.ReadMessage(request)) return;
  if (adjust) adjust(request);
  if (handler(state, request, call).ok()) call.CheckResult();
}

// Passes `handle` as the first operand, and as each other operand that has any handle.
void UseStoredMatrix(ServerState& state, const std::string& handle, bool is_array_operation,
                     FuzzedCall& call) {
  if (is_array_operation) {
    RunHandler(state, HandleArrayOperation, call, [&](v1::ArrayRequest& request) {
      if (request.y().has_handle()) request.mutable_y()->set_handle(handle);
      if (!request.has_x_scalar()) request.mutable_x()->set_handle(handle);
    });
  } else {
    RunHandler(state, HandleSpMM, call, [&](v1::SpMMRequest& request) {
      if (request.addend().has_handle()) request.mutable_addend()->set_handle(handle);
      (request.x().has_handle() ? request.mutable_x() : request.mutable_a())->set_handle(handle);
    });
  }
  v1::HandleRequest request;
  request.set_handle(handle);
  FuzzedCall fetch({}, /*unary=*/false);
  if (HandleFetch(state, request, fetch).ok()) fetch.CheckResult();
}

void ServeRequests(ServerState& state, uint8_t method, std::span<const uint8_t> input) {
  constexpr std::array kProducts = {HandleSpGEMM, HandleSpGEMM, HandleEstimate, HandleAnalyze};
  constexpr size_t kMethodCount = kProducts.size() + 2;
  const bool uses_arrays = method % (2 * kMethodCount) >= kMethodCount;
  method %= kMethodCount;
  FuzzedCall call(input, /*unary=*/method == 0);
  if (uses_arrays && method < kProducts.size()) {
    RunHandler(state, HandleArrayOperation, call);
  } else if (method < kProducts.size()) {
    RunHandler(state, kProducts[method], call);
  } else if (method == kProducts.size()) {
    RunHandler(state, HandleSpMM, call);
  } else {
    RunHandler(state, HandleStore, call);
  }
  // The remaining input uses the plan or the matrix that was stored, if any.
  FuzzedCall next(call.rest(), /*unary=*/false);
  if (!call.plan().empty()) {
    RunHandler(state, HandleSpGEMM, next, [&](auto& request) { request.set_plan(call.plan()); });
  } else if (!call.handle().empty()) {
    UseStoredMatrix(state, call.handle(), uses_arrays, next);
    FuzzedCall timing(next.rest(), /*unary=*/false);
    RunHandler(state, HandleTimeSpMM, timing,
               [&](auto& request) { request.set_handle(call.handle()); });
  } else {
    RunHandler(state, HandleMicrobenchmarks, next);
  }
}

}  // namespace
}  // namespace sparsewire::server

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace server = sparsewire::server;
  static const google::protobuf::LogSilencer silencer;
  if (size == 0) return 0;
  constexpr size_t kTypes = sparsewire::Names<sparsewire::ValueType>::kNames.size();
  const auto type = static_cast<sparsewire::ValueType>(data[0] % kTypes);
  server::CompareDecoders(type, std::span(data, size).subspan(1));
  server::FuzzCompression(type, std::span(data, size).subspan(1));
  server::ServerState state({.memory_limit = server::kMemoryLimit});
  server::ServeRequests(state, data[0], std::span(data, size).subspan(1));
  state.store.RemoveExpired(server::TimePoint::max());
  server::CheckInvariant(state.budget.usage().reserved_bytes == 0);
  return 0;
}
