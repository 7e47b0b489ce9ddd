# The C++ client library and the Engine.
pkg_check_modules(CARES REQUIRED IMPORTED_TARGET GLOBAL libcares)
pkg_check_modules(LIBSSL REQUIRED IMPORTED_TARGET GLOBAL libssl libcrypto)

add_library(sparsewire_client STATIC
  engine.cc
  fetch_operands.cc
  rpc/array_requests.cc
  rpc/attempt.cc
  rpc/call_monitor.cc
  rpc/channel_factory.cc
  rpc/client.cc
  rpc/connection.cc
  rpc/connection_probe.cc
  rpc/product_request.cc
  rpc/remote_objects.cc
  rpc/negotiation.cc
  rpc/release_queue.cc
  rpc/reply_assembler.cc
  rpc/request_writer.cc
  rpc/resolver.cc
  rpc/rpc_error.cc
  rpc/server_pool.cc
)
target_include_directories(sparsewire_client PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(sparsewire_client PUBLIC sparsewire_core
                      PRIVATE sparsewire_grpc_bytes PkgConfig::CARES PkgConfig::LIBSSL)

# Bench() and its reports. The sources only build JSON, so optimizing them would just slow the build.
find_package(nlohmann_json REQUIRED)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET GLOBAL zlib)
add_library(sparsewire_bench STATIC
  bench/baseline.cc
  bench/bench.cc
  bench/bench_case.cc
  bench/fingerprint.cc
  bench/html_report.cc
  bench/kernel_timing.cc
  bench/memory_results.cc
  bench/saved_run.cc
  bench/suite.cc
)
target_compile_options(sparsewire_bench PRIVATE -O0)
target_link_libraries(sparsewire_bench PUBLIC sparsewire_client nlohmann_json::nlohmann_json
                      PRIVATE sparsewire_generators PkgConfig::ZLIB)
