# Benchmark programs. main.py builds and runs those in spgemm/ and spmm/.
add_library(bench_harness STATIC harness.cc)

function(add_benchmark_program name source)
  add_executable(bench_${name} ${source})
  target_link_libraries(bench_${name} PRIVATE bench_harness ${ARGN})
endfunction()

# A reference library that is not installed has no target. `prefix` is searched before the system.
set(prefix ${PROJECT_SOURCE_DIR}/build/reference)
find_path(EIGEN_INCLUDE Eigen/SparseCore PATH_SUFFIXES eigen3 NO_CACHE)
find_path(GRAPHBLAS_INCLUDE GraphBLAS.h HINTS ${prefix}/include PATH_SUFFIXES suitesparse NO_CACHE)
find_library(GRAPHBLAS graphblas HINTS ${prefix}/lib NO_CACHE)
find_path(MKL_INCLUDE mkl_spblas.h HINTS ${prefix}/include PATH_SUFFIXES mkl NO_CACHE)
find_library(MKL mkl_rt HINTS ${prefix}/lib NO_CACHE)
find_path(OPENBLAS_INCLUDE openblas_config.h PATH_SUFFIXES openblas-pthread NO_CACHE)
find_library(OPENBLAS openblas PATH_SUFFIXES openblas-pthread NO_CACHE)

function(add_eigen_program name architecture)
  add_benchmark_program(${name} eigen.cc)
  target_include_directories(bench_${name} SYSTEM PRIVATE ${EIGEN_INCLUDE})
  target_compile_options(bench_${name} PRIVATE -O3 -march=${architecture})
endfunction()

add_benchmark_program(speedup_estimate speedup_estimate.cc
  sparsewire_core sparsewire_formats sparsewire_generators)

add_subdirectory(arrays)
add_subdirectory(examples)
add_subdirectory(interfaces)
add_subdirectory(spgemm)
add_subdirectory(spmm)
add_subdirectory(wire)

# toolchains/x60/run builds the model itself. This target only provides a compile command for lint.
add_library(x60_model OBJECT ${PROJECT_SOURCE_DIR}/toolchains/x60/plugin.cc)
