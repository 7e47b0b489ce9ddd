// The linear cost model of SpGEMM and SpMM kernels. A kernel's estimated time is the dot product of
// its cost features (counts of each kind of work) and the coefficients in a machine profile.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/dispatch/registry.h"
#include "sparsewire/context.h"
#include "sparsewire/values.h"

namespace sparsewire {

// One row of a profile. The key is (backend, policy, type).
struct KernelCostModel {
  Backend backend = Backend::kScalar;
  std::string policy;                   // An SpGEMM policy, or the name of an SpMM row (see below).
  kernels::CostFeatures nanoseconds{};  // The coefficient of each cost feature.
  ValueType type = ValueType::kF32;     // kF32 or kF64. SpMM rows are kF32 and serve all types.
};

// The cost coefficients of one kind of machine.
struct MachineProfile {
  // Returns the row with this key, or null.
  const KernelCostModel* FindRow(Backend backend, absl::string_view policy, ValueType type) const;

  // Returns the coefficients of an SpGEMM kernel for operands of `type`, or null if the profile has
  // no row for it. `auto` never selects such a kernel. Profiles of release 0.1 have no AVX2 rows,
  // so an AVX2 kernel without a row takes that of the scalar kernel.
  const kernels::CostFeatures* FindCoefficients(const KernelDescriptor& descriptor,
                                                ValueType type) const;

  std::string name;
  int64_t tile_bytes = 0;  // The size of a column tile's accumulator, which fits the L1 cache.
  kernels::CacheSizes cache_sizes;

  // The time to pack B, to copy it into row records or to transpose it, per entry and row of B.
  double pack_nanoseconds = 0;
  double record_nanoseconds = 0;
  double transpose_nanoseconds = 0;

  std::vector<KernelCostModel> kernels;

  // Whether RISC-V kernels prefetch with Zicbop hints instead of early loads.
  bool spgemm_prefetch_hints = false;
  bool spmm_prefetch_hints = false;
};

// Returns the built-in profile of this architecture: the SpacemiT X60's on riscv64.
const MachineProfile& GetDefaultProfile();

// Returns context.profile, or the built-in profile if that is null.
const MachineProfile& GetProfile(const Context& context);

// An SpMM kernel has two profile rows. Its instruction row, such as "spmm/blocked/3x3", is its own.
// Its memory traffic row is shared: "spmm/traffic/slices" by the single-vector kernels, and
// "spmm/traffic/panels" by the multi-vector kernels.
std::string GetInstructionRowName(const SpMMKernelDescriptor& descriptor);
std::string GetTrafficRowName(const SpMMKernelDescriptor& descriptor);

// The names of their cost features (see spmm::WorkEstimate) in profile files.
inline constexpr std::array kSpMMInstructionTerms = {
    "steps", "groups", "step_lanes", "group_lanes", "prefetching_steps", "f64_steps"};
inline constexpr std::array kSpMMTrafficTerms = {"streamed_lines", "l1_misses", "l2_misses"};

// Returns the estimated time of `features` under the SpMM row `row_name`. If `profile` lacks the
// row, uses the built-in profile's; if that lacks it too, returns infinity.
double EstimateSpMMRowNanoseconds(const MachineProfile& profile, Backend backend,
                                  absl::string_view row_name,
                                  const kernels::CostFeatures& features);

}  // namespace sparsewire
