# The native halves of benchmarks, which their make targets build.
add_executable(eager_bench EXCLUDE_FROM_ALL eager.cc)
target_link_libraries(eager_bench PRIVATE runnel::runnel)
set_target_properties(eager_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_library(interfaces_bench MODULE EXCLUDE_FROM_ALL interfaces.cc)
target_link_libraries(interfaces_bench PRIVATE runnel::runnel dlr)
set_target_properties(interfaces_bench PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
