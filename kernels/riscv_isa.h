// Decides which RISC-V kernel tables a CPU can run. It makes no system calls, so it can be tested
// on any architecture.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sparsewire::kernels {

// Bits of RISCV_HWPROBE_KEY_IMA_EXT_0, from Linux's asm/hwprobe.h.
inline constexpr uint64_t kHwprobeV = 1U << 2;
inline constexpr uint64_t kHwprobeZba = 1U << 3;
inline constexpr uint64_t kHwprobeZbb = 1U << 4;
inline constexpr uint64_t kHwprobeZicbop = uint64_t{1} << 60;

// Each includes the previous one: rv64gc, then Zba and Zbb, then RVV 1.0.
enum class RiscvIsa : uint8_t { kBase, kBitmanip, kVector };

// `has_hwcap_v` is the V bit of AT_HWCAP, which vendor kernels also set for RVV 0.7.1.
// `hwprobe_extensions` is the result of riscv_hwprobe, if that system call is available.
// `read_vector_bytes` returns 0 unless the vector unit implements RVV 1.0. It executes a vector
// instruction, so it is called only if `has_hwcap_v`.
inline RiscvIsa SelectRiscvIsa(bool has_hwcap_v, std::optional<uint64_t> hwprobe_extensions,
                               int (*read_vector_bytes)()) {
  if (!hwprobe_extensions) {
    // Such kernels do not report Zba and Zbb, which every known RVV 1.0 core has.
    return has_hwcap_v && read_vector_bytes() > 0 ? RiscvIsa::kVector : RiscvIsa::kBase;
  }
  const auto has_all = [&](uint64_t bits) { return (*hwprobe_extensions & bits) == bits; };
  if (!has_all(kHwprobeZba | kHwprobeZbb)) return RiscvIsa::kBase;
  return has_hwcap_v && has_all(kHwprobeV) ? RiscvIsa::kVector : RiscvIsa::kBitmanip;
}

// `isa_strings` is the text of /proc/cpuinfo and of the device tree's ISA properties. It also
// counts if riscv_hwprobe is available, because older kernels have that call but not its Zicbop
// bit.
inline bool IsZicbopDeclared(std::optional<uint64_t> hwprobe_extensions,
                             std::string_view isa_strings) {
  return (hwprobe_extensions.value_or(0) & kHwprobeZicbop) != 0 || isa_strings.contains("zicbop");
}

}  // namespace sparsewire::kernels
