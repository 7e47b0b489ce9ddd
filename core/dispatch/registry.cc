// Collects the kernels of the supported instruction sets, and describes them and the machine to
// callers of the public API.
#include "core/dispatch/registry.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/runtime/cpu_model.h"
#include "core/runtime/system_limits.h"
#include "kernels/cpu.h"
#include "sparsewire/machine.h"
#include "sparsewire/spmm.h"

namespace sparsewire {
namespace {

struct Registry {
  std::vector<KernelDescriptor> spgemm_kernels;
  std::vector<SpMMKernelDescriptor> spmm_kernels;
};

const Registry& GetRegistry() {
  static const Registry registry = [] {
    Registry result;
    for (const kernels::IsaKernelTable* table : kernels::GetCpuInfo().kernel_tables) {
      for (const kernels::SpGEMMKernel* kernel : table->spgemm_kernels) {
        result.spgemm_kernels.push_back({table->backend, kernel});
      }
      for (const kernels::spmm::Kernel& kernel : table->spmm->kernels) {
        result.spmm_kernels.push_back({table->backend, &kernel});
      }
    }
    return result;
  }();
  return registry;
}

// Returns one entry for each backend and policy. Adjacent kernels that differ only in their block
// size share an entry.
template <typename Descriptor>
std::vector<KernelInfo> DescribePolicies(std::span<const Descriptor> descriptors) {
  std::vector<KernelInfo> policies;
  for (const auto& [backend, kernel] : descriptors) {
    if (!policies.empty() && policies.back().policy == kernel->policy) continue;
    policies.push_back({backend, kernel->policy, kernel->summary});
  }
  return policies;
}

MachineInfo ProbeMachine() {
  const SystemLimits& limits = GetSystemLimits();
  return {
      .version = SPARSEWIRE_VERSION,
      .isa = GetKernelTable(Backend::kAuto).isa,
      .vlen = kernels::GetCpuInfo().vlen,
      .threads = limits.default_thread_count,
      .memory_bytes = limits.memory_bytes,
      .kernels = DescribePolicies(GetSpGEMMKernels()),
      .cpu_model = ReadCpuModel(),
  };
}

}  // namespace

std::span<const KernelDescriptor> GetSpGEMMKernels() { return GetRegistry().spgemm_kernels; }

std::span<const SpMMKernelDescriptor> GetSpMMKernels() { return GetRegistry().spmm_kernels; }

bool IsBackendSupported(Backend backend) {
  return backend == Backend::kAuto || GetKernelTable(backend).backend == backend;
}

const kernels::IsaKernelTable& GetKernelTable(Backend backend, bool uses_hints) {
  const auto& tables = kernels::GetCpuInfo().kernel_tables;
  const auto table = std::ranges::find(tables, backend, &kernels::IsaKernelTable::backend);
  const kernels::IsaKernelTable& result = table != tables.end() ? **table : *tables.back();
  return uses_hints ? kernels::GetHintedKernelTable(result) : result;
}

KernelDescriptor GetPrefetchVariant(KernelDescriptor descriptor, bool uses_hints) {
  if (!uses_hints) return descriptor;
  const auto kernels = GetKernelTable(descriptor.backend).spgemm_kernels;
  const auto kernel = std::ranges::find(kernels, descriptor.kernel);
  if (kernel == kernels.end()) return descriptor;
  return {descriptor.backend,
          GetKernelTable(descriptor.backend, true).spgemm_kernels[kernel - kernels.begin()]};
}

SpMMKernelDescriptor GetPrefetchVariant(SpMMKernelDescriptor descriptor, bool uses_hints) {
  const auto index = descriptor.kernel - GetKernelTable(descriptor.backend).spmm->kernels.data();
  return {descriptor.backend, &GetKernelTable(descriptor.backend, uses_hints).spmm->kernels[index]};
}

KernelDescriptor GetFallbackKernel(Backend backend) {
  const kernels::IsaKernelTable& table = GetKernelTable(backend);
  return {table.backend,
          *std::ranges::find(table.spgemm_kernels, 0U, &kernels::SpGEMMKernel::requirements)};
}

SpMMKernelDescriptor GetCsrKernel(Backend backend) {
  const kernels::IsaKernelTable& table = GetKernelTable(backend);
  return {table.backend, &*std::ranges::find(table.spmm->kernels, kernels::spmm::LaneMapping::kCsr,
                                             &kernels::spmm::Kernel::lane_mapping)};
}

kernels::Csr ToKernelView(const CsrView& view) {
  return {view.rows,
          view.cols,
          std::ssize(view.columns),
          view.row_offsets.data(),
          reinterpret_cast<const uint32_t*>(view.columns.data()),
          view.values.data};
}

const MachineInfo& GetMachineInfo() {
  static const MachineInfo machine = ProbeMachine();
  return machine;
}

const std::vector<KernelInfo>& GetSpMMKernelInfo() {
  static const std::vector<KernelInfo> policies = DescribePolicies(GetSpMMKernels());
  return policies;
}

std::vector<std::pair<int, int>> GetSpMMBlockSizes(absl::string_view policy) {
  std::vector<std::pair<int, int>> sizes;
  for (const kernels::spmm::Kernel& kernel : GetKernelTable(Backend::kScalar).spmm->kernels) {
    if (policy == kernel.policy) sizes.emplace_back(kernel.block_rows, kernel.block_cols);
  }
  return sizes;
}

}  // namespace sparsewire
