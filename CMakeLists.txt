# The top-level build: compiler requirements, common flags, and one subdirectory for each layer.
cmake_minimum_required(VERSION 4.4)
project(sparsewire VERSION 0.2.0 LANGUAGES CXX)

set(minimum_version_GNU 16)
set(minimum_version_Clang 22)
if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS "${minimum_version_${CMAKE_CXX_COMPILER_ID}}")
  message(FATAL_ERROR "sparsewire requires GCC 16 or Clang 22, but ${CMAKE_CXX_COMPILER} has "
                      "version ${CMAKE_CXX_COMPILER_VERSION}; see docs/contributing.md")
endif()

option(SPARSEWIRE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SPARSEWIRE_INSTALL "Install the programs, libraries and headers" ${PROJECT_IS_TOP_LEVEL})
option(SPARSEWIRE_PYTHON "Build the Python module, with a Python that has nanobind" OFF)
option(SPARSEWIRE_CUDA "Build the CUDA backend, with nvcc" OFF)
option(SPARSEWIRE_FUZZ "Build the libFuzzer targets; the asan preset sets this" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Parsing the standard library and Abseil takes longer than compiling a typical source, so sources
# are compiled in batches. File-local names must therefore be unique within a target.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12 CACHE STRING "The number of sources in one translation unit")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# -Werror=switch: a new enumerator fails to compile until every dispatch handles it.
# -Wno-cpp: Debian 12's Abseil includes the deprecated <ciso646>.
add_compile_options(-Wall -Wextra -Werror=switch -Wno-missing-field-initializers -Wno-cpp)

# Debian's libstdc++ is older than GCC 16's, so programs and the Python module link it statically.
# libgcc stays shared: a second unwinder aborts when Python ends a daemon thread with pthread_exit.
add_link_options("$<$<CXX_COMPILER_ID:GNU>:-static-libstdc++>")

# Packages list the sysroot's include directory, which breaks #include_next as a compiler flag.
# CMake omits that flag, except where ccache has made the compiler's paths relative.
list(APPEND CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES
  ${CMAKE_SYSROOT}/usr/include ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE})

# Private headers are included by their path from the repository root.
include_directories(${PROJECT_SOURCE_DIR})

find_package(absl REQUIRED)
find_package(PkgConfig REQUIRED)
if(SPARSEWIRE_CUDA)
  include(toolchains/cuda.cmake)
endif()

# Each layer depends only on those above it.
add_subdirectory(kernels)
add_subdirectory(core)
add_subdirectory(proto)
add_subdirectory(client)
if(SPARSEWIRE_PYTHON)
  add_subdirectory(client/python)
endif()

# pip builds only the Python module, so its users do not need the server's and the CLI's libraries.
if(SKBUILD)
  return()
endif()
add_subdirectory(server)
add_subdirectory(client/cli)

if(SPARSEWIRE_INSTALL)
  include(toolchains/install.cmake)
endif()

if(SPARSEWIRE_TESTS)
  enable_testing()
  include(toolchains/variants.cmake)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
