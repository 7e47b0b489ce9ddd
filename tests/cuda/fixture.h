// The fixture of the CUDA backend's tests, which may change the settings of the runtime.
#pragma once

#include <gtest/gtest.h>

#include "core/cuda/runtime.h"
#include "sparsewire/spgemm.h"
#include "tests/core/spmm_support.h"
#include "tests/support/matrices.h"
#include "tests/support/status_matchers.h"

namespace sparsewire::cuda {

inline const SpGEMMOptions kForcedSpGEMM{.backend = Backend::kCuda};
inline const SpMMOptions kForcedSpMM{{.backend = Backend::kCuda}};

class CudaTest : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(CheckRuntime(), absl::OkStatus());
    runtime_ = GetRuntime();
    max_block_work_ = runtime_->max_block_work;
    cache_limit_bytes_ = runtime_->cache_limit_bytes;
    costs_ = runtime_->costs;
  }

  void TearDown() override {
    if (runtime_ == nullptr) return;
    EXPECT_EQ(runtime_->cached_bytes, 0);
    runtime_->max_block_work = max_block_work_;
    runtime_->cache_limit_bytes = cache_limit_bytes_;
    runtime_->costs = costs_;
  }

  // Sets costs under which the CPU takes a second for each product, and the device no time except
  // `seconds_per_byte` for transfers.
  void SetTransferCost(double seconds_per_byte) {
    const LinearCost host{.seconds_per_unit = 1};
    const TypeCosts costs{.host_spmm = {host, host}, .spgemm = {{{host}, {host}}}};
    runtime_->costs = {
        .transfer = {.seconds_per_unit = seconds_per_byte}, .f32 = costs, .f64 = costs};
  }

  Runtime* runtime_ = nullptr;

 private:
  int64_t max_block_work_ = 0;
  int64_t cache_limit_bytes_ = 0;
  Costs costs_;
};

}  // namespace sparsewire::cuda
