# The configuration file of find_package(sparsewire). The libraries are static, so their users also
# link their dependencies.
include(CMakeFindDependencyMacro)
find_dependency(absl)
find_dependency(nlohmann_json)
find_dependency(PkgConfig)
find_dependency(TBB)
pkg_check_modules(archive REQUIRED QUIET IMPORTED_TARGET libarchive zlib)
pkg_check_modules(CARES REQUIRED QUIET IMPORTED_TARGET libcares)
pkg_check_modules(LIBCRYPTO REQUIRED QUIET IMPORTED_TARGET libcrypto)
pkg_check_modules(LIBSSL REQUIRED QUIET IMPORTED_TARGET libssl libcrypto)
pkg_check_modules(LZ4 REQUIRED QUIET IMPORTED_TARGET liblz4)
pkg_check_modules(PROTOBUF REQUIRED QUIET IMPORTED_TARGET protobuf)
pkg_check_modules(ZLIB REQUIRED QUIET IMPORTED_TARGET zlib)

include(${CMAKE_CURRENT_LIST_DIR}/sparsewire-targets.cmake)
