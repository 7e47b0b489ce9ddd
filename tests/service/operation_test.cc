// Tests the server's flags, log and metrics.
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "tests/service/fixture.h"

namespace sparsewire {
namespace {

std::vector<std::string> SplitLines(const std::string& text) {
  return absl::StrSplit(text, '\n', absl::SkipEmpty());
}

TEST(FlagsTest, FlagsOverrideEnvironmentVariables) {
  std::vector<std::string> command = {"env",
                                      "SPARSEWIRE_MEMORY_LIMIT=0.0625GiB",
                                      "SPARSEWIRE_THREADS=7",
                                      "SPARSEWIRE_LISTEN=localhost:0",
                                      "SPARSEWIRE_METRICS_LISTEN=off",
                                      "SPARSEWIRE_TLS_CA=only-the-cli-reads-this"};
  for (const std::string& argument : MakeServerCommand({"--threads", "3"})) {
    command.push_back(argument);
  }
  Process server(command);
  EXPECT_TRUE(server.WaitForOutput("listening"));
  EXPECT_TRUE(Contains(server.output(), "metrics=off"));
  EXPECT_TRUE(Contains(server.output(), "threads=3 memory_limit=67108864"));
}

TEST(FlagsTest, RejectsAnInvalidEnvironmentVariable) {
  for (const std::string setting :
       {"SPARSEWIRE_MEMORY_LIMIT=2 gigs", "SPARSEWIRE_THREADS=0", "SPARSEWIRE_STALL_TIMEOUT=nan",
        "SPARSEWIRE_INSECURE=never", "SPARSEWIRE_MEMORY_LIMT=1GiB", "SPARSEWIRE_TOKENFILE=token"}) {
    std::vector<std::string> command =
        MakeServerCommand({"--listen", "127.0.0.1:0", "--metrics-listen", "off"});
    command.insert(command.begin(), {"env", setting});
    Process server(command);
    EXPECT_NE(server.Wait(), 0);
    EXPECT_TRUE(Contains(server.output(), setting.substr(0, setting.find('='))));
  }
}

TEST(FlagsTest, RejectsAnEmptyPathAndAKeyWithoutItsCertificate) {
  const std::vector<std::pair<std::string, std::string>> cases = {{"--token-file", ""},
                                                                  {"--tls-client-ca", ""},
                                                                  {"--profile", ""},
                                                                  {"--state-dir", ""},
                                                                  {"--tls-key", "server.key"}};
  for (const auto& [flag, value] : cases) {
    Process server(
        MakeServerCommand({flag, value, "--listen", "127.0.0.1:0", "--metrics-listen", "off"}));
    EXPECT_NE(server.Wait(), 0);
    EXPECT_TRUE(Contains(server.output(), flag));
  }
}

TEST(FlagsTest, ServerInfoReflectsTheFlags) {
  const Service service({"--memory-limit", "1GiB", "--threads", "1", "--max-queue", "5"});
  const ServerInfo info = GetValueOrThrow(service.client.Info());
  EXPECT_EQ(info.limits.memory_bytes, 1024 * kMiB);
  EXPECT_EQ(info.limits.call_memory_bytes, 896 * kMiB);
  EXPECT_EQ(info.limits.queued_calls, 5);
  EXPECT_EQ(info.machine.version, GetMachineInfo().version);
  const CsrMatrix a = MakeRandomMatrix(5000, 5000, 10);
  EXPECT_EQ(GetValueOrThrow(service.client.SpGEMM(a, a, {.threads = 8})).report.threads, 1);
}

TEST(FlagsTest, FailsIfAPortIsInUse) {
  const ServerProcess& first = GetSharedService().server;
  Process same_rpc(MakeServerCommand({"--listen", first.address(), "--metrics-listen", "off"}));
  EXPECT_EQ(same_rpc.Wait(), 1);
  EXPECT_TRUE(Contains(same_rpc.output(), "cannot listen on " + first.address()));
  Process same_metrics(
      MakeServerCommand({"--listen", "127.0.0.1:0", "--metrics-listen", first.metrics_address()}));
  EXPECT_EQ(same_metrics.Wait(), 1);
  EXPECT_TRUE(Contains(same_metrics.output(), "cannot serve metrics"));
}

TEST(LogTest, WritesOneLinePerCallAndEscapesClientText) {
  for (const std::string format : {"text", "json"}) {
    const Service service({"--log-format", format});
    const CsrMatrix a = MakeOnes(2, 2);
    // A call is logged after its reply is sent.
    const auto wait_for_line_count = [&](size_t count) {
      WaitUntil([&] { return SplitLines(service.server.output()).size() >= count; });
    };
    const StoredMatrix stored = GetValueOrThrow(service.client.Store(a));
    wait_for_line_count(2);
    GetValueOrThrow(service.client.SpGEMM(a, stored));
    wait_for_line_count(3);
    EXPECT_FALSE(service.client.SpGEMM(a, a, {.policy = "\"}\n{} %s é \x1b[2J\x7f\r\u2028"}).ok());
    wait_for_line_count(4);
    const std::vector<std::string> lines = SplitLines(service.server.output());
    ASSERT_EQ(lines.size(), 4) << service.server.output();
    EXPECT_FALSE(Contains(service.server.output(), stored.handle()));
    EXPECT_TRUE(
        Contains(lines[2], format == "text" ? "products=8 nnz=4" : R"("products":8,"nnz":4)"));
    EXPECT_TRUE(Contains(lines[3], "INVALID_ARGUMENT"));
    EXPECT_FALSE(Contains(service.server.ScrapeMetrics(), "%s"));
    for (const std::string& line : lines) {
      EXPECT_TRUE(std::ranges::all_of(line, absl::ascii_isprint)) << line;
      google::protobuf::Struct object;
      EXPECT_EQ(google::protobuf::util::JsonStringToMessage(line, &object).ok(), format == "json")
          << line;
    }
  }
}

TEST(MetricsTest, AgreeWithTheReports) {
  const Service service;
  const CsrMatrix a = MakeRandomMatrix(300, 300, 10, ValueType::kF32);
  const Report report =
      GetValueOrThrow(service.client.SpGEMM(a, a, {.baseline = Baseline::kFull})).report;
  const ServerProcess& server = service.server;
  const std::vector<std::string> kernel_labels = {"policy=\"" + report.policy + "\"",
                                                  "type=\"f32\""};
  EXPECT_EQ(service.GetCallCount("OK"), 1);
  EXPECT_EQ(server.ReadMetric("sparsewire_products_total", kernel_labels), report.products);
  EXPECT_EQ(server.ReadMetric("sparsewire_kernel_products_total"), report.products);
  EXPECT_NEAR(server.ReadMetric("sparsewire_compute_seconds_total", kernel_labels),
              report.compute_seconds(), 1e-6);
  EXPECT_NEAR(server.ReadMetric("sparsewire_phase_seconds_sum", {"\"baseline\""}),
              report.seconds(Phase::kBaseline), 1e-6);
  EXPECT_NEAR(server.ReadMetric("sparsewire_speedup_ratio_sum", kernel_labels),
              report.speedup.value().ratio, 1e-6);
  EXPECT_EQ(server.ReadMetric("sparsewire_wire_bytes_total", {"sent"}),
            service.client.traffic().received_bytes);
  EXPECT_EQ(server.ReadMetric("sparsewire_wire_bytes_total", {"received"}),
            service.client.traffic().sent_bytes);
}

TEST(MetricsTest, RecordASpeedupAtTheFirstCallOfEachVectorKernel) {
  const Service service;
  const CsrMatrix a = MakeRandomMatrix(200, 200, 10, ValueType::kF32);
  int sampled_count = 0;
  const ServerInfo info = GetValueOrThrow(service.client.Info());
  for (const KernelInfo& kernel : info.machine.kernels) {
    const auto product = service.client.SpGEMM(
        {.a = a, .b = a, .mask = a}, {.backend = kernel.backend, .policy = kernel.policy});
    const bool is_vector_kernel = kernel.backend == Backend::kRvv;
    EXPECT_EQ(GetValueOrThrow(product).report.speedup.has_value(), is_vector_kernel)
        << kernel.policy;
    sampled_count += is_vector_kernel ? 1 : 0;
  }
  EXPECT_EQ(service.server.ReadMetric("sparsewire_speedup_ratio_count", {"\"sampled\""}),
            sampled_count);
}

TEST(MetricsTest, SeparateEstimatesFromMeasurementsAndForcedKernelsFromSelectedOnes) {
  const Service service;
  const CsrMatrix a = MakeRandomMatrix(200, 200, 10);
  const Report report =
      GetValueOrThrow(service.client.SpGEMM(a, a, {.baseline = Baseline::kNone})).report;
  const ServerProcess& server = service.server;
  EXPECT_EQ(report.server, server.address());
  EXPECT_NEAR(server.ReadMetric("sparsewire_estimated_speedup_ratio_sum"),
              report.estimated_speedup.value(), 1e-6);
  EXPECT_EQ(server.ReadMetric("sparsewire_speedup_ratio_count"), 0);
  EXPECT_TRUE(server.WaitForOutput(" estimated_speedup="));

  GetValueOrThrow(service.client.SpGEMM(a, a, {.policy = "expand", .baseline = Baseline::kFull}));
  GetValueOrThrow(service.client.SpMM(a, MakeRandomVectors(200, 1).view(), {{.policy = "csr"}}));
  const RemotePlan plan =
      GetValueOrThrow(service.client.Analyze({a, a}, {.backend = Backend::kScalar}));
  GetValueOrThrow(plan.Multiply(RemoteOperands{a, a}));
  EXPECT_EQ(server.ReadMetric("sparsewire_speedup_ratio_count", {"\"full\""}), 1);
  EXPECT_EQ(server.ReadMetric("sparsewire_selections_total", {"selection=\"auto\""}), 1);
  EXPECT_EQ(server.ReadMetric("sparsewire_selections_total", {"selection=\"forced\""}), 3);
}

TEST(MetricsTest, LabelEverySeriesAsEmulated) {
  const Service service({"--emulated"});
  EXPECT_TRUE(
      GetValueOrThrow(service.client.SpGEMM(MakeOnes(2, 2), MakeOnes(2, 2))).report.emulated);
  int series_count = 0;
  for (const std::string& line : SplitLines(service.server.ScrapeMetrics())) {
    if (!line.starts_with("sparsewire_")) continue;
    EXPECT_TRUE(Contains(line, "emulated=\"true\""));
    ++series_count;
  }
  EXPECT_GT(series_count, 0);
}

}  // namespace
}  // namespace sparsewire
