# Enables the CUDA language for SPARSEWIRE_CUDA. nvcc supports neither GCC 16 nor C++23, so it
# compiles core/cuda/device.cu as C++20 with an older GCC.
if(NOT DEFINED ENV{CUDAHOSTCXX})
  find_program(CMAKE_CUDA_HOST_COMPILER NAMES g++-15 g++-14 g++-13 g++-12 REQUIRED)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_RUNTIME_LIBRARY None) # Linked by path, so that users of the package need no CUDA language.
enable_language(CUDA)
find_package(CUDAToolkit 13 REQUIRED)
# Otherwise programs would link that GCC's libstdc++.
list(FILTER CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES EXCLUDE REGEX "/lib/gcc/")
