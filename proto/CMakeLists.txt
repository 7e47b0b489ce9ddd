# The generated Protobuf and gRPC code, and the codec and transport libraries.

# pkg-config is used because a sysroot's CMake packages refer to programs that the host cannot run.
pkg_check_modules(PROTOBUF REQUIRED IMPORTED_TARGET GLOBAL protobuf)
pkg_check_modules(LIBCRYPTO REQUIRED IMPORTED_TARGET GLOBAL libcrypto)
pkg_check_modules(LZ4 REQUIRED IMPORTED_TARGET GLOBAL liblz4)
# pkg-config would take 20 s to resolve gRPC's dependencies on Abseil.
find_file(GRPC_HEADER grpcpp/grpcpp.h REQUIRED)
set(grpc_libraries grpc++ grpc gpr absl::synchronization)
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

# Generates the sources that clang-tidy needs, without compiling them.
add_custom_target(generated_sources)

# Generates NAME.pb.* and NAME.grpc.pb.* in the current binary directory from proto/NAME.proto.
function(sparsewire_generate_proto name)
  set(root ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_custom_command(
    OUTPUT ${stem}.pb.h ${stem}.pb.cc ${stem}.grpc.pb.h ${stem}.grpc.pb.cc
    COMMAND ${PROTOC} -I ${root} --cpp_out=. --grpc_out=.
            --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN} ${root}/${name}.proto
    DEPENDS ${root}/${name}.proto
  )
  set_source_files_properties(${stem}.pb.cc ${stem}.grpc.pb.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  cmake_path(GET name FILENAME base)
  add_custom_target(generate_${base} DEPENDS ${stem}.pb.h)
  add_dependencies(generated_sources generate_${base})
endfunction()

sparsewire_generate_proto(sparsewire/v1/sparsewire)

# Addresses, sockets and credentials, without Protobuf or gRPC.
add_library(sparsewire_transport STATIC
  transport/address.cc
  transport/credentials.cc
  transport/socket.cc
)
target_link_libraries(sparsewire_transport PUBLIC sparsewire_matrix PRIVATE PkgConfig::LIBCRYPTO)

# The messages and their codec, without gRPC.
add_library(sparsewire_proto STATIC
  ${CMAKE_CURRENT_BINARY_DIR}/sparsewire/v1/sparsewire.pb.cc
  codec/chunks.cc
  codec/compression.cc
  codec/field_codec.cc
  codec/matrix.cc
  codec/matrix_assembler.cc
  codec/messages.cc
  codec/operands.cc
)
target_include_directories(sparsewire_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
target_link_libraries(sparsewire_proto PUBLIC sparsewire_matrix sparsewire_transport PkgConfig::PROTOBUF
                      PRIVATE PkgConfig::LZ4)
# GCC vectorizes the strided copies only at this level.
set_source_files_properties(codec/compression.cc PROPERTIES COMPILE_OPTIONS -O3)

add_library(sparsewire_grpc_bytes STATIC codec/byte_buffer.cc)
target_link_libraries(sparsewire_grpc_bytes PUBLIC sparsewire_proto ${grpc_libraries})

# The generated service and stub, for the server's reflection and for tests.
add_library(sparsewire_grpc STATIC ${CMAKE_CURRENT_BINARY_DIR}/sparsewire/v1/sparsewire.grpc.pb.cc)
target_link_libraries(sparsewire_grpc PUBLIC sparsewire_proto ${grpc_libraries})
