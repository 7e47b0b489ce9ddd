# Tests of the CLI, the examples and the field lists.
find_package(nlohmann_json REQUIRED)

add_executable(cli_test bench_test.cc compare_test.cc examples_test.cc flags_test.cc
                        integers_test.cc products_test.cc program_test.cc)
target_link_libraries(cli_test PRIVATE sparsewire_formats sparsewire_generators
                      sparsewire_server_process nlohmann_json::nlohmann_json GTest::gtest_main)
target_compile_definitions(cli_test PRIVATE
  SPARSEWIRE_BIN="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
  SPARSEWIRE_CLI_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data"
  SPARSEWIRE_MAKE_CERTS="${PROJECT_SOURCE_DIR}/deploy/make-certs")
# The tests spend their time in child processes, so optimizing them would only slow the build.
target_compile_options(cli_test PRIVATE -O0)
add_manual_program(example-manual "On a server"
  "fetched.nnz() == 3 && y.report.iterations == 10 && coarse.matrix.nnz() == 4")
target_link_libraries(example-manual PRIVATE sparsewire_client)
add_dependencies(cli_test
  sparsewire example-triangles example-multigrid example-name-matching example-manual)

add_test(NAME cli COMMAND cli_test --gtest_filter=-*/Server:ExamplesTest.*)
add_test(NAME cli_remote COMMAND cli_test --gtest_filter=*/Server:ExamplesTest.*)
set_tests_properties(cli cli_remote PROPERTIES TIMEOUT 600)
set_tests_properties(cli_remote PROPERTIES LABELS riscv64-server)

add_executable(fields_test fields_test.cc)
target_link_libraries(fields_test PRIVATE sparsewire_client sparsewire_proto GTest::gtest_main)
target_compile_options(fields_test PRIVATE -O0)
add_test(NAME fields COMMAND fields_test)
