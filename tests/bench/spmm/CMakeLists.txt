# One program for each SpMM implementation.
add_benchmark_program(dense_sparsewire sparsewire.cc sparsewire_core)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "riscv64")
  add_benchmark_program(dense_roofline roofline.cc)
  target_compile_options(bench_dense_roofline PRIVATE -march=rv64gcv)
endif()

if(EIGEN_INCLUDE AND CMAKE_SYSTEM_PROCESSOR STREQUAL "riscv64")
  add_eigen_program(dense_eigen rv64gcv_zba_zbb_zbs)
  add_eigen_program(dense_eigen_scalar rv64gc_zba_zbb_zbs)
elseif(EIGEN_INCLUDE)
  add_eigen_program(dense_eigen native)
endif()

if(OPENBLAS_INCLUDE AND OPENBLAS)
  add_benchmark_program(dense_openblas openblas.cc ${OPENBLAS})
  target_include_directories(bench_dense_openblas SYSTEM PRIVATE ${OPENBLAS_INCLUDE})
endif()

if(MKL_INCLUDE AND MKL)
  add_benchmark_program(dense_mkl mkl.cc ${MKL})
  target_include_directories(bench_dense_mkl SYSTEM PRIVATE ${MKL_INCLUDE})
endif()
