// The registry of the SpGEMM and SpMM kernels that this processor supports.
#pragma once

#include <span>

#include "kernels/kernel_table.h"
#include "sparsewire/csr_matrix.h"
#include "sparsewire/options.h"

namespace sparsewire {

// Identifies one kernel of one backend.
template <typename Kernel>
struct BasicKernelDescriptor {
  // Returns whether an SpGEMM kernel has any of these kernels::KernelRequirement bits.
  bool Requires(unsigned requirements) const { return (kernel->requirements & requirements) != 0; }
  bool operator==(const BasicKernelDescriptor&) const = default;

  Backend backend = Backend::kScalar;
  const Kernel* kernel = nullptr;
};

using KernelDescriptor = BasicKernelDescriptor<kernels::SpGEMMKernel>;
using SpMMKernelDescriptor = BasicKernelDescriptor<kernels::spmm::Kernel>;

// Return the kernels of all supported backends, those of Backend::kScalar first.
std::span<const KernelDescriptor> GetSpGEMMKernels();
std::span<const SpMMKernelDescriptor> GetSpMMKernels();

bool IsBackendSupported(Backend backend);

// Returns the table of a supported backend. Here and below, kAuto means the preferred backend.
// With `uses_hints`, its kernels prefetch with Zicbop hints instead of early loads, if they can.
const kernels::IsaKernelTable& GetKernelTable(Backend backend, bool uses_hints = false);

// Return the same kernel in GetKernelTable(descriptor.backend, uses_hints).
KernelDescriptor GetPrefetchVariant(KernelDescriptor descriptor, bool uses_hints);
SpMMKernelDescriptor GetPrefetchVariant(SpMMKernelDescriptor descriptor, bool uses_hints);

// Returns the first SpGEMM kernel of `backend` without requirements, which can replace any other.
KernelDescriptor GetFallbackKernel(Backend backend);

// Returns the SpMM kernel of `backend` that reads CSR arrays, and so needs no layout.
SpMMKernelDescriptor GetCsrKernel(Backend backend);

// Returns `view` as the operand type of the kernels.
kernels::Csr ToKernelView(const CsrView& view);

}  // namespace sparsewire
