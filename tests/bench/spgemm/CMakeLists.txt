# One program for each SpGEMM implementation.
add_benchmark_program(sparsewire sparsewire.cc sparsewire_core)
add_benchmark_program(selection selection.cc sparsewire_tune sparsewire_profile_file)
add_benchmark_program(memory_traffic memory_traffic.cc)

if(EIGEN_INCLUDE AND CMAKE_SYSTEM_PROCESSOR STREQUAL "riscv64")
  add_eigen_program(eigen rv64gc_zba_zbb_zbs)
elseif(EIGEN_INCLUDE)
  add_eigen_program(eigen native)
endif()

if(GRAPHBLAS_INCLUDE AND GRAPHBLAS)
  add_benchmark_program(graphblas graphblas.cc ${GRAPHBLAS})
  target_include_directories(bench_graphblas SYSTEM PRIVATE ${GRAPHBLAS_INCLUDE})
endif()

if(MKL_INCLUDE AND MKL)
  add_benchmark_program(mkl mkl.cc ${MKL})
  target_include_directories(bench_mkl SYSTEM PRIVATE ${MKL_INCLUDE})
endif()
