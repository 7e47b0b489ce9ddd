# The C++ tests and benchmarks.
find_package(GTest REQUIRED)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "riscv64")
  # Debian's build has one exception table for all its inline functions, and lld rejects it if any
  # of those was selected from another object. So GoogleTest's own copies are linked first.
  target_link_options(GTest::gtest INTERFACE
    "LINKER:--whole-archive,$<TARGET_FILE:GTest::gtest>,--no-whole-archive")
endif()

# Builds the snippets of one section of docs/cpp.md as a program, which fails unless the C++
# expression `check` is true after the last snippet.
function(add_manual_program name section check)
  set(page ${PROJECT_SOURCE_DIR}/docs/cpp.md)
  set(script ${PROJECT_SOURCE_DIR}/tests/support/extract_snippets.awk)
  add_custom_command(OUTPUT ${name}.cc DEPENDS ${page} ${script} VERBATIM
    COMMAND awk -v "section=${section}" -v "check=${check}" -v output=${name}.cc -f ${script} ${page})
  add_executable(${name} ${name}.cc)
endfunction()

add_subdirectory(core)
add_subdirectory(formats)
add_subdirectory(service)
add_subdirectory(cli)
add_subdirectory(cuda)

add_subdirectory(bench EXCLUDE_FROM_ALL)

# The deployment tests build this program against an installed package. Here it gets a compile
# command to lint.
add_library(consumer OBJECT EXCLUDE_FROM_ALL deploy/consumer/square.cc)
target_link_libraries(consumer PRIVATE sparsewire_client sparsewire_formats)
