// Tests the kernels that prefetch with Zicbop hints, and how they are selected.
#include "core/tuning/prefetch.h"

#include <gtest/gtest.h>

#include "kernels/riscv_isa.h"
#include "sparsewire/generate.h"
#include "sparsewire/spgemm.h"
#include "tests/core/spmm_support.h"
#include "tests/support/status_matchers.h"

namespace sparsewire::testing {
namespace {

TEST(PrefetchTest, ZicbopIsDeclaredByHwprobeOrIsaString) {
  using kernels::IsZicbopDeclared;
  EXPECT_TRUE(IsZicbopDeclared(kernels::kHwprobeZicbop, ""));
  EXPECT_TRUE(IsZicbopDeclared(std::nullopt, "isa\t: rv64imafdcv_zicbom_zicbop_zicboz\n"));
  EXPECT_TRUE(IsZicbopDeclared(kernels::kHwprobeV, std::string_view("zicbom\0zicbop\0", 14)));
  EXPECT_FALSE(IsZicbopDeclared(~kernels::kHwprobeZicbop, "rv64imafdcv_zicbom_zicboz"));
}

TEST(PrefetchTest, VariantIsSameKernelOfHintedTable) {
  for (const KernelDescriptor& descriptor : GetSpGEMMKernels()) {
    const bool has_hinted_table =
        std::string_view(GetKernelTable(descriptor.backend).isa).ends_with("_zbb");
    const KernelDescriptor variant = GetPrefetchVariant(descriptor, true);
    EXPECT_STREQ(variant.kernel->policy, descriptor.kernel->policy);
    EXPECT_EQ(variant != descriptor, has_hinted_table);
    EXPECT_EQ(GetPrefetchVariant(descriptor, false), descriptor);
  }
}

TEST(PrefetchTest, HintsDoNotChangeResults) {
  MachineProfile profile = GetProfile({});
  profile.spgemm_prefetch_hints = profile.spmm_prefetch_hints = true;
  const CsrMatrix a = GetValueOrThrow(Generate(Uniform{200, 200, 6}, {.type = ValueType::kF32}));
  for (const auto& [backend, kernel] : GetSpGEMMKernels()) {
    if ((kernel->requirements & kernels::kMask) != 0) continue;
    SpGEMMOptions options;
    options.backend = backend;
    options.policy = kernel->policy;
    EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(SpGEMM(a, a, options, {.profile = &profile})).matrix,
                               GetValueOrThrow(SpGEMM(a, a, options)).matrix))
        << kernel->policy;
  }
  const DenseMatrix x = MakeVectors(a.cols(), 2, a.type());
  for (const SpMMLayoutOptions& options : ListAllKernelOptions()) {
    const DenseProduct y = PrepareAndMultiply(a, x, {options}, {.profile = &profile});
    EXPECT_EQ(ToDoubles(y.matrix.values.view()), ComputeResult(a, x, {options})) << options.policy;
  }
}

TEST(PrefetchTest, SelectionSucceedsAndIsCancellable) {
  MachineProfile profile = GetProfile({});
  profile.tile_bytes = 256;
  EXPECT_TRUE(SelectPrefetchMethods({}, profile).ok());
  const Context context{.on_progress = [](double) { return absl::CancelledError("by test"); }};
  EXPECT_TRUE(HasStatus(SelectPrefetchMethods(context, profile), absl::StatusCode::kCancelled));
}

}  // namespace
}  // namespace sparsewire::testing
