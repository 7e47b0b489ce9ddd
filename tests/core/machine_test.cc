// Tests cgroup limits, the CPU model, the speedup sampler and the load balance of row blocks.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <sstream>

#include "core/runtime/cpu_model.h"
#include "core/runtime/system_limits.h"
#include "core/spgemm/schedule.h"
#include "sparsewire/generate.h"
#include "sparsewire/speedup_sampler.h"
#include "tests/support/matrices.h"
#include "tests/support/temporary_directory.h"

namespace sparsewire::testing {
namespace {

TEST(CpuModelTest, UsesTheMostSpecificFieldOfTheFirstProcessor) {
  const auto parse = [](const std::string& text, bool is_riscv) {
    std::istringstream cpuinfo("processor\t: 0\n" + text + "\nmodel name\t: second\n");
    return ParseCpuModel(cpuinfo, is_riscv);
  };
  const std::string riscv = "isa\t\t: rv64gcv\nmvendorid\t: 0x710\nmarchid\t\t: 0x1\n";
  EXPECT_EQ(parse("model name\t: Spacemit(R) X60\n" + riscv, true), "Spacemit(R) X60");
  EXPECT_EQ(parse(riscv + "uarch\t\t: spacemit,x60\n", true), "spacemit,x60");
  EXPECT_EQ(parse(riscv, true), "mvendorid 0x710 marchid 0x1");
  EXPECT_EQ(parse("model name\t: AMD EPYC\n", false), "AMD EPYC");
  EXPECT_EQ(parse("model name\t: AMD EPYC\n", true), "unknown");
  EXPECT_EQ(parse("", false), "unknown");
}

class CgroupTest : public ::testing::Test {
 protected:
  const TemporaryDirectory directory_;
};

TEST_F(CgroupTest, Version2UsesLowestLimitOfAllAncestors) {
  directory_.Write("pods/memory.max", "1000\n");
  directory_.Write("pods/cpu.max", "max 100000\n");
  directory_.Write("pods/a:b/memory.max", "max\n");
  directory_.Write("pods/a:b/cpu.max", "150000 100000\n");
  directory_.Write("other/memory.max", "1\n");
  const CgroupLimits limits =
      ReadCgroupLimits(directory_.Write("self", "0::/pods/a:b\n"), directory_.path());
  EXPECT_EQ(limits.memory_bytes, 1000);
  EXPECT_EQ(limits.cpus, 1.5);
}

TEST_F(CgroupTest, Version1ContainerHasItsGroupAtMountRoot) {
  directory_.Write("memory/memory.limit_in_bytes", "4096\n");
  directory_.Write("cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  directory_.Write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  const CgroupLimits limits = ReadCgroupLimits(
      directory_.Write("self", "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1\n1:name=systemd:/\n"),
      directory_.path());
  EXPECT_EQ(limits.memory_bytes, 4096);
  EXPECT_EQ(limits.cpus, 0.5);
}

TEST_F(CgroupTest, MissingQuotaOrFilesMeanNoLimit) {
  directory_.Write("cpu/cpu.cfs_quota_us", "-1\n");
  directory_.Write("cpu/cpu.cfs_period_us", "100000\n");
  for (const std::string& membership :
       {directory_.Write("self", "3:cpu:/\n"), std::string("absent")}) {
    const CgroupLimits limits = ReadCgroupLimits(membership, directory_.path());
    EXPECT_TRUE(std::isinf(limits.cpus));
    EXPECT_EQ(limits.memory_bytes, CgroupLimits().memory_bytes);
  }
}

TEST(SamplerTest, OverheadStaysWithinBudget) {
  for (const double relative_sample_cost : {0.1, 2.0, 20.0}) {
    std::mt19937 random(1);
    SpeedupSampler sampler;
    double compute_seconds = 0;
    double sample_seconds = 0;
    for (int call = 0; call < 100000; ++call) {
      const double seconds = std::exp2(-static_cast<double>(random() % 8));
      compute_seconds += seconds;
      if (!sampler.ShouldSample(call % 2 == 0 ? "tiled" : "indexed", ValueType::kF32, seconds)) {
        continue;
      }
      sampler.RecordSampleTime(relative_sample_cost * seconds);
      sample_seconds += relative_sample_cost * seconds;
    }
    EXPECT_LE(sample_seconds / compute_seconds, 0.03);
    EXPECT_GE(sample_seconds / compute_seconds, 0.02);
  }
}

// Returns the maximum over the mean of the scalar multiplications of eight simulated threads, where
// the least loaded thread takes the next row block.
double ComputeLoadImbalance(const CsrMatrix& a) {
  const Operands operands{a, a};
  const PreparedOperands prepared{operands,
                                  GetValueOrThrow(InferResultSpec(GetShapes(operands), {}))};
  const Context context;
  const Schedule schedule = GetValueOrThrow(Schedule::Make(prepared, {}, ThreadGroup(context, 1)));
  std::array<double, 8> loads{};
  for (const Block& block : schedule.blocks()) {
    *std::ranges::min_element(loads) += static_cast<double>(block.products);
  }
  return std::ranges::max(loads) * 8 / static_cast<double>(schedule.args().products);
}

TEST(SplitTest, MaxLoadOfEightThreadsIsWithinTenPercentOfMean) {
  for (const int scale : {11, 13, 16}) {
    const CsrMatrix graph = GetValueOrThrow(Generate(Rmat{.scale = scale}));
    EXPECT_LE(ComputeLoadImbalance(graph), 1.1) << scale;
    // With the hubs in the last rows, no later block can balance their load.
    std::vector<Entries> reversed(graph.rows());
    for (int32_t row = 0; row < graph.rows(); ++row) {
      const auto last_vertex = static_cast<int32_t>(graph.rows() - 1);
      for (int64_t i = graph.row_offsets()[row]; i < graph.row_offsets()[row + 1]; ++i) {
        reversed[last_vertex - row].emplace_back(last_vertex - graph.columns()[i], 1);
      }
    }
    EXPECT_LE(ComputeLoadImbalance(MakeSparse(graph.cols(), reversed)), 1.1)
        << scale << ", reversed";
  }
  EXPECT_LE(ComputeLoadImbalance(GetValueOrThrow(Generate(Stencil{.side = 300}))), 1.1);
}

}  // namespace
}  // namespace sparsewire::testing
