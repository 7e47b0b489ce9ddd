# `cmake --install`: the programs, the public headers, the .proto file, and the libraries as
# the CMake package `sparsewire`, in which sparsewire_NAME is sparsewire::NAME.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

function(install_static_libraries directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "STATIC_LIBRARY")
      string(REPLACE sparsewire_ "" name ${target})
      set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
      target_compile_features(${target} PUBLIC cxx_std_23)
      install(TARGETS ${target} EXPORT sparsewire INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    endif()
  endforeach()
endfunction()

get_directory_property(core_directories DIRECTORY core SUBDIRECTORIES)
foreach(directory kernels core ${core_directories} proto client)
  install_static_libraries(${directory})
endforeach()

install(TARGETS sparsewire sparsewire-server)
install(DIRECTORY kernels/include/ core/include/ client/include/ TYPE INCLUDE)
install(DIRECTORY proto/sparsewire DESTINATION ${CMAKE_INSTALL_DATADIR}/sparsewire/proto)
install(FILES LICENSE TYPE DOC)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/sparsewire)
set(version_file ${PROJECT_BINARY_DIR}/sparsewire-config-version.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY SameMajorVersion)
install(EXPORT sparsewire NAMESPACE sparsewire:: FILE sparsewire-targets.cmake
        DESTINATION ${package_directory})
install(FILES toolchains/sparsewire-config.cmake ${version_file} DESTINATION ${package_directory})
