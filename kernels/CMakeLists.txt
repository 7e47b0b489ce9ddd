# sparsewire/types.h is the only installed header of this layer.
set(public_headers ${CMAKE_CURRENT_SOURCE_DIR}/include)

add_library(sparsewire_kernels STATIC array/select.cc cpu.cc memory_loops/scalar.cc)
target_include_directories(sparsewire_kernels PUBLIC $<BUILD_INTERFACE:${public_headers}>)

file(GLOB kernel_sources CONFIGURE_DEPENDS kernel_table.cc spgemm/*.cc spmm/*.cc)

# Compiles all kernels into `namespace`, as a table of Backend::`backend` named `isa`, with the
# remaining arguments as compiler flags. No other source may get those flags, because the program
# must start on a CPU that lacks the instructions they enable.
function(add_kernel_table namespace backend isa)
  set(target sparsewire_kernels_${namespace})
  add_library(${target} OBJECT ${kernel_sources})
  # Separate translation units keep one kernel from changing how another is inlined.
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  target_include_directories(${target} PRIVATE ${public_headers})
  target_compile_definitions(${target} PRIVATE SPARSEWIRE_ISA=${namespace}
    SPARSEWIRE_ISA_NAME="${isa}" SPARSEWIRE_BACKEND=${backend} ${target_traits})
  # -O2 in every build type: unoptimized objects would contain copies of the standard library's
  # inline functions, which the linker could select for other callers. See common/target.h.
  target_compile_options(${target} PRIVATE -O2 -ffp-contract=fast -Wno-psabi ${ARGN})
  target_sources(sparsewire_kernels PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "riscv64")
  set(target_traits SPARSEWIRE_IN_ORDER=true SPARSEWIRE_FIXED_SIZE_SIMD=false)
  # Of the compilers' scheduling models, this dual-issue in-order one is closest to the boards'
  # cores. It schedules loads well before their uses.
  set(tuning -mtune=sifive-7-series)
  add_kernel_table(portable kScalar rv64gc -march=rv64gc ${tuning})
  # No Zbs: the SiFive X280 lacks it, and without riscv_hwprobe its absence cannot be detected.
  add_kernel_table(rv64_bitmanip kScalar rv64gc_zba_zbb -march=rv64gc_zba_zbb ${tuning})
  # Only the primitives in simd/rvv use vectors: auto-vectorized loops are slower on short rows.
  set(rvv_flags ${tuning} -DSPARSEWIRE_RVV -fno-tree-vectorize -fno-tree-slp-vectorize)
  add_kernel_table(rvv kRvv rv64gcv_zba_zbb -march=rv64gcv_zba_zbb ${rvv_flags})
  target_sources(sparsewire_kernels_rvv PRIVATE memory_loops/rvv.cc)
  # Copies that prefetch with prefetch.r. A run-time branch would slow every inner loop instead.
  add_kernel_table(rv64_bitmanip_zicbop kScalar rv64gc_zicbop_zba_zbb
                   -march=rv64gc_zicbop_zba_zbb ${tuning})
  add_kernel_table(rvv_zicbop kRvv rv64gcv_zicbop_zba_zbb -march=rv64gcv_zicbop_zba_zbb ${rvv_flags})
else()
  set(target_traits SPARSEWIRE_IN_ORDER=false SPARSEWIRE_FIXED_SIZE_SIMD=true)
  # The sanitizer builds run on x86-64-v3 and never select this table, which is slow to instrument.
  add_kernel_table(portable kScalar ${CMAKE_SYSTEM_PROCESSOR} ${SPARSEWIRE_PORTABLE_KERNEL_FLAGS})
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    add_kernel_table(x86_64_v3 kScalar x86-64-v3 -march=x86-64-v3)
    add_kernel_table(avx2 kAvx2 x86-64-v3 -march=x86-64-v3 -DSPARSEWIRE_AVX2)
  endif()
endif()

# The array loops are long and regular, so the compiler vectorizes them. Without contraction, every
# instruction set gives the same bits.
foreach(namespace portable rvv avx2)
  if(TARGET sparsewire_kernels_${namespace})
    target_sources(sparsewire_kernels_${namespace} PRIVATE array/loops.cc)
  endif()
endforeach()
set_source_files_properties(array/loops.cc PROPERTIES COMPILE_OPTIONS
  "-ftree-vectorize;-ffp-contract=off;-fno-math-errno;-fno-trapping-math")
