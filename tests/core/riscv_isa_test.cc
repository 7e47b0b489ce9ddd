// Tests the selection of a RISC-V instruction set from what Linux and the CPU report.
#include "kernels/riscv_isa.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <optional>

namespace sparsewire::testing {
namespace {

using kernels::kHwprobeV;
using kernels::kHwprobeZba;
using kernels::kHwprobeZbb;
using kernels::RiscvIsa;
using kernels::SelectRiscvIsa;

TEST(SelectionTest, RiscvIsaFollowsHwprobe) {
  const auto select = [](bool has_hwcap_v, uint64_t extensions) {
    return SelectRiscvIsa(has_hwcap_v, extensions, [] {
      ADD_FAILURE() << "executed a vector instruction although hwprobe is available";
      return 0;
    });
  };
  constexpr uint64_t kZbs = 1U << 5;
  constexpr uint64_t kX280 = kHwprobeV | kHwprobeZba | kHwprobeZbb;
  EXPECT_EQ(select(true, kX280), RiscvIsa::kVector);
  EXPECT_EQ(select(true, kX280 | kZbs), RiscvIsa::kVector);
  EXPECT_EQ(select(false, kX280), RiscvIsa::kBitmanip);  // Vectors are disabled for the process.
  EXPECT_EQ(select(true, kHwprobeZba | kHwprobeZbb), RiscvIsa::kBitmanip);
  EXPECT_EQ(select(true, kHwprobeV | kHwprobeZba | kZbs), RiscvIsa::kBase);
  EXPECT_EQ(select(true, kHwprobeV | kHwprobeZbb | kZbs), RiscvIsa::kBase);
  EXPECT_EQ(select(true, 0), RiscvIsa::kBase);
}

TEST(SelectionTest, RiscvIsaWithoutHwprobeRequiresRvv1) {
  EXPECT_EQ(SelectRiscvIsa(true, std::nullopt, [] { return 32; }), RiscvIsa::kVector);
  EXPECT_EQ(SelectRiscvIsa(true, std::nullopt, [] { return 0; }), RiscvIsa::kBase);  // RVV 0.7.1.
  EXPECT_EQ(SelectRiscvIsa(false, std::nullopt, [] { return 32; }), RiscvIsa::kBase);
}

}  // namespace
}  // namespace sparsewire::testing
