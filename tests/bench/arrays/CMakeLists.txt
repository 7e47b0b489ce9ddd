# The library through which __main__.py calls the array operations on NumPy's own memory.
add_library(bench_arrays MODULE native.cc)
target_link_libraries(bench_arrays PRIVATE sparsewire_core)
# Keeps the static C++ library apart from NumPy's.
target_link_options(bench_arrays PRIVATE LINKER:--exclude-libs,ALL)
