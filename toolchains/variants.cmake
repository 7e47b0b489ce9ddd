# The native build runs every test. The other presets compile the library again, so each builds
# only the test programs whose coverage differs from the native build's.
set(SPARSEWIRE_VARIANT_TESTS "" CACHE STRING "The test programs that this build is for")

add_custom_target(variant_tests DEPENDS ${SPARSEWIRE_VARIANT_TESTS})

function(add_variant_test name)
  add_test(NAME ${name} COMMAND ${ARGN} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES LABELS variant)
endfunction()

foreach(test IN LISTS SPARSEWIRE_VARIANT_TESTS)
  set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${test})
  if(CMAKE_CROSSCOMPILING)
    foreach(cpu vlen128 vlen256 vlen1024 bare)
      add_variant_test(${test}.${cpu} ${CMAKE_CROSSCOMPILING_EMULATOR} --cpu ${cpu} ${program})
    endforeach()
    add_variant_test(${test}.x280 ${CMAKE_CROSSCOMPILING_EMULATOR} --cpu x280 ${program}
                     --gtest_filter=*KernelsTest.*/MixedLong)
  else()
    add_variant_test(${test}.sanitized ${program})
  endif()
endforeach()

# Each libFuzzer target adds itself to this one.
add_custom_target(fuzzers)

# The fuzzers share the build of the sanitizers, and follow the coverage of the code that reads
# untrusted input.
if(SPARSEWIRE_FUZZ)
  foreach(library matrix formats proto admission handlers)
    target_compile_options(sparsewire_${library} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
endif()
