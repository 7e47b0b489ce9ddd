// The processor features, kernels and resource limits that are available to this process.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sparsewire/options.h"

namespace sparsewire {

struct MachineProfile;

// A backend and policy pair that the options of an operation can force.
struct KernelInfo {
  Backend backend = Backend::kScalar;
  std::string policy;
  std::string summary;
};

struct MachineInfo {
  std::string version;              // The sparsewire version.
  std::string isa;                  // The best supported kernel ISA, such as "x86-64-v3".
  int vlen = 0;                     // Bits in an RVV 1.0 register; 0 without RVV.
  int threads = 1;                  // The default thread count; see GetDefaultExecutor().
  int64_t memory_bytes = 0;         // The lower of physical memory and the cgroup's limit.
  std::vector<KernelInfo> kernels;  // The SpGEMM kernels that this processor supports.
  std::string cpu_model;            // From /proc/cpuinfo, or "unknown".
};

// Probes the machine on the first call, and returns the cached result afterwards.
const MachineInfo& GetMachineInfo();

// Returns the name of the GPU that Backend::kCuda uses, or "disabled: " and the cause. Returns ""
// in a build without CUDA. The first call starts the backend; see docs/cuda.md.
std::string GetDeviceDescription();

// Returns the name of `profile`, or of the built-in profile if it is null.
const std::string& GetProfileName(const MachineProfile* profile);

}  // namespace sparsewire
