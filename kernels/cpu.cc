// Probes the CPU through the operating system, and maps the result to kernel tables.
#include "kernels/cpu.h"

#include <cstdint>
#include <cstdlib>
#include <optional>

#ifdef __riscv
#include <sys/auxv.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "kernels/riscv_isa.h"
#endif

namespace sparsewire::kernels {

// kernel_table.cc defines one table in the namespace of each instruction set.
namespace portable {
extern const IsaKernelTable kKernelTable;
}
namespace rv64_bitmanip {
extern const IsaKernelTable kKernelTable;
}
namespace rvv {
extern const IsaKernelTable kKernelTable;
}
namespace rv64_bitmanip_zicbop {
extern const IsaKernelTable kKernelTable;
}
namespace rvv_zicbop {
extern const IsaKernelTable kKernelTable;
}
namespace x86_64_v3 {
extern const IsaKernelTable kKernelTable;
}
namespace avx2 {
extern const IsaKernelTable kKernelTable;
}

namespace {

#ifdef __riscv

// Returns nullopt if the kernel predates Linux 6.4, or a seccomp filter blocks the system call.
std::optional<uint64_t> QueryHwprobeExtensions() {
  // From Linux's asm/hwprobe.h, which the headers of the boards' 6.1 kernels lack.
  constexpr int kHwprobeSyscall = 258;
  constexpr int64_t kExtensionsKey = 4;
  struct {
    int64_t key = kExtensionsKey;
    uint64_t value = 0;
  } pair;
  if (syscall(kHwprobeSyscall, &pair, 1, 0, nullptr, 0) != 0 || pair.key != kExtensionsKey) {
    return std::nullopt;
  }
  return pair.value;
}

// Returns the bytes in a vector register. Returns 0 under RVV 0.7.1, whose vtype has no agnostic
// bits: the requested vtype is illegal there, which sets vl to 0.
int ReadVectorBytes() {
  int64_t bytes = 0;
  asm volatile(".insn i 0x57, 7, %0, x0, 0xc0" : "=r"(bytes));  // vsetvli %0, x0, e8, m1, ta, ma
  return static_cast<int>(bytes);
}

CpuInfo ProbeCpu() {
  const bool has_hwcap_v = (getauxval(AT_HWCAP) & (1U << ('V' - 'A'))) != 0;
  const std::optional<uint64_t> extensions = QueryHwprobeExtensions();
  switch (SelectRiscvIsa(has_hwcap_v, extensions, ReadVectorBytes)) {
    case RiscvIsa::kBase:
      return {{&portable::kKernelTable}};
    case RiscvIsa::kBitmanip:
      return {{&rv64_bitmanip::kKernelTable}};
    case RiscvIsa::kVector:
      return {{&rv64_bitmanip::kKernelTable, &rvv::kKernelTable},
              ReadVectorBytes() * 8,
              extensions.has_value()};
  }
  std::abort();
}

#elif defined(__x86_64__)

CpuInfo ProbeCpu() {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("x86-64-v3")) return {{&portable::kKernelTable}};
  return {{&x86_64_v3::kKernelTable, &avx2::kKernelTable}};
}

#else

CpuInfo ProbeCpu() { return {{&portable::kKernelTable}}; }

#endif

}  // namespace

const CpuInfo& GetCpuInfo() {
  static const CpuInfo cpu = ProbeCpu();
  return cpu;
}

bool HasZicbop() {
#ifdef __riscv
  // /proc/cpuinfo omits the extensions that the kernel does not know, unlike the device tree.
  std::ostringstream isa_strings;
  for (const char* path : {"/proc/cpuinfo", "/proc/device-tree/cpus/cpu@0/riscv,isa",
                           "/proc/device-tree/cpus/cpu@0/riscv,isa-extensions"}) {
    isa_strings << std::ifstream(path).rdbuf();
    isa_strings.clear();  // A missing file sets failbit.
  }
  return IsZicbopDeclared(QueryHwprobeExtensions(), isa_strings.view());
#else
  return false;
#endif
}

const IsaKernelTable& GetHintedKernelTable(const IsaKernelTable& table) {
#ifdef __riscv
  if (&table == &rv64_bitmanip::kKernelTable) return rv64_bitmanip_zicbop::kKernelTable;
  if (&table == &rvv::kKernelTable) return rvv_zicbop::kKernelTable;
#endif
  return table;  // NOLINT(bugprone-return-const-ref-from-parameter): all tables are static.
}

}  // namespace sparsewire::kernels
