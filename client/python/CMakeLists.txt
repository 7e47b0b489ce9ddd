# The extension module sparsewire._native, and the record classes that are generated from it.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(sparsewire_python NOMINSIZE NB_SUPPRESS_WARNINGS
  native/arrays.cc
  native/bsr_fast_path.cc
  native/call.cc
  native/dense_calls.cc
  native/engine.cc
  native/fields.cc
  native/module.cc
  native/one_pass_spmm.cc
  native/scipy_arrays.cc
  native/spmm_fast_path.cc
)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF)
# At plain -O2, GCC does not vectorize the loops that convert indices.
target_compile_options(sparsewire_python PRIVATE -ftree-vectorize)
target_link_libraries(sparsewire_python PRIVATE sparsewire_bench sparsewire_client)
# Exports only the entry point, so that symbols cannot clash with another module's Abseil or Protobuf.
target_link_options(sparsewire_python PRIVATE LINKER:--exclude-libs,ALL)

# Symbolic links to the sources make the build's python/ directory usable as PYTHONPATH.
set(package ${PROJECT_BINARY_DIR}/python/sparsewire)
set_target_properties(sparsewire_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} EXCLUDE_FROM_ALL ON)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS sparsewire/*.py sparsewire/*.pyi sparsewire/py.typed sparsewire/dask)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

set(generator ${CMAKE_CURRENT_SOURCE_DIR}/generate_records.py)
set_property(TARGET sparsewire_python APPEND PROPERTY LINK_DEPENDS ${generator})
add_custom_command(TARGET sparsewire_python POST_BUILD
  COMMAND Python::Interpreter ${generator} ${package} BYPRODUCTS ${package}/_records.py VERBATIM)

install(TARGETS sparsewire_python LIBRARY DESTINATION sparsewire COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${package}/_records.py DESTINATION sparsewire COMPONENT python EXCLUDE_FROM_ALL)
