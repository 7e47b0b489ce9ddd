# Tests of the file formats and the matrix generators.
add_executable(formats_test files_test.cc generate_test.cc matrix_market_test.cc npz_test.cc)
target_link_libraries(formats_test PRIVATE sparsewire_formats sparsewire_generators GTest::gtest_main)
add_test(NAME formats COMMAND formats_test)
set_tests_properties(formats PROPERTIES TIMEOUT 300)

target_compile_options(formats_test PRIVATE -O0)  # Compiles faster; only the library is optimized.

if(SPARSEWIRE_FUZZ)
  add_executable(matrix_market_fuzzer ../fuzz/matrix_market_fuzzer.cc)
  target_link_libraries(matrix_market_fuzzer PRIVATE sparsewire_formats)
  target_link_options(matrix_market_fuzzer PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers matrix_market_fuzzer)
endif()
