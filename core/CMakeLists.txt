# The C++ library, as several static targets.

# Each directory includes only those before it: base, runtime, matrix, dispatch, ops, then arrays
# and cuda, then spgemm, spmm, formats and generators, then tuning and measurement.

# The matrix types alone, for programs that only read, write or transfer matrices.
add_library(sparsewire_matrix STATIC
  base/buffer.cc
  base/names.cc
  matrix/bsr.cc
  matrix/column_sort.cc
  matrix/convert.cc
  matrix/csr_matrix.cc
  matrix/dense_matrix.cc
  matrix/form_cache.cc
  matrix/integer_bounds.cc
  matrix/transpose.cc
  matrix/type_rules.cc
  matrix/validate.cc
  matrix/value_map.cc
  runtime/ordered_work.cc
)
target_include_directories(sparsewire_matrix PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/kernels/include>)
target_link_libraries(sparsewire_matrix PUBLIC absl::cord absl::int128 absl::status absl::statusor absl::strings absl::str_format)

# The only target that SPARSEWIRE_CUDA changes, so that the option recompiles nothing else.
add_library(sparsewire_device STATIC)
set_target_properties(sparsewire_device PROPERTIES UNITY_BUILD OFF)
target_link_libraries(sparsewire_device PRIVATE sparsewire_matrix)
if(SPARSEWIRE_CUDA)
  target_sources(sparsewire_device PRIVATE cuda/device.cu)
  set_target_properties(sparsewire_device PROPERTIES COMPILE_OPTIONS "")  # They are not for nvcc.
  target_link_libraries(sparsewire_device PRIVATE ${CUDA_cudart_static_LIBRARY})
else()
  target_sources(sparsewire_device PRIVATE cuda/no_device.cc)
endif()

find_package(TBB REQUIRED)
find_library(METIS_LIBRARY metis REQUIRED)
add_library(sparsewire_core STATIC
  dispatch/cost_model.cc
  dispatch/default_costs.cc
  dispatch/registry.cc
  dispatch/speedup.cc
  ops/convert.cc
  ops/graph.cc
  ops/mask.cc
  ops/metis_partition.cc
  ops/prune.cc
  ops/reduce.cc
  ops/reorder.cc
  ops/scale_add.cc
  ops/similarity.cc
  ops/top_k.cc
  ops/triangle.cc
  runtime/cpu_model.cc
  runtime/event_counters.cc
  runtime/executor.cc
  runtime/import_table.cc
  runtime/memory.cc
  runtime/system_limits.cc
  runtime/thread_group.cc
  spgemm/baseline.cc
  spgemm/bsr_product.cc
  spgemm/compute_type.cc
  spgemm/epilogue.cc
  spgemm/numeric_phase.cc
  spgemm/operands.cc
  spgemm/operation.cc
  spgemm/partition.cc
  spgemm/pipeline.cc
  spgemm/plan.cc
  spgemm/product_index_map.cc
  spgemm/result_spec.cc
  spgemm/row_records.cc
  spgemm/schedule.cc
  spgemm/selection.cc
  spgemm/similarity_norms.cc
  spgemm/spgemm.cc
  spgemm/statistics.cc
  spgemm/worker.cc
  spgemm/workspace_bytes.cc
  spmm/baseline.cc
  spmm/blocking.cc
  spmm/config.cc
  spmm/epilogue.cc
  spmm/estimate.cc
  spmm/layout.cc
  spmm/plan_state.cc
  spmm/runner.cc
  spmm/selection.cc
  spmm/slice_planner.cc
  spmm/spmm.cc
  spmm/step_writer.cc
  spmm/validate.cc
  spmm/value_types.cc
  measurement/microbenchmarks.cc
  measurement/time_spmm.cc
  arrays/array_operations.cc
  arrays/elementwise.cc
  arrays/map_entries.cc
  arrays/parallel_blocks.cc
  arrays/reductions.cc
  arrays/selections.cc
  arrays/transform_rows.cc
  cuda/calibration.cc
  cuda/device_memory.cc
  cuda/device_spgemm.cc
  cuda/device_spmm.cc
  cuda/requests.cc
  cuda/runtime.cc
)
target_compile_definitions(sparsewire_core PRIVATE SPARSEWIRE_VERSION="${PROJECT_VERSION}")
target_link_libraries(sparsewire_core PUBLIC sparsewire_matrix
                      PRIVATE sparsewire_device sparsewire_generators sparsewire_kernels TBB::tbb
                      ${METIS_LIBRARY})

add_subdirectory(generators)

# The Python module needs only the targets above.
if(SKBUILD)
  return()
endif()

find_package(nlohmann_json REQUIRED)
add_library(sparsewire_profile_file STATIC dispatch/profile_file.cc)
target_link_libraries(sparsewire_profile_file PUBLIC sparsewire_core PRIVATE nlohmann_json::nlohmann_json)

add_subdirectory(formats)

add_library(sparsewire_tune STATIC tuning/cache_sizes.cc tuning/cases.cc tuning/kernel_timer.cc
  tuning/load.cc tuning/nnls.cc tuning/prefetch.cc tuning/spgemm.cc tuning/spgemm_fit.cc
  tuning/spmm.cc tuning/tune.cc)
target_link_libraries(sparsewire_tune PUBLIC sparsewire_core PRIVATE sparsewire_generators)
