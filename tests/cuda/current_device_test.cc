// Tests the CUDA backend in a thread for which another library has selected another GPU.
#include <cuda_runtime_api.h>

#include "tests/cuda/fixture.h"
#include "tests/support/oracle.h"

namespace sparsewire::cuda {
namespace {

TEST_F(CudaTest, CurrentDeviceOfTheThreadIsIgnoredAndPreserved) {
  int device_count = 0;
  ASSERT_EQ(cudaGetDeviceCount(&device_count), cudaSuccess);
  if (device_count < 2) GTEST_SKIP() << "there is only one GPU";
  const CsrMatrix a = MakeRandomMatrix(50, 50, 5).Prepared();
  for (const int device_index : {0, 1, 0}) {  // The first call caches A on the device.
    ASSERT_EQ(cudaSetDevice(device_index), cudaSuccess);
    EXPECT_TRUE(testing::IsProduct(GetValueOrThrow(SpGEMM(a, a, kForcedSpGEMM)).matrix, {a, a}));
    int current_index = -1;
    EXPECT_EQ(cudaGetDevice(&current_index), cudaSuccess);
    EXPECT_EQ(current_index, device_index);
  }
}

}  // namespace
}  // namespace sparsewire::cuda
