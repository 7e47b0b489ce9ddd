# The example programs, and the library that generates their inputs.
add_library(example_inputs STATIC inputs.cc)
target_link_libraries(example_inputs PUBLIC sparsewire_client sparsewire_formats sparsewire_generators)

add_executable(example-triangles triangles.cc)
add_executable(example-multigrid multigrid.cc)
add_executable(example-name-matching name_matching.cc)
foreach(example triangles multigrid name-matching)
  target_link_libraries(example-${example} PRIVATE example_inputs)
endforeach()
