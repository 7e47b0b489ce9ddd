// Dispatches each RPC to its handler, with authentication, metrics and logging.
#include "server/rpc/service.h"

#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <new>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/runtime/phase_timer.h"
#include "proto/codec/byte_buffer.h"
#include "proto/transport/metadata.h"
#include "server/handlers/handlers.h"
#include "server/handlers/old_clients.h"
#include "server/rpc/grpc_call.h"
#include "server/telemetry/log.h"
#include "server/tuning/tuning.h"
#include "sparsewire/error_reason.h"

namespace sparsewire::server {
namespace {

// gRPC replaces a status with another error if its percent-encoded message exceeds the 8 KiB limit
// on headers.
constexpr size_t kMaxErrorBytes = 1024;

absl::Status TruncateMessage(const absl::Status& status) {
  if (status.message().size() <= kMaxErrorBytes) return status;
  // Do not split a UTF-8 sequence, whose continuation bytes have the form 10xxxxxx.
  size_t length = kMaxErrorBytes;
  while (length > 0 && (status.message()[length] & 0xC0) == 0x80) --length;
  return WithErrorMessage(status, absl::StrCat(status.message().substr(0, length), "..."));
}

// The reason trailer also tells the client that the error is the server's and not gRPC's.
void AddErrorTrailers(const absl::Status& error, grpc::ServerContext& context) {
  context.AddTrailingMetadata(kErrorReasonKey, GetErrorReason(error));
  if (const auto memory_bytes = error.GetPayload(wire::kMemoryBytesKey)) {
    context.AddTrailingMetadata(wire::kMemoryBytesKey, std::string(*memory_bytes));
  }
}

absl::Status CatchExceptions(absl::FunctionRef<absl::Status()> body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return WithErrorReason(
        error_reason::kOutOfMemory,
        absl::ResourceExhaustedError(
            "the server ran out of memory within its budget; lower its --memory-limit"));
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

// Serves every method as a stream of raw bytes, so that a call is authenticated, counted and
// checked for stalls before its first message arrives.
class Service {
 public:
  Service(ServerState& state, const Security& security, Metrics& metrics)
      : state_(state), security_(security), metrics_(metrics) {
    AddHandler("SpGEMM", HandleSpGEMM);
    AddHandler("SpGEMMStream", HandleSpGEMM);
    AddHandler("Estimate", HandleEstimate);
    AddHandler("Analyze", HandleAnalyze);
    AddHandler("SpMM", HandleSpMM);
    AddHandler("SpMMUnary", HandleSpMM);
    AddHandler("ApplyArrayOperation", HandleArrayOperation);
    AddHandler("ApplyArrayOperationUnary", HandleArrayOperation);
    AddHandler("TimeSpMM", HandleTimeSpMM);
    AddHandler("RunMicrobenchmarks", HandleMicrobenchmarks);
    AddHandler("Store", HandleStore);
    AddHandler("Fetch", HandleFetch);
    AddHandler("Describe", HandleDescribe);
    AddHandler("List", HandleList);
    AddHandler("Release", HandleRelease);
    AddHandler("GetServerInfo", HandleServerInfo);
    AddHandler("Tune", HandleTune);
  }

  void ServeCall(BlockingStream& stream) const {
    grpc::GenericServerContext& context = stream.context();
    const auto entry = methods_.find(context.method());
    const Seconds stall_timeout(state_.config.stall_timeout);
    if (entry == methods_.end()) {
      return stream.Finish({grpc::StatusCode::UNIMPLEMENTED, ""}, stall_timeout);
    }
    const Method& method = entry->second;
    CallRecord record{method.name};
    record.status =
        TruncateMessage(CatchExceptions([&] { return RunMethod(method, stream, record); }));
    metrics_.RecordCall(record);
    if (!record.status.ok()) AddErrorTrailers(record.status, context);
    stream.Finish(
        {static_cast<grpc::StatusCode>(record.status.code()), std::string(record.status.message())},
        stall_timeout);
    LogCall(record, context.peer());  // After Finish(), so that the client does not wait for it.
  }

 private:
  struct Method {
    const char* name;
    bool is_unary;
    std::function<absl::Status(GrpcCall&)> body;
  };

  absl::Status RunMethod(const Method& method, BlockingStream& stream, CallRecord& record) const {
    const PhaseTimer timer(record.seconds);
    RETURN_IF_ERROR(security_.Authenticate(stream.context()));
    RETURN_IF_ERROR(CheckStarted(state_));
    ASSIGN_OR_RETURN(const auto active_call,
                     state_.calls.Register([&stream] { stream.context().TryCancel(); }));
    GrpcCall call(stream, method.is_unary, *active_call, record);
    RETURN_IF_ERROR(call.NegotiateCompression(state_.listen_port));
    call.ReleaseListedHandles(state_.store);
    return method.body(call);
  }

  // Adds a handler that reads and writes through Call.
  template <typename Request>
  void AddHandler(const char* method,
                  absl::Status (*handler)(ServerState&, const Request&, Call&)) {
    RegisterMethod(method, [this, handler](GrpcCall& call) -> absl::Status {
      Request request;
      RETURN_IF_ERROR(call.ReadFirst(request));
      return handler(state_, request, call);
    });
  }

  // Adds a handler that returns a single reply message.
  template <typename Request, typename Reply>
  void AddHandler(const char* method,
                  absl::StatusOr<Reply> (*handler)(ServerState&, const Request&)) {
    RegisterMethod(method, [this, handler](GrpcCall& call) -> absl::Status {
      Request request;
      RETURN_IF_ERROR(call.ReadFirst(request));
      ASSIGN_OR_RETURN(Reply reply, handler(state_, request));
      if constexpr (requires { RemoveNewBackends(reply); }) {
        if (call.is_old_client()) RemoveNewBackends(reply);
      }
      return call.WriteBytes(wire::ToBytes(reply), /*last=*/true);
    });
  }

  void RegisterMethod(const char* method, std::function<absl::Status(GrpcCall&)> body) {
    const auto& service = *v1::Reply::descriptor()->file()->service(0);
    const bool is_unary = !service.FindMethodByName(method)->server_streaming();
    methods_.emplace(wire::GetMethodPath(method), Method{method, is_unary, std::move(body)});
    metrics_.AddMethod(method);
  }

  ServerState& state_;
  const Security& security_;
  Metrics& metrics_;
  std::map<std::string, Method> methods_;  // By HTTP/2 path.
};

}  // namespace

CallHandler MakeService(ServerState& state, const Security& security, Metrics& metrics) {
  return std::bind_front(&Service::ServeCall, std::make_shared<Service>(state, security, metrics));
}

}  // namespace sparsewire::server
