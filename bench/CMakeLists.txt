# The drivers that `python -m bench` runs. It builds the target `bench` itself.
add_library(bench_row_loops SHARED drivers/row_loops.c)
add_library(bench_plain_layouts SHARED drivers/plain_layouts.c)
add_library(bench_batches SHARED drivers/batches.c)
target_link_libraries(bench_batches PRIVATE deepwood_shared)
set_target_properties(bench_row_loops bench_plain_layouts bench_batches
  PROPERTIES C_VISIBILITY_PRESET default)
add_executable(bench_launch drivers/launch.c)
add_executable(bench_mmap_latency drivers/mmap_latency.c)

add_executable(bench_wood_latency drivers/wood_latency.c)
target_link_libraries(bench_wood_latency PRIVATE deepwood_shared)
add_executable(bench_generate drivers/generate.cpp)
target_link_libraries(bench_generate PRIVATE deepwood_api)

add_custom_target(bench)
add_dependencies(bench bench_row_loops bench_plain_layouts bench_launch bench_mmap_latency
  bench_batches bench_wood_latency bench_generate deepwood_cli modules lambda_function deepwood_sqlite)
