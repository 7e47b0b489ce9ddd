# The `sparsewire` command-line program.
find_package(nlohmann_json REQUIRED)

# These sources only declare flags and format output, with CLI11 and nlohmann::json. Optimizing
# them would more than double their compile time. Loops over matrix entries do not belong in them.
add_library(sparsewire_commands OBJECT
  commands/bench.cc
  commands/compare.cc
  commands/generate.cc
  commands/info.cc
  commands/multiply.cc
  commands/spmm.cc
  commands/stats.cc
  commands/stored.cc
  commands/tune.cc
  flags/flags.cc
  output/json.cc
  output/printer.cc
  output/text_format.cc
)
target_compile_options(sparsewire_commands PRIVATE -O0)
target_compile_definitions(sparsewire_commands PRIVATE SPARSEWIRE_VERSION="${PROJECT_VERSION}")
target_link_libraries(sparsewire_commands PUBLIC
  sparsewire_bench sparsewire_client sparsewire_core sparsewire_formats sparsewire_generators
  sparsewire_profile_file sparsewire_tune nlohmann_json::nlohmann_json)

add_executable(sparsewire
  commands/check.cc
  commands/matrix_statistics.cc
  commands/spgemm_runner.cc
  flags/engine_flags.cc
  flags/files.cc
  flags/product_flags.cc
  flags/server_flags.cc
  interrupts.cc
  main.cc
  output/progress.cc
)
target_link_libraries(sparsewire PRIVATE sparsewire_commands)
