// Detects which instruction sets the CPU supports, and returns their kernel tables.
#pragma once

#include <vector>

#include "kernels/kernel_table.h"

namespace sparsewire::kernels {

struct CpuInfo {
  // The fastest supported table of each supported backend. The first is that of Backend::kScalar,
  // and the last is the preferred one.
  std::vector<const IsaKernelTable*> kernel_tables;
  int vlen = 0;              // Bits in an RVV register, or 0 if the RVV backend is not supported.
  bool has_hwprobe = false;  // With RVV: whether the riscv_hwprobe system call is available.
};

// Probes the CPU on the first call.
const CpuInfo& GetCpuInfo();

// Returns whether the CPU declares Zicbop, the RISC-V prefetch hints. Probes it on every call.
bool HasZicbop();

// Returns the copy of `table` that prefetches with Zicbop hints instead of early loads, or `table`
// if it has no copy. The copy runs on the same CPUs, and has the same kernels and workspace
// layouts.
const IsaKernelTable& GetHintedKernelTable(const IsaKernelTable& table);

}  // namespace sparsewire::kernels
