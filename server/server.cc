// Starts the server's components, serves calls, and drains them at shutdown.
#include "server/server.h"

#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sys/utsname.h>

#include <chrono>
#include <csignal>
#include <ctime>
#include <functional>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "core/base/status.h"
#include "proto/codec/limits.h"
#include "server/admission/heap_trimmer.h"
#include "server/rpc/health.h"
#include "server/rpc/listener.h"
#include "server/rpc/service.h"
#include "server/rpc/tls_cipher.h"
#include "server/telemetry/log.h"
#include "server/tuning/tuning.h"
#include "sparsewire/v1/sparsewire.grpc.pb.h"

namespace sparsewire::server {
namespace {

// Interval between checks for stalled calls and expired objects.
constexpr timespec kSweepInterval{.tv_nsec = 100'000'000};

// Threads beyond --max-calls, for rejecting calls with UNAVAILABLE and for sending statuses.
constexpr int kExtraCallThreads = 128;

// The threads of gRPC's synchronous server, which runs the health and reflection services.
constexpr int kMaxAuxiliaryThreads = 128;

// The HTTP/2 flow-control window of a stream, and therefore the memory that a queued call holds
// outside the budget. The bandwidth probe is disabled, because it would raise this to 4 MiB or
// more.
constexpr int kStreamWindowBytes = 512 << 10;

// Time for the last replies to reach their clients before connections are closed.
constexpr std::chrono::seconds kShutdownGracePeriod{1};

// A connection that has not completed the TLS and HTTP/2 handshakes by then is closed.
constexpr int kHandshakeTimeoutMilliseconds = 20'000;

// Writes the log messages of gRPC and Protobuf in the format of the server log.
void RedirectLibraryLogs() {
  gpr_set_log_function([](gpr_log_func_args* entry) {
    LogLine("grpc").AddText("message", entry->message).Write(Severity::kWarning);
  });
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel, const char*, int, const std::string& message) {
        LogLine("protobuf").AddText("message", message).Write(Severity::kWarning);
      });
}

// Blocks SIGTERM and SIGINT in this thread and in all threads started later, so that only
// WaitForSignal() receives them.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    // A closed log pipe must not terminate the server.
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  }

  // Returns false if no signal arrives within `timeout`.
  bool WaitForSignal(const timespec& timeout) const {
    return sigtimedwait(&signals_, nullptr, &timeout) > 0;
  }

  // Returns CANCELLED if a signal is pending, and consumes it.
  absl::Status CheckCancelled() const {
    return WaitForSignal({}) ? absl::CancelledError("the server is stopping") : absl::OkStatus();
  }

 private:
  sigset_t signals_{};
};

void ConfigureTransport(grpc::ServerBuilder& builder) {
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMaxAuxiliaryThreads));
  // GrpcCall enforces kMaxRequestBytes, with an error that names the remedy. This higher limit
  // bounds what the health and reflection services parse.
  builder.SetMaxReceiveMessageSize(16 * wire::kMaxRequestBytes);
  // gRPC decompresses a message before it checks its size.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  // The channelz service is not registered.
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kStreamWindowBytes);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kHandshakeTimeoutMilliseconds);
  // Ping idle connections too, so that those of unreachable peers are closed.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, wire::kKeepaliveMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, wire::kKeepaliveMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             wire::kKeepaliveMilliseconds / 4);
}

// Serves the connections that a Listener accepts. The destructor closes them, after a grace period.
class RpcServer {
 public:
  RpcServer(const ServerState& state, CallHandler service, Listener& listener)
      : dispatcher_(builder_, state.config.max_calls + kExtraCallThreads, std::move(service),
                    state.calls),
        listener_(listener) {}
  RpcServer(const RpcServer&) = delete;
  RpcServer& operator=(const RpcServer&) = delete;

  ~RpcServer() {
    listener_.Stop();
    if (server_) server_->Shutdown(std::chrono::system_clock::now() + kShutdownGracePeriod);
    dispatcher_.Join();
  }

  absl::Status Start(const Security& security, HealthService& health) {
    using Acceptor = grpc::experimental::ExternalConnectionAcceptor;
    ConfigureTransport(builder_);
    const std::shared_ptr<Acceptor> acceptor =
        builder_.experimental().AddExternalConnectionAcceptor(
            grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
            security.credentials());
    builder_.RegisterService(&health);
    // Reflection lists only registered services. This one is restricted to a host name that cannot
    // exist, so that its calls go to the dispatcher.
    builder_.RegisterService("reflection.invalid", &listed_service_);
    server_ = builder_.BuildAndStart();
    if (!server_) return absl::InternalError("gRPC failed to start; its log has the cause");
    dispatcher_.Start();
    listener_.Start([acceptor](int listener_fd, int connection_fd) {
      Acceptor::NewConnectionParameters connection{listener_fd, connection_fd};
      acceptor->HandleNewConnection(&connection);
    });
    return absl::OkStatus();
  }

