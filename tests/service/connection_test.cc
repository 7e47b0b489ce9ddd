// Tests connections: failover between servers, name resolution, descriptor exhaustion, and the
// release of objects whose call was cancelled.
#include <csignal>
#include <functional>
#include <limits>
#include <stdexcept>

#include "tests/service/fixture.h"
#include "tests/service/mock_dns_server.h"
#include "tests/service/raw_call.h"

namespace sparsewire {
namespace {

using enum absl::StatusCode;

bool HasComputed(const ServerProcess& server) {
  return server.ReadMetric("sparsewire_selections_total") > 0;
}

class FailoverTest : public ::testing::Test {
 protected:
  Client Connect(const ClientOptions& options) const {
    const std::string target = "ipv4:" + first_.address() + "," + second_.address();
    return GetValueOrThrow(Client::Connect(target, options));
  }

  ServerProcess first_{{"--drain-timeout", "600", "--stall-timeout", "600"}};
  ServerProcess second_;
  const CsrMatrix a_ = MakeRandomMatrix(9, 9, 3);
};

TEST_F(FailoverTest, NoCallFailsWhileAServerDrainsOrAfterItHasExited) {
  const Client client = Connect({});
  const auto expect_calls_succeed = [&] {
    for (int i = 0; i < 4; ++i) EXPECT_TRUE(MatchesLocal(client.SpGEMM(a_, a_), {a_, a_}));
    EXPECT_TRUE(MatchesLocal(client.SpGEMM(GetValueOrThrow(client.Store(a_)), a_), {a_, a_}));
    EXPECT_EQ(client.Info().status(), absl::OkStatus());
  };
  expect_calls_succeed();
  {
    const RawCall active_call(first_.address());  // Keeps the server draining.
    ASSERT_TRUE(WaitUntil([&] { return first_.ReadMetric("sparsewire_open_calls") == 1; }));
    first_.SendSignal(SIGTERM);
    ASSERT_TRUE(first_.WaitForOutput("draining"));
    expect_calls_succeed();
  }
  EXPECT_EQ(first_.Wait(), 0);
  expect_calls_succeed();
}

TEST_F(FailoverTest, FindsAndListsObjectsOnEveryServer) {
  std::vector<StoredMatrix> matrices;
  for (const ServerProcess* server : {&first_, &second_}) {
    const Client client = GetValueOrThrow(Client::Connect(server->address(), {.owner = "owner"}));
    matrices.push_back(GetValueOrThrow(client.Store(a_)));
  }
  const Client client = Connect({.owner = "owner"});
  EXPECT_EQ(GetValueOrThrow(client.List()).size(), 2);
  for (const int index : {1, 0}) {
    const StoredMatrix found = GetValueOrThrow(client.Find(matrices[index].handle()));
    EXPECT_TRUE(MatchesLocal(client.SpGEMM(found, GetValueOrThrow(client.Store(a_))), {a_, a_}));
  }
  EXPECT_TRUE(HasReason(client.Find("unknown"), kNotFound, "HANDLE_FROM_OTHER_SERVER"));

  // A lookup on the other server must not separate the objects that the client holds.
  const StoredMatrix held = GetValueOrThrow(client.Store(a_));
  GetValueOrThrow(client.Find(matrices[1].handle()));
  EXPECT_TRUE(MatchesLocal(client.SpGEMM(held, GetValueOrThrow(client.Store(a_))), {a_, a_}));
}

TEST_F(FailoverTest, AnObjectOnAnUnreachableServerIsUnavailableRatherThanNotFound) {
  const StoredMatrix stored = GetValueOrThrow(Connect({.max_attempts = 2}).Store(a_));
  stored.Detach();
  first_.SendSignal(SIGKILL);
  first_.Wait();
  EXPECT_TRUE(HasStatus(stored.Fetch(), kUnavailable, first_.address()));
}

TEST(DnsTest, AnAddedServerGetsCallsAndStoredMatricesStayReachable) {
  const ServerProcess old_server({"--listen", "127.0.0.3:0"});
  const std::string port = old_server.address().substr(old_server.address().find(':'));
  const ServerProcess new_server({"--listen", "127.0.0.2" + port});
  MockDnsServer dns;
  const Client client = GetValueOrThrow(Client::Connect(dns.MakeTarget("boards.test" + port)));
  EXPECT_TRUE(HasReason(client.Info(), kUnavailable, "NAME_NOT_RESOLVED"));

  dns.SetAddresses({"127.0.0.3"});
  const CsrMatrix a = MakeRandomMatrix(9, 9, 3);
  const StoredMatrix stored = GetValueOrThrow(client.Store(a));
  // The old server leaves DNS at the same time, so only its stored matrix keeps it in use.
  dns.SetAddresses({"127.0.0.2"});
  EXPECT_TRUE(WaitUntil([&] {
    GetValueOrThrow(client.SpGEMM(a, a));
    return HasComputed(new_server);
  }));
  EXPECT_TRUE(MatchesLocal(client.SpGEMM(stored, GetValueOrThrow(client.Store(a))), {a, a}));
}

TEST(ConnectTest, AcceptsNamesAndGrpcTargets) {
  const std::string& address = GetSharedService().server.address();
  const std::string localhost = "localhost" + address.substr(address.find(':'));
  for (const std::string& target :
       {localhost, "dns:" + localhost, "dns:///" + localhost, "ipv4:" + address}) {
    const Client client = GetValueOrThrow(Client::Connect(target));
    EXPECT_EQ(client.SpGEMM(MakeOnes(1, 1), MakeOnes(1, 1)).status(), absl::OkStatus()) << target;
  }
}

TEST(ConnectTest, DiagnosesTheMetricsPort) {
  for (const bool tls : {false, true}) {
    const Client client =
        GetValueOrThrow(Client::Connect(GetSharedService().server.metrics_address(), {.tls = tls}));
    EXPECT_TRUE(HasReason(client.Info(), kUnavailable, "WRONG_PROTOCOL")) << tls;
  }
}

TEST(ConnectTest, RejectsInvalidOptionsByName) {
  const std::vector<std::pair<ClientOptions, const char*>> cases = {
      {{.max_attempts = 0}, "max_attempts"},
      {{.max_result_bytes = -1}, "max_result_bytes"},
      {{.owner = std::string(257, 'x')}, "owner"},
      {{.tls_key_file = "client.key"}, "tls_cert_file"}};
  const Service& service = GetSharedService();
  for (const auto& [options, name] : cases) {
    EXPECT_TRUE(
        HasStatus(Client::Connect(service.server.address(), options), kInvalidArgument, name));
  }
  for (const double timeout : {-1.0, std::numeric_limits<double>::quiet_NaN()}) {
    EXPECT_TRUE(HasStatus(service.client.Info({.timeout_seconds = timeout}), kInvalidArgument,
                          "timeout_seconds"));
  }
}

TEST(ConnectTest, AnExpiredTimeoutSendsNoRequest) {
  const Service service;
  GetValueOrThrow(service.client.Info());
  const CallOptions call{.timeout_seconds = 1e-9};
  for (int i = 0; i < 20; ++i) {
    EXPECT_TRUE(HasStatus(service.client.Info(call), kDeadlineExceeded, "call's timeout"));
    EXPECT_TRUE(
        HasStatus(service.client.Store(MakeOnes(2, 2), call), kDeadlineExceeded, "timeout"));
  }
  EXPECT_EQ(service.server.ReadMetric("sparsewire_calls_total", {"GetServerInfo"}), 1);
  EXPECT_EQ(service.reserved_bytes(), 0);
}

TEST(ConnectTest, AnInvalidArgumentFromTheCallbackIsNotAttributedToAnOldServer) {
  Service service;
  GetValueOrThrow(service.client.Info());
  service.server.Suspend();
  // The first callback precedes the request.
  const auto fail_during_call = [callback_count = 0](double) mutable {
    return ++callback_count == 1 ? absl::OkStatus() : absl::InvalidArgumentError("interrupt");
  };
  const CsrMatrix a = MakeRandomMatrix(9, 9, 3, ValueType::kI64);
  EXPECT_TRUE(HasStatus(service.client.SpGEMM(a, a, {}, {.on_progress = fail_during_call}),
                        kInvalidArgument, "interrupt"));
}

TEST(DescriptorLimitTest, BothPortsServeDuringAndAfterAConnectionFlood) {
  const Service service;
  GetValueOrThrow(service.client.Info());
  service.server.SetDescriptorLimit(64);
  {
    const auto connections = OpenIdleConnections(service.server.address(), 100);
    ASSERT_TRUE(service.server.WaitForOutput("connection_rejected"));
    EXPECT_EQ(service.client.Info().status(), absl::OkStatus());
    EXPECT_EQ(service.server.ReadMetric("sparsewire_server_info"), 1);
  }
  const Client new_client = GetValueOrThrow(Client::Connect(service.server.address()));
  EXPECT_TRUE(WaitUntil([&] { return new_client.Info().ok(); }));
}

TEST(DescriptorLimitTest, BothPortsRecoverAfterAcceptHasFailed) {
  const Service service;
  service.server.SetDescriptorLimit(3);
  const auto metrics_connection = OpenIdleConnections(service.server.metrics_address(), 1);
  const auto rpc_connection = OpenIdleConnections(service.server.address(), 1);
  ASSERT_TRUE(service.server.WaitForOutput("connection_rejected"));
  service.server.SetDescriptorLimit(256);
  EXPECT_EQ(service.client.Info().status(), absl::OkStatus());
  EXPECT_EQ(service.server.ReadMetric("sparsewire_server_info"), 1);
}

TEST(AbandonedCallTest, CancellingAfterTheServerHasStoredLeavesNothing) {
  Service service;
  const Client& client = service.client;
  const CsrMatrix a = MakeRandomMatrix(9, 9, 3);
  const DenseMatrix x = MakeRandomVectors(9, 1);
  const std::vector<std::function<absl::Status(const CallOptions&)>> storing_calls = {
      [&](const auto& call) { return client.Store(a, call).status(); },
      [&](const auto& call) { return client.Analyze({a, a}, {}, call).status(); },
      [&](const auto& call) { return client.SpGEMMAndStore({a, a}, {}, call).status(); },
      [&](const auto& call) { return client.Store(x.view(), call).status(); },
      [&](const auto& call) { return client.SpMMAndStore({a, x.view()}, {}, call).status(); },
      [&](const auto& call) {
        return client.ApplyArrayOperation(ArrayOperation::kAdd, a, a, {}, call).status();
      }};
  // The first callback precedes the request. The server is suspended until the second one, which
  // blocks the client from reading the reply until the object is stored.
  const auto cancel_once_stored = [&](bool throws) {
    GetValueOrThrow(client.Info());
    service.server.Suspend();
    return CallOptions{.on_progress = [&, throws, callback_count = 0](double) mutable {
      if (++callback_count == 1) return absl::OkStatus();
      service.server.SendSignal(SIGCONT);
      EXPECT_TRUE(
          WaitUntil([&] { return service.server.ReadMetric("sparsewire_stored_objects") == 1; }));
      return throws ? throw std::range_error("interrupt") : absl::CancelledError("interrupt");
    }};
  };
  for (const auto& run_call : storing_calls) {
    EXPECT_TRUE(HasStatus(run_call(cancel_once_stored(false)), kCancelled, "interrupt"));
    ASSERT_TRUE(WaitUntil([&] { return service.reserved_bytes() == 0; }));
    EXPECT_THROW(run_call(cancel_once_stored(true)).IgnoreError(), std::range_error);
    ASSERT_TRUE(WaitUntil([&] { return service.reserved_bytes() == 0; }));
  }
}

}  // namespace
}  // namespace sparsewire
