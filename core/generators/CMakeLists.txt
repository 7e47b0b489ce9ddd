# The library of synthetic matrix generators.
add_library(sparsewire_generators STATIC generate.cc)
target_link_libraries(sparsewire_generators PUBLIC sparsewire_matrix)