 private:
  grpc::ServerBuilder builder_;
  v1::Sparsewire::Service listed_service_;
  CallDispatcher dispatcher_;
  Listener& listener_;
  std::unique_ptr<grpc::Server> server_;
};

// Starts the metrics endpoint. Returns the address that was bound, or "off".
absl::StatusOr<std::string> ServeMetrics(const Config& config, Metrics& metrics) {
  if (config.metrics_listen == "off") return config.metrics_listen;
  ASSIGN_OR_RETURN(wire::Address address, wire::ResolveListenAddress(config.metrics_listen));
  ASSIGN_OR_RETURN(address.port, metrics.Listen(address.ToString()));
  return address.ToString();
}

std::string GetHostName() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

void EnforceTimeouts(ServerState& state) {
  state.calls.CancelStalledCalls(Clock::now());
  state.store.RemoveExpired(Clock::now());
}

// Rejects new calls and waits for active ones, until --drain-timeout or a second signal.
void DrainCalls(ServerState& state, const StopSignals& signals) {
  state.calls.RejectNewCalls();
  LogLine("draining").AddInteger("open_calls", state.calls.size()).Write(Severity::kInfo);
  const TimePoint deadline = Clock::now() + Seconds(state.config.drain_timeout);
  while (state.calls.size() > 0 && Clock::now() < deadline &&
         !signals.WaitForSignal(kSweepInterval)) {
    EnforceTimeouts(state);
  }
}

}  // namespace

absl::Status RunServer(const Config& config) {
  const StopSignals signals;
  HeapTrimmer heap_trimmer(config.memory_limit);
  RedirectLibraryLogs();
  // Debian's Abseil enables deadlock detection, which takes a global lock for each gRPC mutex.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  ASSIGN_OR_RETURN(const wire::Address address, wire::ResolveListenAddress(config.listen));
  InstallCipherCallbacks(/*prefer_chacha=*/!HasAesInstructions());
  ASSIGN_OR_RETURN(const Security security, Security::Load(config, address));
  ServerState state(config);
  state.get_cipher = GetNegotiatedCiphers;
  state.budget.set_grant_observer(std::bind_front(&HeapTrimmer::PrepareForGrant, &heap_trimmer));
  RETURN_IF_ERROR(LoadProfile(state));
  if (const std::string device = GetDeviceDescription(); !device.empty()) {
    LogLine("cuda").AddText("device", device).Write(Severity::kInfo);
  }

  const MachineInfo& machine = GetMachineInfo();
  Metrics metrics(config, machine, [&state] {
    return GaugeSnapshot{state.budget.usage(), state.calls.size(), state.store.size()};
  });
  CallHandler service = MakeService(state, security, metrics);
  ASSIGN_OR_RETURN(const std::string metrics_address, ServeMetrics(config, metrics));
  HealthService health;
  health.set_serving(!state.is_starting);
  ASSIGN_OR_RETURN(const auto listener, Listener::Bind(address));
  state.listen_port = listener->address().port;
  state.host_and_port = absl::StrCat(GetHostName(), ":", state.listen_port);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();  // Before any ServerBuilder exists.
  auto server = std::make_unique<RpcServer>(state, std::move(service), *listener);
  RETURN_IF_ERROR(server->Start(security, health));
  LogLine("listening")
      .AddText("rpc", listener->address().ToString())
      .AddText("metrics", metrics_address)
      .AddBool("tls", !config.tls_cert.empty())
      .AddText("version", machine.version)
      .AddText("cpu_model", machine.cpu_model)
      .AddText("isa", machine.isa)
      .AddInteger("vlen", machine.vlen)
      .AddInteger("threads", config.threads)
      .AddInteger("memory_limit", config.memory_limit)
      .AddBool("emulated", config.emulated)
      .AddText("profile", state.GetActiveProfileName())
      .AddBool("serving", !state.is_starting)
      .AddText("openssl_cpu", GetOpenSslCpuInfo())
      .Write(Severity::kInfo);

  if (TuneAtStartup(state, [&] { return signals.CheckCancelled(); })) {
    health.set_serving(true);
    NotifySystemdReady();
    while (!signals.WaitForSignal(kSweepInterval)) {
      EnforceTimeouts(state);
      heap_trimmer.TrimIfOverLimit();
    }
  }
  health.set_serving(false);
  DrainCalls(state, signals);
  server.reset();
  LogLine("stopped").Write(Severity::kInfo);
  return absl::OkStatus();
}

}  // namespace sparsewire::server
