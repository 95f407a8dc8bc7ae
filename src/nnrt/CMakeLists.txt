# OpenHarmony's Neural Network Runtime, on top of librunnel.so's public interface.
require_package(fmt libfmt-dev)
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(neural_network_runtime SHARED ${sources} ../base/fmt_for_clang.cc)
target_link_libraries(neural_network_runtime PRIVATE runnel fmt::fmt)
target_include_directories(neural_network_runtime
  PRIVATE ${PROJECT_SOURCE_DIR}/src
  INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# It only describes models, so its size and the time that it takes to build count for more than its speed.
target_compile_options(neural_network_runtime PRIVATE -O1)
target_link_options(neural_network_runtime PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--no-undefined)
set_target_properties(neural_network_runtime PROPERTIES
  INSTALL_RPATH $ORIGIN
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
