# Keeps a build with sanitizers short: only code that loops over elements is optimized, and the rest shares its headers.

file(GLOB looping_sources src/base/*.cc src/ops/*.cc src/cpu/formats/*.cc)
set_source_files_properties(${looping_sources} TARGET_DIRECTORY runnel_engine PROPERTIES
  COMPILE_OPTIONS "-O1;-ffp-contract=off;-fno-sanitize-coverage=trace-cmp" SKIP_PRECOMPILE_HEADERS ON)
# Kernels would take too long to compile with all the checks. Their addresses are what is worth checking.
file(GLOB_RECURSE kernel_sources src/cpu/kernels/*.cc)
set(kernel_options -O1 -ffp-contract=off -fno-sanitize=undefined,fuzzer-no-link -fno-sanitize-address-use-after-scope)
set_source_files_properties(${kernel_sources} TARGET_DIRECTORY runnel_engine PROPERTIES
  COMPILE_OPTIONS "${kernel_options}" SKIP_PRECOMPILE_HEADERS ON)
file(GLOB_RECURSE tflite_sources src/tflite/*.cc)
set_property(SOURCE ${tflite_sources} TARGET_DIRECTORY runnel_engine APPEND PROPERTY COMPILE_OPTIONS -O0)
target_compile_options(neural_network_runtime PRIVATE -O0 -g0)

set(common_headers <algorithm> <cmath> <filesystem> <functional> <map> <mutex> <numeric> <unordered_map>)
target_precompile_headers(runnel_engine PRIVATE ${common_headers} src/graph/context.h src/graph/graph.h)
target_precompile_headers(neural_network_runtime PRIVATE ${common_headers} include/runnel/runnel.hpp)
target_precompile_headers(runnel_tests PRIVATE ${common_headers} <gmock/gmock.h> src/graph/graph.h)

# The sanitizers' runtime is in the program, not in the libraries.
foreach(library runnel dlr neural_network_runtime)
  target_link_options(${library} PRIVATE LINKER:-z,undefs)
endforeach()
