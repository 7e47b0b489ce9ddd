// Properties of the CPUs that this compilation of the kernels targets, set by CMakeLists.txt.
//
// Kernel sources are compiled once for each instruction set, into the namespace SPARSEWIRE_ISA.
// The linker keeps one arbitrary copy of each inline function, so a copy outside that namespace
// could put unsupported instructions into code that runs on every CPU. Kernel sources therefore
// call only those standard library functions that are always inlined.
#pragma once

namespace sparsewire::kernels::SPARSEWIRE_ISA {

// The core issues instructions in order, so it overlaps cache misses only if the code prefetches.
inline constexpr bool kInOrder = SPARSEWIRE_IN_ORDER;

// Whether __builtin_prefetch() is Zicbop's prefetch.r. A core without Zicbop executes it as a
// no-op.
#ifdef __riscv_zicbop
inline constexpr bool kUsesPrefetchHints = true;
#else
inline constexpr bool kUsesPrefetchHints = false;
#endif

// The compiler maps fixed-size vector types to SIMD registers, not to several scalar registers.
inline constexpr bool kHasFixedSizeSimd = SPARSEWIRE_FIXED_SIZE_SIMD;

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
