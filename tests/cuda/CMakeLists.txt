# Tests of the CUDA backend. host_device defines OpenDevice(), so a program that has its object does
# not link sparsewire_device, and runs the backend on host threads.
add_library(host_device OBJECT host_device.cc)
target_link_libraries(host_device PUBLIC sparsewire_matrix)

add_executable(cuda_test backend_test.cc faults_test.cc)
target_link_libraries(cuda_test PRIVATE host_device core_test_support GTest::gtest_main)
target_compile_options(cuda_test PRIVATE -O0)
add_test(NAME cuda COMMAND cuda_test)

# The server's own objects, for server_test.cc in service_test.
add_executable(host_device_server $<TARGET_OBJECTS:sparsewire-server>)
get_target_property(server_libraries sparsewire-server LINK_LIBRARIES)
pkg_check_modules(SPDLOG REQUIRED IMPORTED_TARGET spdlog)
target_link_libraries(host_device_server PRIVATE host_device ${server_libraries})
add_dependencies(service_test host_device_server)

# The programs of run-on-gpu.
if(SPARSEWIRE_CUDA)
  add_executable(gpu_test EXCLUDE_FROM_ALL backend_test.cc current_device_test.cc)
  target_link_libraries(gpu_test PRIVATE core_test_support CUDA::cudart_static GTest::gtest_main)
  target_compile_options(gpu_test PRIVATE -O0)

  add_executable(gpu_bench EXCLUDE_FROM_ALL bench.cc)
  target_link_libraries(gpu_bench PRIVATE sparsewire_core sparsewire_formats sparsewire_generators
                        CUDA::cublas CUDA::cusparse)
endif()
