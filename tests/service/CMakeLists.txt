# Tests of the wire codec, the server and the C++ client.
add_library(sparsewire_server_process STATIC ../support/server_process.cc)
target_link_libraries(sparsewire_server_process PRIVATE absl::strings)
target_compile_definitions(sparsewire_server_process PRIVATE
  SPARSEWIRE_SERVER="$<TARGET_FILE:sparsewire-server>")
add_dependencies(sparsewire_server_process sparsewire-server)

add_library(sparsewire_raw_call STATIC raw_call.cc)
target_link_libraries(sparsewire_raw_call PUBLIC sparsewire_proto PRIVATE sparsewire_grpc)

add_executable(admission_test admission_test.cc)
target_link_libraries(admission_test PRIVATE sparsewire_admission GTest::gtest_main)
add_test(NAME admission COMMAND admission_test)

add_executable(codec_test codec_test.cc compression_codec_test.cc)
target_link_libraries(codec_test PRIVATE sparsewire_core sparsewire_generators sparsewire_proto GTest::gtest_main)
add_test(NAME codec COMMAND codec_test)

add_executable(service_test
  array_operations_test.cc
  combinations_test.cc
  compression_test.cc
  connection_test.cc
  dense_test.cc
  limits_test.cc
  measurement_test.cc
  operation_test.cc
  product_test.cc
  request_fields_test.cc
  security_test.cc
  stored_test.cc
  tuning_test.cc
  wire_test.cc
  ../cuda/server_test.cc
)
target_compile_definitions(service_test PRIVATE
  SPARSEWIRE_MAKE_CERTS="${PROJECT_SOURCE_DIR}/deploy/make-certs")
target_link_libraries(service_test PRIVATE
  core_test_support sparsewire_client sparsewire_raw_call sparsewire_server_process
  GTest::gtest_main)
# The run time is in the server and the client library, so the tests need no optimization.
target_compile_options(service_test PRIVATE -O0)
add_test(NAME service COMMAND service_test)
set_tests_properties(service PROPERTIES LABELS riscv64-server)

add_executable(soak soak.cc soak_workload.cc)
target_link_libraries(soak PRIVATE
  sparsewire_client sparsewire_generators sparsewire_raw_call sparsewire_server_process)
add_test(NAME soak COMMAND soak 3000)

set_tests_properties(admission codec service soak PROPERTIES TIMEOUT 900)

if(SPARSEWIRE_FUZZ)
  add_executable(wire_fuzzer ../fuzz/wire_fuzzer.cc)
  target_link_libraries(wire_fuzzer PRIVATE sparsewire_handlers)
  target_link_options(wire_fuzzer PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers wire_fuzzer)
endif()
