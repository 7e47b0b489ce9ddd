// Tests the CUDA backend without a device, and in a server whose device is host threads.
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

#include "sparsewire/machine.h"
#include "tests/service/fixture.h"

namespace sparsewire {
namespace {

TEST(CudaUnavailableTest, ForcedCallsAreRejectedAndAutoUsesTheCpu) {
  const std::string description = GetDeviceDescription();
  if (!description.empty() && !description.starts_with("disabled: ")) {
    GTEST_SKIP() << "there is a device: " << description;
  }
  const Client& client = GetSharedService().client;
  const CsrMatrix a = MakeRandomMatrix(20, 20, 3);
  const DenseMatrix x = MakeRandomVectors(20, 4);
  const SpGEMMOptions options{.backend = Backend::kCuda};
  const SpMMOptions spmm_options{{.backend = Backend::kCuda}};
  for (const absl::Status& status :
       {SpGEMM(a, a, options).status(), SpMM(a, x.view(), spmm_options).status(),
        client.SpGEMM(a, a, options).status(), client.SpMM(a, x.view(), spmm_options).status()}) {
    EXPECT_TRUE(HasReason(status, absl::StatusCode::kFailedPrecondition, "DEVICE_UNAVAILABLE"));
    EXPECT_TRUE(Contains(status.message(), "the backend cuda is disabled"));
    EXPECT_TRUE(Contains(status.message(),
                         description.empty() ? "SPARSEWIRE_CUDA=ON" : "opening the GPU failed"));
  }
  EXPECT_EQ(GetValueOrThrow(client.Info()).device, description);
  EXPECT_FALSE(GetValueOrThrow(client.SpGEMM(a, a)).report.device.has_value());
}

TEST(CudaServerTest, StoredMatrixStaysOnTheDeviceAndMetricsNameIt) {
  constexpr char kVariable[] = "SPARSEWIRE_SERVER_COMMAND";
  if (std::getenv(kVariable) != nullptr) GTEST_SKIP() << kVariable << " names another server";
  const std::filesystem::path program = MakeServerCommand().front();
  setenv(kVariable, (program.parent_path() / "host_device_server").c_str(), 1);
  const Service service({}, {.compression = Compression::kOn});
  unsetenv(kVariable);
  const Client& client = service.client;
  EXPECT_EQ(GetValueOrThrow(client.Info()).device, "host threads");

  const CsrMatrix a = MakeRandomMatrix(2000, 2000, 10);  // A·A has several slices.
  const StoredMatrix stored = GetValueOrThrow(client.Store(a));
  const auto product =
      client.SpGEMM(stored, stored, {.backend = Backend::kCuda, .policy = "expand"});
  ASSERT_TRUE(MatchesLocal(product, {a, a}));
  EXPECT_EQ(product->report.backend, Backend::kCuda);
  EXPECT_EQ(product->report.device, "host threads");
  EXPECT_GT(product->report.transfer_seconds, 0);
  const auto get_cached_bytes = [&] {
    return service.server.ReadMetric("sparsewire_device_cache_bytes", {"device=\"host threads\""});
  };
  EXPECT_EQ(get_cached_bytes(), a.shape().bytes());

  const DenseMatrix x = MakeRandomVectors(2000, 6);
  for (const char* policy : {"auto", "outer"}) {
    const DenseProduct y = GetValueOrThrow(
        client.SpMM(stored, x.view(), {{.backend = Backend::kCuda, .policy = policy}}));
    EXPECT_EQ(y.report.backend, Backend::kCuda);
    EXPECT_TRUE(IsBitwiseEqual(y.matrix, GetValueOrThrow(SpMM(a, x.view())).matrix));
  }
  EXPECT_TRUE(WaitUntil([&] {
    return service.server.ReadMetric("sparsewire_transfer_seconds_total",
                                     {"backend=\"cuda\"", "device=\"host threads\""}) > 0;
  }));
  EXPECT_EQ(stored.Release(), absl::OkStatus());
  EXPECT_TRUE(WaitUntil([&] { return get_cached_bytes() == 0; }));
}

}  // namespace
}  // namespace sparsewire
