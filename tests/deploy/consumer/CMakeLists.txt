# A separate project that uses the installed package through find_package().
cmake_minimum_required(VERSION 4.4)
project(consumer LANGUAGES CXX)

find_package(sparsewire 0.2 REQUIRED)
add_executable(square square.cc)
target_link_libraries(square PRIVATE sparsewire::client sparsewire::core sparsewire::formats)
