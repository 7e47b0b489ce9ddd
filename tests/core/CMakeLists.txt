# Tests of the kernels and the C++ library.
add_library(core_test_support STATIC
  cases.cc ../support/kernel_options.cc ../support/matrices.cc ../support/oracle.cc)
target_link_libraries(core_test_support PUBLIC sparsewire_core sparsewire_generators GTest::gtest)

add_executable(core_test
  calls_test.cc
  exactness_test.cc
  kernels_test.cc
  matrix_test.cc
  search_test.cc
  semantics_test.cc
  options_test.cc
  plan_test.cc
  prefetch_test.cc
  reorder_test.cc
  riscv_isa_test.cc
  spmm_epilogue_test.cc
  spmm_layout_test.cc
  spmm_selection_test.cc
  spmm_test.cc
  types_test.cc
  cancellation_test.cc
  tuning_test.cc
  array_edge_cases_test.cc
  array_oracle_test.cc
)
target_link_libraries(core_test PRIVATE core_test_support sparsewire_tune GTest::gtest_main)
add_test(NAME core COMMAND core_test)
set_tests_properties(core PROPERTIES TIMEOUT 600)

add_executable(threads_test counters_test.cc speedup_estimate_test.cc threads_test.cc)
target_link_libraries(threads_test PRIVATE core_test_support GTest::gtest_main)
add_test(NAME threads COMMAND threads_test)

# These tests replace the allocator, which conflicts with sanitizers, so they are a separate program.
add_executable(resources_test machine_test.cc memory_test.cc profile_test.cc)
target_link_libraries(resources_test PRIVATE core_test_support sparsewire_profile_file GTest::gtest_main)
target_link_options(resources_test PRIVATE LINKER:--wrap=reallocarray,--wrap=malloc,--wrap=free)
add_test(NAME resources COMMAND resources_test)

# These tests spend their time in the libraries, and optimizing GoogleTest's macros is slow. On
# riscv64, lld cannot link unoptimized copies of inline functions that Debian's GoogleTest also has.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "riscv64")
  foreach(test core_test threads_test resources_test)
    target_compile_options(${test} PRIVATE -O0)
  endforeach()
endif()

add_manual_program(library_page "In process" "triangle_count == 1 && entry_count == 3")
target_link_libraries(library_page PRIVATE sparsewire_core)
add_test(NAME library_page COMMAND library_page)
