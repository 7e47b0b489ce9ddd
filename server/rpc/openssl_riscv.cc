// Enables OpenSSL's RVV code on Linux kernels without riscv_hwprobe, such as the 6.1 of K1 boards.
//
// There OpenSSL assumes plain rv64gc, which halves the speed of ChaCha20-Poly1305, unless the
// environment variable OPENSSL_riscvcap lists the extensions. libcrypto reads that variable in a
// library constructor, before main() could set it. So this program defines getenv(), which the
// dynamic linker prefers to the C library's, and supplies the variable's default.
#include <dlfcn.h>

#include <cstdlib>
#include <string_view>

#include "kernels/cpu.h"

extern "C" char* getenv(const char* name) noexcept {
  static const auto get_from_libc = reinterpret_cast<decltype(&getenv)>(dlsym(RTLD_NEXT, "getenv"));
  char* value = get_from_libc(name);
  if (value != nullptr || std::string_view(name) != "OPENSSL_riscvcap") return value;
  // With riscv_hwprobe, OpenSSL detects more extensions by itself, the AES ones included.
  const sparsewire::kernels::CpuInfo& cpu = sparsewire::kernels::GetCpuInfo();
  static char extensions[] = "rv64gc_v_zba_zbb";
  return cpu.vlen > 0 && !cpu.has_hwprobe ? extensions : nullptr;
}
