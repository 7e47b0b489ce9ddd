// Tests the CUDA backend on a device that is small, fails, or computes wrong results.
#include <cstdlib>

#include "core/base/status.h"
#include "sparsewire/error_reason.h"

#include "tests/cuda/fixture.h"
#include "tests/cuda/host_device.h"
#include "tests/support/oracle.h"

namespace sparsewire::cuda {
namespace {

class CudaFaultTest : public CudaTest {
 protected:
  HostDevice& GetDevice() { return static_cast<HostDevice&>(*runtime_->device); }

  void TearDown() override {
    CudaTest::TearDown();
    if (runtime_ == nullptr) return;
    EXPECT_EQ(GetDevice().allocated_bytes, 0);
    GetDevice().memory_bytes = HostDevice().memory_bytes;
    GetDevice().failing_call = -1;
  }
};

TEST(CudaStartupTest, SelfCheckRejectsAWrongResultOfEachMultiplyingKernel) {
  for (const Kernel& kernel :
       std::vector<Kernel>{InnerKernel<float>{}, GustavsonKernel<double>{}, OuterKernel<float>{},
                           ExpandProducts<double>{}, SumRuns<float>{}, FindRowEnds{}}) {
    auto device = std::make_unique<HostDevice>();
    device->skipped_kernel = kernel.index();
    const absl::Status status = StartRuntime(std::move(device)).status();
    const char* cause = std::holds_alternative<FindRowEnds>(kernel) ? "invalid row offsets"
                                                                    : "differs from the CPU";
    EXPECT_TRUE(HasStatus(status, absl::StatusCode::kInternal, cause)) << kernel.index();
  }
}

TEST(CudaStartupTest, InvalidCacheLimitIsRejected) {
  setenv("SPARSEWIRE_CUDA_CACHE_BYTES", "2GiB", 1);
  EXPECT_TRUE(HasStatus(StartRuntime(std::make_unique<HostDevice>()),
                        absl::StatusCode::kInvalidArgument, "SPARSEWIRE_CUDA_CACHE_BYTES"));
  unsetenv("SPARSEWIRE_CUDA_CACHE_BYTES");
}

TEST_F(CudaFaultTest, ResultLargerThanDeviceMemoryIsStreamed) {
  const CsrMatrix a = MakeRandomMatrix(400, 400, 12);
  runtime_->max_block_work = 2000;
  GetDevice().memory_bytes = a.shape().bytes() + 40 * runtime_->max_block_work;
  const CsrMatrix c = GetValueOrThrow(SpGEMM(a, a, kForcedSpGEMM)).matrix;
  EXPECT_GT(c.shape().bytes(), 3 * GetDevice().memory_bytes);
  EXPECT_TRUE(testing::IsProduct(c, {a, a}));
}

TEST_F(CudaFaultTest, LackOfDeviceMemoryFailsOnlyForcedCalls) {
  SetTransferCost(1e-9);
  const CsrMatrix a = MakeRandomMatrix(50, 50, 5);
  const DenseMatrix x = testing::MakeVectors(50, 8, a.type());
  GetDevice().memory_bytes = a.shape().bytes();
  EXPECT_TRUE(absl::IsResourceExhausted(SpGEMM(a, a, kForcedSpGEMM).status()));
  EXPECT_TRUE(absl::IsResourceExhausted(SpMM(a, x.view(), kForcedSpMM).status()));
  EXPECT_TRUE(testing::IsProduct(GetValueOrThrow(SpGEMM(a, a)).matrix, {a, a}));
  const DenseProduct y = testing::PrepareAndMultiply(a, x);
  EXPECT_EQ(testing::ToDoubles(y.matrix.values.view()), testing::MultiplyReference(a, x));
  EXPECT_FALSE(y.report.device.has_value() || y.report.transfer_seconds.has_value());
}

TEST_F(CudaFaultTest, FailureOfAnyDeviceCallIsReturned) {
  const CsrMatrix a = MakeRandomMatrix(10, 10, 3);
  const DenseMatrix x = testing::MakeVectors(10, 2, a.type());
  const auto run_operations = [&] {
    RETURN_IF_ERROR(SpGEMM(a, a, kForcedSpGEMM).status());
    return SpMM(a, x.view(), {{.backend = Backend::kCuda, .policy = "outer"}}).status();
  };
  GetDevice().call_count = 0;
  ASSERT_EQ(run_operations(), absl::OkStatus());
  for (int64_t index = GetDevice().call_count - 1; index >= 0; --index) {
    GetDevice().call_count = 0;
    GetDevice().failing_call = index;
    EXPECT_EQ(GetErrorReason(run_operations()), error_reason::kDeviceFailed) << index;
  }
}

TEST_F(CudaFaultTest, AutoUsesTheCpuIfTheFirstBlockFails) {
  constexpr int64_t kDownloadCallCount = 2;  // The columns and values of the only slice.
  SetTransferCost(1e-9);
  const CsrMatrix a = MakeRandomMatrix(10, 10, 3);
  GetDevice().call_count = 0;
  ASSERT_EQ(GetValueOrThrow(SpGEMM(a, a)).report.backend, Backend::kCuda);
  for (int64_t index = GetDevice().call_count - kDownloadCallCount - 1; index >= 0; --index) {
    GetDevice().call_count = 0;
    GetDevice().failing_call = index;
    const Product product = GetValueOrThrow(SpGEMM(a, a));
    EXPECT_NE(product.report.backend, Backend::kCuda) << index;
    EXPECT_TRUE(testing::IsProduct(product.matrix, {a, a})) << index;
  }
}

TEST_F(CudaFaultTest, PreparedMatricesStayOnTheDeviceWithinTheCacheLimit) {
  const auto count_uploaded_bytes = [&](const CsrMatrix& matrix) {
    GetDevice().uploaded_bytes = 0;
    EXPECT_EQ(SpGEMM(matrix, matrix, kForcedSpGEMM).status(), absl::OkStatus());
    return GetDevice().uploaded_bytes;
  };
  CsrMatrix first = MakeRandomMatrix(50, 50, 5).Prepared();
  const CsrMatrix second = first.Prepared();
  const int64_t bytes = first.shape().bytes();
  runtime_->cache_limit_bytes = 2 * bytes - 1;
  EXPECT_EQ(count_uploaded_bytes(first), bytes);
  EXPECT_EQ(count_uploaded_bytes(first), 0);
  EXPECT_EQ(count_uploaded_bytes(second), bytes);
  EXPECT_EQ(count_uploaded_bytes(second), bytes);
  EXPECT_EQ(GetDevice().allocated_bytes, bytes);
  first = CsrMatrix();
  EXPECT_EQ(count_uploaded_bytes(second), bytes);
  EXPECT_EQ(count_uploaded_bytes(second), 0);
}

}  // namespace
}  // namespace sparsewire::cuda
