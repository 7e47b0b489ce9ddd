# The programs of `./dev bench wire`.
add_executable(wire_stages stages.cc)
target_link_libraries(wire_stages PRIVATE sparsewire_core sparsewire_formats sparsewire_grpc_bytes)

add_executable(wire_cipher cipher.cc)
target_link_libraries(wire_cipher PRIVATE PkgConfig::LIBCRYPTO)

add_executable(wire_remote remote.cc)
target_link_libraries(wire_remote PRIVATE sparsewire_client sparsewire_formats)

add_executable(wire_calls calls.cc plain_grpc.cc)
target_link_libraries(wire_calls PRIVATE
  sparsewire_client sparsewire_generators sparsewire_grpc sparsewire_server_process)
