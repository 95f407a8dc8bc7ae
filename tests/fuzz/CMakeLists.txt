# A TVM artifact's own code is trusted, so here it has none, and its graph can only copy.
file(CONFIGURE OUTPUT no_functions.c CONTENT "")
add_library(no_functions MODULE ${CMAKE_CURRENT_BINARY_DIR}/no_functions.c)

set(readers files.cc npy.cc numbers.cc proto_values.cc)
list(TRANSFORM readers PREPEND ${PROJECT_SOURCE_DIR}/src/cli/)
add_executable(runnel_fuzz exercise.cc targets.cc ../support/sanitizer_options.cc ${readers})
add_dependencies(runnel_fuzz no_functions)
target_compile_definitions(runnel_fuzz PRIVATE NO_FUNCTIONS="$<TARGET_FILE:no_functions>")
target_include_directories(runnel_fuzz PRIVATE ..)
target_link_libraries(runnel_fuzz PRIVATE runnel_engine)
target_link_options(runnel_fuzz PRIVATE -fsanitize=fuzzer)
