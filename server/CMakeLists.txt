# The program sparsewire-server and its libraries.
pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-pull)
pkg_check_modules(SPDLOG REQUIRED IMPORTED_TARGET spdlog)

# The state that concurrent calls share. It does not link gRPC, so ThreadSanitizer can check it.
add_library(sparsewire_admission STATIC
  admission/active_calls.cc
  admission/heap_trimmer.cc
  admission/memory_budget.cc
  store.cc
  telemetry/metrics.cc
)
target_link_libraries(sparsewire_admission PUBLIC sparsewire_core
                      PRIVATE sparsewire_transport PkgConfig::PROMETHEUS)

# The RPC handlers. They do not link gRPC either, so that the fuzzer can call them directly.
add_library(sparsewire_handlers STATIC
  handlers/array_operation.cc
  handlers/info.cc
  handlers/microbenchmarks.cc
  handlers/old_clients.cc
  handlers/reply_writer.cc
  handlers/request_fields.cc
  handlers/request_scope.cc
  handlers/spgemm.cc
  handlers/spmm.cc
  handlers/store.cc
  handlers/upload.cc
)
target_link_libraries(sparsewire_handlers PUBLIC sparsewire_admission sparsewire_proto)

sparsewire_generate_proto(grpc/health/v1/health)

add_executable(sparsewire-server
  ${CMAKE_CURRENT_BINARY_DIR}/grpc/health/v1/health.grpc.pb.cc
  ${CMAKE_CURRENT_BINARY_DIR}/grpc/health/v1/health.pb.cc
  main.cc
  rpc/blocking_stream.cc
  rpc/call_dispatcher.cc
  rpc/grpc_call.cc
  rpc/health.cc
  rpc/listener.cc
  rpc/security.cc
  rpc/service.cc
  rpc/tls_cipher.cc
  server.cc
  telemetry/log.cc
  tuning/profile_store.cc
  tuning/tuning.cc
)
target_include_directories(sparsewire-server SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(sparsewire-server PRIVATE
  sparsewire_handlers sparsewire_grpc sparsewire_grpc_bytes sparsewire_profile_file sparsewire_tune
  absl::synchronization absl::time grpc++_reflection PkgConfig::LIBSSL PkgConfig::SPDLOG)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "riscv64")
  target_sources(sparsewire-server PRIVATE rpc/openssl_riscv.cc)
endif()
