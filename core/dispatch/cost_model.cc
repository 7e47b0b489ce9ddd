// Looks up rows of a machine profile and evaluates them.
#include "core/dispatch/cost_model.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "sparsewire/machine.h"

namespace sparsewire {

const KernelCostModel* MachineProfile::FindRow(Backend backend, absl::string_view policy,
                                               ValueType type) const {
  const auto row = std::ranges::find_if(kernels, [&](const KernelCostModel& candidate) {
    return candidate.type == type && candidate.backend == backend && candidate.policy == policy;
  });
  return row == kernels.end() ? nullptr : &*row;
}

const kernels::CostFeatures* MachineProfile::FindCoefficients(const KernelDescriptor& descriptor,
                                                              ValueType type) const {
  // int8 accumulates in int32, which is as wide as f32, so it uses the f32 rows.
  const ValueType row_type = type == ValueType::kF64 ? ValueType::kF64 : ValueType::kF32;
  const KernelCostModel* row = FindRow(descriptor.backend, descriptor.kernel->policy, row_type);
  if (row == nullptr && descriptor.backend == Backend::kAvx2) {
    row = FindRow(Backend::kScalar, descriptor.kernel->policy, row_type);
  }
  return row != nullptr ? &row->nanoseconds : nullptr;
}

const MachineProfile& GetProfile(const Context& context) {
  return context.profile != nullptr ? *context.profile : GetDefaultProfile();
}

const std::string& GetProfileName(const MachineProfile* profile) {
  return GetProfile({.profile = profile}).name;
}

std::string GetInstructionRowName(const SpMMKernelDescriptor& descriptor) {
  const kernels::spmm::Kernel& kernel = *descriptor.kernel;
  return absl::StrCat("spmm/", kernel.policy, "/", kernel.block_rows, "x", kernel.block_cols);
}

std::string GetTrafficRowName(const SpMMKernelDescriptor& descriptor) {
  return descriptor.kernel->lane_mapping == kernels::spmm::LaneMapping::kPanels
             ? "spmm/traffic/panels"
             : "spmm/traffic/slices";
}

double EstimateSpMMRowNanoseconds(const MachineProfile& profile, Backend backend,
                                  absl::string_view row_name,
                                  const kernels::CostFeatures& features) {
  const KernelCostModel* row = profile.FindRow(backend, row_name, ValueType::kF32);
  if (row == nullptr) row = GetDefaultProfile().FindRow(backend, row_name, ValueType::kF32);
  // The AVX2 backend has no SpMM primitives of its own, so its kernels equal the scalar ones.
  if (row == nullptr && backend == Backend::kAvx2) {
    return EstimateSpMMRowNanoseconds(profile, Backend::kScalar, row_name, features);
  }
  if (row == nullptr) return std::numeric_limits<double>::infinity();
  return std::inner_product(features.begin(), features.end(), row->nanoseconds.begin(), 0.0);
}

}  // namespace sparsewire
