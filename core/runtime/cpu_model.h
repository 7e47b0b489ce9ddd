// The processor's model name.
#pragma once

#include <istream>
#include <string>

namespace sparsewire {

// Returns the model of the first processor in `cpuinfo`, which has the format of /proc/cpuinfo, or
// "unknown". With `is_riscv`, ignores another architecture's entry, which an emulator passes on.
std::string ParseCpuModel(std::istream& cpuinfo, bool is_riscv);

// Applies ParseCpuModel() to this machine.
std::string ReadCpuModel();

}  // namespace sparsewire
